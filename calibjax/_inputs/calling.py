"""The ways in which people write ``psi(y, u)``, each as a function of one traced label and one vector of scores."""

import contextlib
import inspect
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from calibjax._inputs import arrays, functions, gradients, jaxprs
from calibjax._inputs.labelwise import Labelwise
from calibjax._inputs.programs import Program, is_float
from calibjax.errors import MAX_ENTRIES, InputError
from calibjax.solvers.precision import in_float64

Function = Callable[..., Any]

_LABELS = {"y", "label", "labels", "target", "targets", "y_true"}
_SCORES = {"u", "logit", "logits", "score", "scores", "predictions", "y_pred"}
_SWAP = "The label comes first, as in psi(y, u): write lambda y, u: f(u, y)."
_IF_TORCH = "If it is a PyTorch criterion, use cj.surrogates.from_torch, or --torch."
_MOST_LABELS_ONE_BY_ONE = 10**4
_AGREEMENT = 1e-10
_FLOAT32_AGREEMENT = 1e-5


class Swapped(InputError):
    """The function takes the scores and then the label."""


@dataclass(frozen=True, eq=False)
class _BatchOfOne:
    __wrapped__: Function

    def __call__(self, y: Any, u: jax.Array) -> jax.Array:
        return jnp.reshape(self.__wrapped__(y[None] if arrays.is_traced(y) else np.array([y]), u[None]), ())


def traced(function: Function, name: str, labels: int, dim: int) -> tuple[Function, Program]:
    """The function as JAX can call it, and its trace."""
    hint = f" {_IF_TORCH}" * ("torch" in sys.modules)
    if _names_scores_first(function):
        raise Swapped(f"{name}{functions.definition(function)} takes the scores first. {_SWAP}{hint}")
    try:
        found = _for_any_label(function, name, labels, dim)
    except InputError as error:
        failure = error
    else:
        if _divides_by_the_label(found[1]) and _is_a_weighted_mean(function, found[1], labels, dim):
            raise InputError(
                f"{name}{functions.definition(function)} is a weighted mean over a batch, so for one example it "
                "divides its weights away. Leave out the division by their sum."
            )
        return found
    with contextlib.suppress(InputError):
        found = _for_any_label(_BatchOfOne(function), name, labels, dim)
        if _has_a_term_for_each_row(function, found[1], labels, dim):
            return found
        failure = InputError(f"{failure} On a batch it runs, but not as the sum or the mean of a loss for each row.")
    if _runs_swapped(function, dim):
        raise InputError(f"{failure} It runs with its arguments swapped. {_SWAP}") from failure.__cause__
    raise InputError(f"{failure}{hint}") from failure.__cause__


def _for_any_label(function: Function, name: str, labels: int, dim: int) -> tuple[Function, Program]:
    arguments: tuple[Any, ...] = ((), int), ((dim,), float)
    try:
        return function, Program.of(function, name, *arguments)
    except InputError as error:
        # With no cause it ran, and returned the wrong thing.
        if error.__cause__ is None or labels > _MOST_LABELS_ONE_BY_ONE:
            raise
    labelwise = Labelwise(function, labels)
    program = Program.of(labelwise, name, *arguments)
    if gradients.has_custom_derivative(program.jaxpr) and _mixes_up_derivatives(labelwise, dim):
        raise InputError(
            f"{name}{program.definition} has a custom derivative that reads something which each call changes, such as "
            "an array that is filled again. Make a new one in each call."
        )
    return labelwise, program


def _mixes_up_derivatives(function: Labelwise, dim: int) -> bool:
    """JAX runs a derivative's rule late, when the function has already been called for every label."""
    u, both = np.random.RandomState(0).normal(size=dim), jax.value_and_grad(function, argnums=1)
    with contextlib.suppress(InputError), functions.blamed("It has no gradient"):
        meant = np.array([np.append(*in_float64(partial(both, label), u)) for label in range(function.labels)])
        found = np.column_stack(in_float64(jax.vmap(both, (0, None)), np.arange(function.labels), u))
        return bool((np.abs(found - meant) > _FLOAT32_AGREEMENT * np.abs(meant).max()).any())
    return False


def _divides_by_the_label(single: Program) -> bool:
    """Whether some divisor follows from the label alone. Few do, which spares the rest a trial on batches."""
    divisors = []

    def apply(step: jaxprs.Step, sources: list[frozenset[str]]) -> list[frozenset[str]]:
        divisors.extend(sources[1:] if step.name == "div" else [])
        return [frozenset[str]().union(*sources)] * len(step.equation.outvars)

    jaxprs.walk(single.jaxpr, [frozenset("y"), frozenset("u")], apply, lambda *_: frozenset())
    return frozenset("y") in divisors


def _is_a_weighted_mean(function: Function, single: Program, labels: int, dim: int) -> bool:
    """Many functions of one example run on a batch, to no purpose. One that is meant to is the same on copies of it."""
    u = np.random.RandomState(0).normal(size=dim)
    with contextlib.suppress(InputError), warnings.catch_warnings(action="ignore"):
        on_copies = Program.of(lambda scores: function(np.zeros(3, int), jnp.stack([scores] * 3)), "", ((dim,), float))
        whole, own = in_float64(jax.jit(on_copies), u), in_float64(jax.jit(single), 0, u)
        is_meant = np.allclose(whole, own, rtol=_AGREEMENT, atol=0)
        return is_meant and labels * dim <= MAX_ENTRIES and not _has_a_term_for_each_row(function, single, labels, dim)
    return False


def _has_a_term_for_each_row(function: Function, single: Program, labels: int, dim: int) -> bool:
    """A batch of one can hide what a loss does: a weighted mean divides its weights away."""
    if labels * dim > MAX_ENTRIES:
        return False
    random = np.random.RandomState(0)
    # Every label, in unequal numbers, since weights that balance a batch vanish where the numbers are equal.
    y = random.permutation(np.arange(-2, labels).clip(0))
    u, weights = random.normal(size=(len(y), dim)) * 2, random.uniform(1, 2, len(y))

    def summary(scores: jax.Array) -> jax.Array:
        found = jnp.asarray(function(y, scores))
        return found.reshape(len(y)) @ weights if found.ndim else found

    whole = in_float64(jax.jit(Program.of(summary, single.name, (u.shape, float))), u)
    rows = in_float64(jax.jit(jax.vmap(single)), y, u)
    shares = np.array([weights, np.ones(len(y)), np.full(len(y), 1 / len(y))])
    return bool((np.abs(shares @ rows - whole) <= _AGREEMENT * shares @ np.abs(rows)).any())


def _names_scores_first(function: Function) -> bool:
    """Such a function may run all the same, by broadcasting, and would then be another loss."""
    try:
        first, second, *_ = inspect.signature(function).parameters
    except (TypeError, ValueError):
        return False
    return first in _SCORES and second in _LABELS


def _runs_swapped(function: Function, dim: int) -> bool:
    def swapped(y: Any, u: jax.Array) -> Any:
        return function(u, y)

    for each in (swapped, _BatchOfOne(swapped)):
        # What JAX warns of, such as floats for labels, does not count as running.
        with contextlib.suppress(InputError), warnings.catch_warnings(action="error"):
            return is_float(_for_any_label(each, "", 1, dim)[1].jaxpr.out_avals[0].dtype)
    return False
