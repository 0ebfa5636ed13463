"""A regularised linear model for the hinge loss, by Mehrotra's interior-point method, to a certified gap."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from calibjax.solvers import linalg
from calibjax.solvers.linear import Solution, metric_root

_TO_THE_BOUNDARY = 0.995
_NO_COST = 1e-22
_WORST_CONDITION = 1e12
_MOST_DAMPING = 1e-5


class _Point(NamedTuple):
    """For each term: its dual as a share of its cost, the rest of that cost, its hinge and its slack."""

    weights: jax.Array
    share: jax.Array
    rest: jax.Array
    hinge: jax.Array
    slack: jax.Array


def minimise(
    x: jax.Array, costs: jax.Array, signs: jax.Array, penalty: jax.Array, tolerance: jax.Array, most_steps: jax.Array
) -> Solution:
    """Minimise ``sum(costs * max(0, 1 - signs * (x @ w))) + penalty . w^2 / 2``.

    ``costs`` and ``signs`` have one or two terms for each row, on their first axis. A weight with no penalty must
    belong to a constant feature. The error is a duality gap, valid whatever the iteration did.
    """
    used = costs > _NO_COST * costs.sum()
    typical = jnp.maximum(costs.sum(), 1e-300) / jnp.maximum(used.sum(), 1)
    # Every term gets the same barrier, whatever its cost. Otherwise cheap ones hug their bounds and block each step.
    widths = jnp.where(used, typical / costs, 1)
    # Terms on the margin grow ever stiffer, until rounding drowns the penalty in directions that they leave free.
    # Damping their duals bounds that, and does not move the solution.
    stiffness = costs * jnp.sum(x**2 / jnp.where(penalty > 0, penalty, penalty.max()), axis=1)
    damping = jnp.minimum(stiffness / _WORST_CONDITION, _MOST_DAMPING)

    def gap(point: _Point, margins: jax.Array) -> jax.Array:
        duals = used * costs * jnp.clip(point.share, 0, 1)
        sides = jnp.array([jnp.sum(duals * (signs > 0)), jnp.sum(duals * (signs < 0))])
        # A free intercept makes the dual feasible only if the two sides balance.
        shrink = jnp.where((penalty == 0).any() & (sides > sides.min()), sides.min() / sides, 1)
        duals *= jnp.where(signs > 0, shrink[0], shrink[1])
        misfit = penalty * point.weights - (duals * signs).sum(axis=0) @ x
        # Primal less dual, rearranged into terms that are not negative, so that nothing cancels.
        by_term = (costs - duals) * jnp.maximum(1 - margins, 0) + duals * jnp.maximum(margins - 1, 0)
        return by_term.sum() + jnp.sum(jnp.where(penalty > 0, misfit**2 / (2 * penalty), 0))

    def advance(carry: tuple[_Point, jax.Array, Solution, jax.Array]) -> tuple[_Point, jax.Array, Solution, jax.Array]:
        point, margins, best, steps = carry
        weights, share, rest, hinge, slack = point
        give = 1 / (slack / share + hinge / rest + damping)
        root = metric_root(x, (used * costs * give).sum(axis=0), penalty)
        drift = hinge + margins - 1 - slack

        def direction(first: jax.Array, second: jax.Array) -> tuple[_Point, jax.Array]:
            push = first / share - second / rest - drift
            forces = (used * costs * signs * (share + give * push)).sum(axis=0) @ x - penalty * weights
            change = linalg.solve_by_cholesky(root, forces)
            shift = jnp.where(used, give * (push - signs * (x @ change)), 0)
            hinges, slacks = (second + hinge * shift) / rest, (first - slack * shift) / share
            move = _Point(change, shift, -shift, jnp.where(used, hinges, 0), jnp.where(used, slacks, 0))
            fastest = jnp.max(jnp.array([jnp.max(-rate / now) for rate, now in zip(move[1:], point[1:], strict=True)]))
            return move, 1 / jnp.maximum(fastest / _TO_THE_BOUNDARY, 1)

        def moved(move: _Point, length: jax.Array) -> _Point:
            return _Point(*(now + length * rate for now, rate in zip(point, move, strict=True)))

        def complementarity(at: _Point) -> jax.Array:
            return jnp.sum(used * (at.share * at.slack + at.rest * at.hinge) / widths) / (2 * used.sum())

        plain, length = direction(-share * slack, -rest * hinge)
        target = widths * complementarity(point) * (complementarity(moved(plain, length)) / complementarity(point)) ** 3
        first = target - share * slack - length * plain.share * plain.slack
        move, length = direction(first, target - rest * hinge - length * plain.rest * plain.hinge)
        point = moved(move, length)
        margins = signs * (x @ point.weights)
        found = Solution(point.weights, gap(point, margins), plain.weights, steps + 1)
        best = jax.tree.map(lambda new, old: jnp.where(found.errors < best.errors, new, old), found, best)
        return point, margins, best, steps + 1

    def unfinished(carry: tuple[_Point, jax.Array, Solution, jax.Array]) -> jax.Array:
        point, _, best, steps = carry
        # Where the penalty is small, a small gap still leaves scores adrift, so go on while that helps.
        adrift = (jnp.abs(x @ best.remaining).max() > jnp.sqrt(tolerance)) & (steps < best.steps + 2)
        return ((best.errors > tolerance) | adrift) & (steps < most_steps) & jnp.isfinite(point.weights).all()

    # With a free intercept and one side only, the best intercepts form a ray, along which the method would drift.
    side = 1.0 * (costs * (signs > 0)).any() - 1.0 * (costs * (signs < 0)).any()
    weights, half = jnp.where(penalty == 0, side, 0), jnp.full(costs.shape, 0.5)
    point, margins = _Point(weights, half, half, 1 + widths, widths), signs * (x @ weights)
    start = Solution(weights, gap(point, margins), 0 * weights, jnp.array(0))
    return lax.while_loop(unfinished, advance, (point, margins, start, start.steps))[2]
