"""Laying several sets of examples out for one compiled solver, which takes them in turn."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from numpy.typing import NDArray

from calibjax._types import Floats
from calibjax.binary.loss import BinaryLoss
from calibjax.calibration.risks.restricted import RestrictedRisks
from calibjax.calibration.tolerances import CONVERGED
from calibjax.exact.budget import DEFAULT_BUDGET
from calibjax.learning.examples import Examples
from calibjax.learning.models import Network
from calibjax.solvers import descent, stochastic
from calibjax.solvers.allowed import Allowed
from calibjax.solvers.precision import float64_mode, in_float64, in_shares
from calibjax.surrogates import Surrogate

_POINTWISE_CHUNK = 512
_POINTWISE_TOLERANCE = 1e-16


class Solved(NamedTuple):
    """For each set: weights (scores x features), then for each objective its value, error and steps."""

    weights: Floats
    objectives: Floats
    errors: Floats
    steps: NDArray[Any]
    score_errors: Floats


def jointly(
    psi: Surrogate,
    sets: Sequence[Examples],
    constant: bool,
    penalty: Floats,
    tolerance: float,
    most_steps: int,
    optimiser: Any,
) -> Solved:
    """All the scores as one problem, for any surrogate."""
    kernel = partial(_joint_kernel, psi, optimiser, penalty, tolerance, np.array(most_steps))
    return Solved(*in_shares(kernel, _laid_out(psi, sets, constant)))


def by_steps(
    psi: Surrogate,
    network: Network,
    sets: Sequence[Examples],
    seeds: NDArray[np.uint32],
    penalty: float,
    steps: int,
    optimiser: Any,
) -> tuple[list[Any], Floats, Floats]:
    """For each set: a network's parameters, its objective, and the share of its fall that came late."""
    x, _, targets = _laid_out(psi, sets, False)
    kernel = partial(_network_kernel, psi, network, optimiser, steps, penalty)
    objectives, moves, *leaves = in_shares(kernel, [x, targets, np.array([len(each.x) for each in sets]), seeds])
    with float64_mode():
        shape = jax.tree.structure(jax.eval_shape(lambda: network.start(jax.random.key(0), x.shape[2], psi.dim)))
    return [jax.tree.unflatten(shape, each) for each in zip(*leaves, strict=True)], objectives, moves


@partial(jax.jit, static_argnums=0)
def network_scores(network: Network, parameters: Any, x: jax.Array) -> jax.Array:
    return network.apply(parameters, x)


@partial(jax.jit, static_argnums=0)
def nearest(allowed: Allowed, scores: jax.Array) -> jax.Array:
    return jax.vmap(allowed.nearest)(scores)


def _laid_out(psi: Surrogate, sets: Sequence[Examples], constant: bool) -> list[Any]:
    x = _stacked_features(sets, constant)
    masses = _stacked([each.masses for each in sets], x.shape[1])
    targets: list[NDArray[Any]] = [
        _stacked(side, x.shape[1]) for side in zip(*(each.targets for each in sets), strict=True)
    ]
    if not psi.form.columns:
        # Only the labels that have mass are evaluated: one a row, for a plain sample.
        labels = np.argsort(targets[0] == 0, axis=2, kind="stable")[:, :, : np.count_nonzero(targets[0], axis=2).max()]
        targets = [np.take_along_axis(targets[0], labels, 2), labels]
    return [x, masses, targets]


def pointwise_minimisers(psi: Surrogate, shares: tuple[Floats, ...]) -> Floats | None:
    """The best scores for each row of targets by itself; None if a numerical search for them does not converge."""
    if coded := psi.form.columns:
        return in_float64(partial(_column_minimisers, coded.binary), *shares)  # type: ignore[no-any-return]
    if psi.form.kinks or ((allowed := psi.form.allowed) and len(allowed.rows)):
        return _at_kinks(psi, shares[0])
    found, chunk = [], min(len(shares[0]), _POINTWISE_CHUNK)
    for start in range(0, len(shares[0]), chunk):
        rows = np.minimum(np.arange(start, start + chunk), len(shares[0]) - 1)
        scores, errors = in_float64(partial(_pointwise_kernel, psi.trainable), shares[0][rows])
        if not (errors <= 100 * _POINTWISE_TOLERANCE).all():
            return _at_kinks(psi, shares[0])
        found.append(scores)
    return np.concatenate(found)[: len(shares[0])]


def _at_kinks(psi: Surrogate, posteriors: Floats) -> Floats | None:
    risks = RestrictedRisks(psi)
    if risks.work_each * len(posteriors) > DEFAULT_BUDGET:
        return None
    found = risks.least(posteriors, np.array([0]))
    return found.u[:, 0].T if (found.upper <= found.lower + CONVERGED * posteriors @ risks.scales).all() else None


