"""Minimising a separable function over a box cut by one half-space, through its one dual variable.

The problem is ``min sum_j f_j(x_j)`` subject to ``sum_j normal_j x_j <= limit``. Variables lie on the first
axis and problems on the rest. Each solver returns a lower bound from the dual, which holds whether or not
it converged, and the value at a feasible point, which is infinite if it found none.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from calibjax.solvers.elementwise import Elementwise

_NEWTON_STEPS = 60
_BISECTIONS = 56
_ROUGH_BISECTIONS = 14
_MULTIPLIERS = (1e-16, 1e8)

State = tuple[jax.Array, ...]


class HalfSpace(NamedTuple):
    """``error`` bounds the rounding in either side of the constraint."""

    normal: jax.Array
    limit: jax.Array
    error: jax.Array

    def excess(self, x: jax.Array) -> jax.Array:
        return total(self.normal * x) - self.limit


class Separable(NamedTuple):
    """The terms ``f_j``; ``tilt(c)`` minimises each ``f_j(x) + c_j x`` over the box, as ``start`` does for 0."""

    terms: Elementwise
    tilt: Callable[[jax.Array], jax.Array]
    start: jax.Array
    box: tuple[float, float]


def total(terms: jax.Array) -> jax.Array:
    """The sum over the first axis. A short one is unrolled, which lets XLA fuse it with its terms."""
    return sum(terms[1:], terms[0]) if len(terms) <= 16 else terms.sum(axis=0)


def newton(objective: Separable, cut: HalfSpace) -> tuple[jax.Array, jax.Array, jax.Array]:
    """Bracketed Newton steps, for a tilt that is continuous. Also returns the feasible point."""
    corner = _corner(objective, cut)
    room = -cut.excess(corner)
    natural = 1 / jnp.maximum(jnp.abs(cut.normal).max(axis=0), cut.error + 1e-300)

    def step(state: State) -> State:
        multiplier, low, high, done, steps = state
        excess, slope = jax.jvp(
            lambda m: cut.excess(objective.tilt(m * cut.normal)), (multiplier,), (jnp.ones_like(multiplier),)
        )
        low, high = jnp.where(excess > 0, multiplier, low), jnp.where(excess > 0, high, multiplier)
        ceiling = jnp.minimum(high, jnp.maximum(8 * multiplier, 2 * natural))
        proposal = multiplier - excess / slope
        fallback = jnp.where(high == ceiling, (low + high) / 2, ceiling)
        proposal = jnp.where((proposal > low) & (proposal < ceiling), proposal, fallback)
        done = done | (jnp.abs(excess) <= cut.error / 2)
        return jnp.where(done, multiplier, proposal), low, high, done, steps + 1

    zero = jnp.zeros_like(room)
    idle = (cut.excess(objective.start) <= cut.error) | (room <= cut.error)
    state: State = zero, zero, zero + jnp.inf, idle, jnp.array(0)
    multiplier, *_ = lax.while_loop(lambda s: ~s[3].all() & (s[4] < _NEWTON_STEPS), step, state)

    # A cut that only touches the box has no finite multiplier, and one feasible face.
    touches = (room <= cut.error) & (cut.excess(objective.start) > cut.error)
    x = jnp.where(touches, corner, jnp.where(idle, objective.start, objective.tilt(multiplier * cut.normal)))
    # Without the barrier, XLA computes the logarithms again for each use of the value.
    value, excess = lax.optimization_barrier((total(objective.terms(x)), cut.excess(x)))
    lower = jnp.where(room < -cut.error, jnp.inf, value + multiplier * (excess - cut.error))
    return lower, jnp.where(excess <= cut.error, value, jnp.inf), x


def bisection(
    objective: Separable, cut: HalfSpace, rough_tilt: Elementwise | None = None
) -> tuple[jax.Array, jax.Array]:
    """Bisection on the logarithm of the multiplier. The tilt may jump, as it does at a kink.

    A ``rough_tilt`` asks for a quick answer: it guides a short search, and the bounds stay valid but wider.
    """
    natural = 1 / jnp.maximum(jnp.abs(cut.normal).max(axis=0), cut.error + 1e-300)
    corner = _corner(objective, cut)

    def halve(_: int, state: State) -> State:
        low, high, outside, inside = state
        middle = jnp.sqrt(low * high)
        x = (rough_tilt or objective.tilt)(middle * natural * cut.normal)
        over = cut.excess(x) > 0
        return (
            jnp.where(over, middle, low),
            jnp.where(over, high, middle),
            jnp.where(over, x, outside),
            jnp.where(over, inside, x),
        )

    def dual(multiplier: jax.Array) -> jax.Array:
        x = objective.tilt(multiplier * cut.normal)
        return total(objective.terms(x)) + multiplier * (cut.excess(x) - _error_at(x, cut))

    low, high = (jnp.full_like(natural, end) for end in _MULTIPLIERS)
    start = jnp.broadcast_to(objective.start, cut.normal.shape)
    steps = _BISECTIONS if rough_tilt is None else _ROUGH_BISECTIONS
    low, high, outside, inside = lax.fori_loop(0, steps, halve, (low, high, start, corner))
    free = total(objective.terms(start))
    lower = jnp.fmax(free, jnp.nanmax(jax.vmap(dual)(jnp.stack([low, high]) * natural), axis=0))

    # Across a jump, the point between the two sides that meets the cut is optimal if the terms are convex.
    over, under = cut.excess(outside), cut.excess(inside)
    share = jnp.clip(jnp.where(over > under, over / (over - under), 0), 0, 1)
    between = jnp.clip(outside + share * (inside - outside), *objective.box)
    found = jnp.fmin(total(objective.terms(between)), total(objective.terms(inside)))
    upper = jnp.where(under <= _error_at(inside, cut), found, jnp.inf)
    upper = jnp.where(cut.excess(start) <= cut.error, free, upper)
    return jnp.where(cut.excess(corner) > _error_at(corner, cut), jnp.inf, lower), upper


def _corner(objective: Separable, cut: HalfSpace) -> jax.Array:
    """The point of the box that is deepest in the half-space, and best in the variables that it ignores."""
    lower, upper = objective.box
    ignored = jnp.abs(cut.normal) <= cut.error / len(cut.normal)
    return jnp.where(ignored, objective.start, jnp.where(cut.normal > 0, lower, upper))


def _error_at(x: jax.Array, cut: HalfSpace) -> jax.Array:
    return cut.error * jnp.maximum(1, jnp.abs(x).max(axis=0))
