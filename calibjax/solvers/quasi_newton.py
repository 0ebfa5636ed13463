"""Regularised linear models for a smooth convex loss: BFGS on several columns of scores at once."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from calibjax.solvers.linear import Blocks, Solution, hessian, inverse_metric

Expansion = Callable[..., tuple[jax.Array, jax.Array, jax.Array]]
"""From a block's targets and its scores (columns x rows), each weighted loss and its first two derivatives."""

_FLAT_ENOUGH = 0.6
_MOST_TRIALS = 60
_ROUNDING = 1e-14
# Once a loss has fallen by more than this factor, as on separable data, its curvature may have fallen with it.
_USUAL_FALL, _MOST_FLATTENING = 10, 1e8
# Fitted models are more confident than the starting one, so they see less curvature than it does.
_SHARE_OF_FIRST_CURVATURE = 0.4
# Once the scores have settled, Hessians from a sample of the rows halve the steps of a large problem.
_PASSES_BEFORE_SAMPLING = 6
# A column whose error is within this factor of the tolerance finishes sooner without them.
_FAR_OFF = 1e5
_SAMPLED_ROWS_A_FEATURE = 16
# With more features than this for each row skipped, those Hessians cost more than the steps that they save.
_FEATURES_A_STRIDE = 24


class _Search(NamedTuple):
    """Along each column's step: the length to try next, a bracket of the best one, and the trials so far."""

    length: jax.Array
    low: jax.Array
    high: jax.Array
    trials: jax.Array


class _State(NamedTuple):
    weights: jax.Array
    objectives: jax.Array
    gradient: jax.Array
    metric: jax.Array
    step: jax.Array
    errors: jax.Array
    steps: jax.Array
    search: _Search
    passes: jax.Array


def minimise(
    expansion: Expansion,
    blocks: Blocks,
    penalty: jax.Array,
    start: jax.Array,
    tolerance: jax.Array,
    most_steps: jax.Array,
    *,
    exact_start: bool,
) -> Solution:
    """Minimise each column's summed loss plus ``penalty . w^2 / 2``, until the predicted gain is within tolerance.

    Each pass over the examples tries one length for each column, so that none waits for another's line search.
    The first metric is shared by all columns, which makes it cheap, or is each one's own Hessian.
    """
    columns, features = start.shape
    initial, pull, _ = _probed(expansion, blocks, penalty, start, start)
    if exact_start:
        first = _own_metrics(expansion, blocks, penalty, start, 1.0)
    else:
        shared = _shared_metric(expansion, blocks, penalty, start)
        first = jnp.broadcast_to(shared, (columns, features, features))
    sample, stride = _sampled(blocks, _SAMPLED_ROWS_A_FEATURE * features)
    samples_hessians = not exact_start and stride >= max(2, features / _FEATURES_A_STRIDE)
    fresh = _Search(jnp.ones(columns), jnp.zeros(columns), jnp.full(columns, jnp.inf, float), jnp.zeros(columns, int))

    def sampled(kept: jax.Array, weights: jax.Array, unfinished: jax.Array) -> jax.Array:
        return jnp.where(unfinished[:, None, None], _own_metrics(expansion, sample, penalty, weights, stride), kept)

    def aimed(metric: jax.Array, gradient: jax.Array, objectives: jax.Array) -> tuple[jax.Array, jax.Array]:
        # At a kink BFGS shrinks its metric until any gradient looks small, so the first metric must agree.
        step, first_step = -_times(metric, gradient), -_times(first, gradient) if exact_start else -gradient @ shared
        flattening = jnp.where(objectives > 0, jnp.clip(initial / objectives / _USUAL_FALL, 1, _MOST_FLATTENING), 1)
        return step, jnp.maximum(-_dot(step, gradient), -flattening * _dot(first_step, gradient)) / 2

    def is_open(state: _State) -> jax.Array:
        return (state.errors > tolerance) & (state.steps < most_steps)

    def advance(state: _State) -> _State:
        change = state.search.length[:, None] * state.step
        objectives, gradient, curvature = _probed(expansion, blocks, penalty, state.weights + change, state.step)
        slope = _dot(gradient, state.step)
        ends = is_open(state) & (_is_acceptable(state, objectives, slope) | (state.search.trials == _MOST_TRIALS - 1))
        moves = ends & ((slope <= 0) | (objectives < state.objectives + _rounding(state)))
        change, gradient = jnp.where(moves[:, None], change, 0), jnp.where(moves[:, None], gradient, state.gradient)
        weights = state.weights + change
        metric = _updated(state.metric, change, gradient - state.gradient, is_first=state.steps == 0)
        is_due = samples_hessians & (state.passes == _PASSES_BEFORE_SAMPLING) & (state.errors > _FAR_OFF * tolerance)
        # Where it is known never to be due, it is not compiled.
        if samples_hessians is not False:
            metric = lax.cond(is_due.any(), sampled, lambda kept, *_: kept, metric, weights, is_due)
        search = jax.tree.map(partial(jnp.where, ends | is_due), fresh, _narrowed(state.search, slope, curvature))
        step, errors = aimed(metric, gradient, objectives)
        # What is left to gain along the last step is measured, and so corrects both metrics.
        errors = jnp.maximum(errors, jnp.where(curvature > 0, slope**2 / curvature / 2, 0))
        objectives, errors = jnp.where(moves, objectives, state.objectives), jnp.where(moves, errors, state.errors)
        return _State(weights, objectives, gradient, metric, step, errors, state.steps + ends, search, state.passes + 1)

    steps, passes = jnp.zeros(columns, int), jnp.array(0)
    state = _State(start, initial, pull, first, *aimed(first, pull, initial), steps, fresh, passes)
    state = lax.while_loop(lambda state: is_open(state).any(), advance, state)
    return Solution(state.weights, state.errors, state.step, state.steps)


