"""Where a user's function alters its own gradient, so that training need not go to the minimisers of its values."""

import itertools
import re
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp

from calibjax._inputs import functions, jaxprs
from calibjax._inputs.jaxprs import Step

# These libraries stop gradients and give rules only to make the true derivative stabler or cheaper.
_FAITHFUL = r"optax/(losses|projections)/|calibjax/(binary|solvers)/|jax/_src/"
_FAITHFUL_CALLER = _FAITHFUL + r"(nn|numpy|scipy|ops|random|third_party|lax/(?!lax\.py))"
_FAITHFUL_FUNCTION = _FAITHFUL + r"(nn|scipy)"
# PyTorch's ways of doing so, as a translation names them.
_ALTERING = "'detach'", "'no_grad'", "'autograd.Function'"
_MOST_NAMED = 3


def alterations(jaxpr: Any) -> str:
    """Words for its uses of ``stop_gradient`` and custom derivatives, with their lines; empty if it has none."""
    found = list(dict.fromkeys(filter(None, map(_alteration, jaxprs.steps(jaxpr)))))
    more = [f"{len(found) - _MOST_NAMED} more"] if len(found) > _MOST_NAMED else []
    return " and ".join(found[:_MOST_NAMED] + more)


def has_custom_derivative(jaxpr: Any) -> bool:
    return any(_alteration(step) for step in jaxprs.steps(jaxpr) if step.equation.primitive.name != "stop_gradient")


def values_only(function: Callable[[jax.Array], jax.Array]) -> Callable[[jax.Array], jax.Array]:
    """The same function of one array, with the derivative of its values."""

    def constant(value: Any, aval: Any) -> Any:
        return jnp.asarray(value, aval.dtype)

    def apply(step: Step, given: list[Any]) -> list[Any]:
        is_control = step.name in jaxprs.CONTROL_FLOW
        return jaxprs.control_flow(step, given, apply, constant) if is_control else step.bind(*given)

    return lambda x: jaxprs.walk(jax.make_jaxpr(function)(x), [x], apply, constant)[0]


def _alteration(step: Step) -> str:
    equation, kind = step.equation, step.equation.primitive.name
    if step.original:
        is_altered = step.original.startswith(_ALTERING) and kind in ("stop_gradient", "custom_jvp_call")
        return step.original * is_altered
    if kind == "stop_gradient":
        callers = itertools.takewhile(functions.is_library, (file for file, _ in jaxprs.frames(equation)))
        what, is_faithful = kind, any(_lies_in(_FAITHFUL_CALLER, file) for file in callers)
    elif kind in ("custom_jvp_call", "custom_vjp_call"):
        rule = (equation.params.get("jvp_jaxpr_fun") or equation.params["bwd"]).debug_info.func_src_info
        what, is_faithful = "a custom derivative", _lies_in(_FAITHFUL, rule)
        # JAX wraps a rule that is given argument by argument, so only the function tells whose it is.
        if _lies_in("custom_derivatives", rule):
            is_faithful = _lies_in(_FAITHFUL_FUNCTION, equation.params["call_jaxpr"].jaxpr.debug_info.func_src_info)
    else:
        return ""
    places = (functions.place(jaxprs.frames(each)) for each in (equation, *reversed(step.within)))
    return "" if is_faithful else what + next(filter(None, places), "")


def _lies_in(folders: str, source: str | None) -> bool:
    return bool(re.search(folders, (source or "").replace("\\", "/")))