@partial(jax.jit, static_argnums=0)
def _column_minimisers(binary: BinaryLoss, a: jax.Array, b: jax.Array) -> jax.Array:
    return binary.minimiser(a, b)


@partial(jax.jit, static_argnums=0)
def _pointwise_kernel(psi: Surrogate, posteriors: jax.Array) -> tuple[jax.Array, jax.Array]:
    def solve(p: jax.Array) -> tuple[jax.Array, jax.Array]:
        limits = jnp.array(_POINTWISE_TOLERANCE), jnp.array(200)
        found = descent.minimise(
            lambda u: psi.risk(p, u[0]), jnp.ones((1, 1)), jnp.ones(1), psi.dim, jnp.zeros(1), *limits
        )
        return found.weights[:, 0], found.errors[0]

    return jax.vmap(solve)(posteriors)


def _row_risks(psi: Surrogate, targets: Sequence[jax.Array], scores: jax.Array) -> jax.Array:
    """Each row's weighted loss. ``targets`` is a code's two sides, or else masses and their labels."""
    if coded := psi.form.columns:
        return column_risks(coded.binary, targets[0], targets[1], scores).sum(axis=-1)
    losses = jax.vmap(jax.vmap(psi, (0, None)))(targets[1], scores)
    return jnp.where(targets[0] > 0, targets[0] * losses, 0).sum(axis=-1)


@partial(jax.jit, static_argnums=(0, 1))
def _joint_kernel(
    psi: Surrogate,
    optimiser: Any,
    penalty: jax.Array,
    tolerance: jax.Array,
    most_steps: jax.Array,
    x: jax.Array,
    masses: jax.Array,
    targets: Sequence[jax.Array],
) -> tuple[jax.Array, ...]:
    def solve(each: tuple[Any, ...]) -> tuple[jax.Array, ...]:
        x, masses, targets = each

        def risk(scores: jax.Array) -> jax.Array:
            return _row_risks(psi, targets, scores).sum()

        found = descent.minimise(risk, x, masses, psi.dim, penalty, tolerance, most_steps, optimiser)
        objective = risk(x @ found.weights.T) + jnp.sum(penalty * found.weights**2) / 2
        return found.weights, objective[None], found.errors, found.steps, jnp.abs(found.remaining @ x.T).max()[None]

    return lax.map(solve, (x, masses, targets))  # type: ignore[no-any-return]


@partial(jax.jit, static_argnums=(0, 1, 2, 3))
def _network_kernel(
    psi: Surrogate, network: Network, optimiser: Any, steps: int, penalty: jax.Array, *batched: Any
) -> tuple[jax.Array, ...]:
    def risks(parameters: Any, rows: tuple[jax.Array, Sequence[jax.Array]]) -> jax.Array:
        return _row_risks(psi, rows[1], network.apply(parameters, rows[0]))

    def solve(x: jax.Array, targets: Sequence[jax.Array], count: jax.Array, seed: jax.Array) -> tuple[jax.Array, ...]:
        for_weights, for_batches = jax.random.split(jax.random.key(seed))
        start = network.start(for_weights, x.shape[1], psi.dim)
        found, *rest = stochastic.minimise(risks, start, (x, targets), count, penalty, for_batches, steps, optimiser)
        return *rest, *jax.tree.leaves(found)

    return jax.vmap(solve)(*batched)


def column_risks(binary: BinaryLoss, a: jax.Array, b: jax.Array, scores: jax.Array) -> jax.Array:
    positive, negative = (
        jnp.where(weight > 0, weight * loss(jnp.where(weight > 0, scores, binary.threshold)), 0)
        for weight, loss in zip((a, b), binary.partials, strict=True)
    )
    return positive + negative


def _stacked_features(sets: Sequence[Examples], constant: bool) -> Floats:
    count = sets[0].x.shape[1]
    x = np.zeros((len(sets), padded(max(len(each.x) for each in sets)), count + constant))
    for stacked, each in zip(x, sets, strict=True):
        stacked[: len(each.x), :count], stacked[: len(each.x), count:] = each.x, 1
    return x


def _stacked(arrays: Sequence[Floats], rows: int) -> Floats:
    stacked = np.zeros((len(arrays), rows, *arrays[0].shape[1:]))
    for target, array in zip(stacked, arrays, strict=True):
        target[: len(array)] = array
    return stacked


def padded(rows: int) -> int:
    """Each shape costs a compilation, so sizes go up to one of three small ones, or a power of 2 or part."""
    if rows <= 1024:
        return next(size for size in (16, 256, 1024) if rows <= size)
    step = 1 << (rows.bit_length() - (1 if rows <= 2**14 else 3))
    return -(-rows // step) * step