def _probed(
    expansion: Expansion, blocks: Blocks, penalty: jax.Array, weights: jax.Array, step: jax.Array
) -> tuple[jax.Array, ...]:
    """The objectives, the gradient, and the curvature along the step."""
    both = jnp.concatenate([weights, step])

    def add(total: tuple[jax.Array, ...], x: jax.Array, *targets: jax.Array) -> tuple[jax.Array, ...]:
        scores, moves = jnp.split(both @ x.T, 2)
        losses, slopes, curvatures = expansion(*targets, scores)
        return total[0] + losses, total[1] + slopes @ x, total[2] + curvatures * moves**2

    # XLA adds arrays far faster than it sums along one, so the sums come last.
    zeros = jnp.zeros((len(weights), blocks.size))
    start: tuple[jax.Array, ...] = zeros, penalty * weights, zeros
    losses, gradient, bends = blocks.fold(add, start)
    objectives = losses.sum(axis=1) + _dot(penalty * weights, weights) / 2
    return objectives, gradient, bends.sum(axis=1) + _dot(penalty * step, step)


def _is_acceptable(state: _State, objectives: jax.Array, slope: jax.Array) -> jax.Array:
    """Wolfe's weak conditions, which allow a step past a kink. Where rounding hides the fall, the slopes decide."""
    most = -_FLAT_ENOUGH * _dot(state.gradient, state.step)
    rise, rounding = objectives - state.objectives, _rounding(state)
    return (slope >= -most) & ((slope <= 0) | (rise < jnp.where(slope <= most, rounding, -rounding)))


def _rounding(state: _State) -> jax.Array:
    return _ROUNDING * (1 + jnp.abs(state.objectives))


def _shared_metric(expansion: Expansion, blocks: Blocks, penalty: jax.Array, weights: jax.Array) -> jax.Array:
    def add(total: jax.Array, x: jax.Array, *targets: jax.Array) -> jax.Array:
        return total + hessian(x, _SHARE_OF_FIRST_CURVATURE * expansion(*targets, weights @ x.T)[2].mean(axis=0))

    return inverse_metric(blocks.fold(add, jnp.zeros((len(penalty), len(penalty)))), penalty)


def _own_metrics(
    expansion: Expansion, blocks: Blocks, penalty: jax.Array, weights: jax.Array, scale: jax.Array | float
) -> jax.Array:
    def add(total: jax.Array, x: jax.Array, *targets: jax.Array) -> jax.Array:
        return total + lax.map(partial(hessian, x), scale * expansion(*targets, weights @ x.T)[2])  # type: ignore[no-any-return]

    hessians = blocks.fold(add, jnp.zeros((*weights.shape, len(penalty))))
    return lax.map(partial(inverse_metric, penalty=penalty), hessians)  # type: ignore[no-any-return]


def _sampled(blocks: Blocks, rows: int) -> tuple[Blocks, jax.Array | float]:
    """An even sample of about this many rows, and how many each stands for."""
    count, every = -(-rows // blocks.size), max(blocks.size // rows, 1)

    def take(at: jax.Array | int) -> tuple[jax.Array, ...]:
        x, *targets = blocks.take(at * blocks.count // count)
        return x[::every], *(each[:, ::every] for each in targets)

    return Blocks(take, count, -(-blocks.size // every)), every * blocks.count / count


def _narrowed(search: _Search, slope: jax.Array, curvature: jax.Array) -> _Search:
    """Newton's method on the slope along each step, kept inside a bracket."""
    length = search.length
    # A slope that is NaN, from overflow or from leaving the loss's domain, counts as too far.
    low, high = jnp.where(slope < 0, length, search.low), jnp.where(slope < 0, search.high, length)
    newton = length - slope / curvature
    trusted = (newton > low) & (newton < jnp.minimum(high, 16 * length)) & (search.trials % 3 < 2)
    following = jnp.where(trusted, newton, jnp.where(jnp.isinf(high), 4 * length, (3 * low + high) / 4))
    return _Search(following, low, high, search.trials + 1)


def _updated(metric: jax.Array, change: jax.Array, response: jax.Array, is_first: jax.Array) -> jax.Array:
    """The first step also corrects the metric's scale, which was a guess."""
    bend = _dot(change, response)
    inverse = jnp.where(bend > 1e-290, 1 / bend, 0)[:, None]
    image = _times(metric, response)
    scale = jnp.where(is_first & (bend > 1e-290), jnp.clip(bend / _dot(response, image), 0.1, 10), 1)[:, None]
    metric, image = scale[:, None] * metric, scale * image
    half = (inverse * (1 + inverse * _dot(response, image)[:, None]) / 2) * change - inverse * image
    return metric + half[:, :, None] * change[:, None, :] + change[:, :, None] * half[:, None, :]


def _dot(left: jax.Array, right: jax.Array) -> jax.Array:
    return (left * right).sum(axis=-1)


def _times(matrices: jax.Array, vectors: jax.Array) -> jax.Array:
    return jnp.einsum("cij,cj->ci", matrices, vectors)
