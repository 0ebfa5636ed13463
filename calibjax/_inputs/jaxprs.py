"""Running a jaxpr for its values alone, with its calls inlined."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend import core

from calibjax import _jax_versions
from calibjax._inputs import functions

CONTROL_FLOW = ("cond", "scan", "while")
CALLS = {"jit", "closed_call", "remat2", "custom_jvp_call", "custom_vjp_call"}
_PASSED_THROUGH = {"stop_gradient", "optimization_barrier", "name", "copy"}
# Their definitions have kinks that cancel, so they are better known by name.
KEPT_WHOLE = {"logaddexp"}


class Step(NamedTuple):
    """An equation, and the calls that it lies in, the outermost first."""

    equation: Any
    within: tuple[Any, ...]

    @property
    def name(self) -> str:
        return _name(self.equation)

    @property
    def original(self) -> str:
        """Words for the operation of another library that it was translated from, if any."""
        scopes = "".join(str(each.source_info.name_stack) for each in (*self.within, self.equation))
        return "".join(re.findall("«(.*?)»", scopes)[:1])

    def __str__(self) -> str:
        """The operation as the user wrote it, and where."""
        if self.original:
            return self.original
        for equation in (*self.within, self.equation):
            if place := functions.place(frames(equation)):
                return f"'{_name(equation).lstrip('_')}'{place}"
        return f"'{self.name}'"

    def bind(self, *arguments: Any, **changed: Any) -> list[Any]:
        primitive = self.equation.primitive
        if self.name in KEPT_WHOLE:
            return [getattr(jnp, self.name)(*arguments)]
        found = _jax_versions.bind(primitive, arguments, {**self.equation.params, **changed})
        return list(found) if primitive.multiple_results else [found]


Apply = Callable[[Step, list[Any]], Sequence[Any]]
Constant = Callable[[Any, Any], Any]


def standing_for(words: str) -> AbstractContextManager[Any]:
    """What is traced within is a translation, whose own lines would mean nothing to the user."""
    return jax.named_scope(f"«{words}»")


def frames(equation: Any) -> list[tuple[str, int]]:
    """The file and line of each call that led to it, from the innermost."""
    trace = equation.source_info.traceback
    return [(frame.file_name, frame.line_num) for frame in (trace.frames if trace else ())]


def with_own_constants(jaxpr: Any) -> Any:
    """A trace with copies of its NumPy arrays.

    The originals may share memory with the user's. And while they live, JAX hands them out for the user's arrays, even
    in another precision or after those have been filled again.
    """

    def copied(value: Any) -> Any:
        return value if isinstance(value, jax.Array | np.generic) or not hasattr(value, "shape") else np.array(value)

    def atoms(given: Sequence[Any]) -> list[Any]:
        return [core.Literal(copied(each.val), each.aval) if isinstance(each, core.Literal) else each for each in given]

    def option(value: Any) -> Any:
        if type(value) is tuple:
            return tuple(map(option, value))
        return with_own_constants(value) if isinstance(value, core.Jaxpr | core.ClosedJaxpr) else value

    def equation(old: Any) -> Any:
        is_nested = old.primitive.name in (*CALLS, *CONTROL_FLOW)
        options = {name: option(value) for name, value in old.params.items()} if is_nested else old.params
        return old.replace(invars=atoms(old.invars), params=options)

    inner = getattr(jaxpr, "jaxpr", jaxpr)
    inner = inner.replace(eqns=list(map(equation, inner.eqns)), outvars=atoms(inner.outvars))
    return core.ClosedJaxpr(inner, list(map(copied, jaxpr.consts))) if isinstance(jaxpr, core.ClosedJaxpr) else inner


def steps(jaxpr: Any, within: tuple[Any, ...] = ()) -> Iterator[Step]:
    """Every equation, those inside others included."""
    for equation in getattr(jaxpr, "jaxpr", jaxpr).eqns:
        yield Step(equation, within)
        for inner in _jax_versions.inner_jaxprs(equation):
            yield from steps(inner, (*within, equation))


def walk(
    jaxpr: Any, arguments: Sequence[Any], apply: Apply, constant: Constant, within: tuple[Any, ...] = ()
) -> list[Any]:
    """Run a jaxpr. Only values count: custom and stopped gradients are ignored."""
    inner = getattr(jaxpr, "jaxpr", jaxpr)
    known = {v: constant(value, v.aval) for v, value in zip(inner.constvars, getattr(jaxpr, "consts", ()), strict=True)}
    known.update(zip(inner.invars, arguments, strict=True))

    def read(atom: Any) -> Any:
        return constant(atom.val, atom.aval) if isinstance(atom, core.Literal) else known[atom]

    for equation in (each for each in inner.eqns if each.outvars):
        given = list(map(read, equation.invars))
        if (body := body_of(equation)) is not None:
            found: Sequence[Any] = walk(body, given, apply, constant, (*within, equation))
        else:
            found = given if equation.primitive.name in _PASSED_THROUGH else apply(Step(equation, within), given)
        known.update(zip(equation.outvars, found, strict=True))
    return list(map(read, inner.outvars))


def control_flow(step: Step, arguments: list[Any], apply: Apply, constant: Constant) -> list[Any]:
    """A branch or a loop on JAX's arrays, whose bodies are walked like the rest."""
    options = step.equation.params

    def body(jaxpr: Any, *fixed: Any) -> Callable[[Sequence[Any]], list[Any]]:
        return lambda given: walk(jaxpr, [*fixed, *given], apply, constant, (*step.within, step.equation))

    if step.name == "cond":
        return list(lax.switch(arguments[0], list(map(body, options["branches"])), arguments[1:]))
    if step.name == "while":
        tested, fixed = options["cond_nconsts"], options["cond_nconsts"] + options["body_nconsts"]
        test = body(options["cond_jaxpr"], *arguments[:tested])
        advance = body(options["body_jaxpr"], *arguments[tested:fixed])
        return lax.while_loop(lambda carry: test(carry)[0], advance, arguments[fixed:])
    fixed, carried = _jax_versions.scan_counts(step.equation)

    def advance_on(carry: list[Any], row: list[Any]) -> tuple[list[Any], list[Any]]:
        found = body(options["jaxpr"], *arguments[:fixed])([*carry, *row])
        return found[:carried], found[carried:]

    start, rows = arguments[fixed : fixed + carried], arguments[fixed + carried :]
    last, stacks = lax.scan(advance_on, start, rows, options["length"], options["reverse"])
    return [*last, *stacks]


def _name(equation: Any) -> str:
    if body := equation.params.get("call_jaxpr"):
        return str(body.jaxpr.debug_info.func_name)
    return str(equation.params["name"] if equation.primitive.name == "jit" else equation.primitive.name)


def body_of(equation: Any) -> Any | None:
    """What to run in the equation's place, if anything."""
    if equation.primitive.name not in CALLS:
        return _jax_versions.definition(equation)
    if _name(equation) in KEPT_WHOLE and "call_jaxpr" in equation.params:
        source = equation.params["call_jaxpr"].jaxpr.debug_info.func_src_info
        if "jax/_src/" in source.replace("\\", "/"):
            return None
    return equation.params.get("jaxpr") or equation.params["call_jaxpr"]
