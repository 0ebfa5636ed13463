"""Lower bounds on an objective over many half-spaces, from one Hessian at its minimiser and a few gradients for each.

A probe slides along each boundary towards its least value there. A convex objective is above its tangent plane at the
probe, and so above any mixture of that plane with itself. A small share of the plane barely moves the minimiser, so the
mixture's least value is one Newton step away. No curvature is needed towards the boundary, so the minimiser may lie at
infinity. Half-spaces are on the last axis.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jax.typing import ArrayLike

from calibjax.solvers import linalg
from calibjax.solvers.constrained import LEAST_CURVATURE, SAFETY, size

Evaluate = Callable[[jax.Array], tuple[jax.Array, jax.Array]]
"""Values and gradients at several points. A value is NaN where the point is not allowed."""

_MOST_SLIDES, _LONGEST_SLIDE = 12, 4
# Over so short a step a smooth objective is quadratic.
_SHORT_STEP = 1e-2
# That step keeps to the directions with this share of the curvature, since a flat one may end at a wall.
_FIRM = 1e-9
# A slope that no curvature ends is taken to last for this many times the size of the minimiser.
_WINDOW = 4
# A probe that is no higher, as a share of the scale, may be another minimiser that is solved less well.
_LEAST_RISE = 1e-9
# A share of the curvature that is too negative for a minimiser.
_SADDLE = -1e-3


class Minimum(NamedTuple):
    """``scale`` is a large change in the objective, and ``noise`` the relative rounding in it."""

    u: jax.Array
    value: jax.Array
    gradient: jax.Array
    hessian: jax.Array
    scale: jax.Array
    noise: jax.Array


class Cuts(NamedTuple):
    """``lower`` is -inf where there is no bound. Each of the ``rounds`` evaluated one point for each half-space."""

    lower: jax.Array
    probes: jax.Array
    values: jax.Array
    rounds: jax.Array


class _Probe(NamedTuple):
    x: jax.Array
    value: jax.Array
    gradient: jax.Array


_Sliding = tuple[_Probe, jax.Array, jax.Array, jax.Array, jax.Array]
"""The probes, their Newton steps along the boundaries, the decrements, the steps' lengths, and the count of slides."""


def bound(evaluate: Evaluate, least: Minimum, normals: jax.Array, distances: jax.Array, is_convex: jax.Array) -> Cuts:
    """Over each ``normal @ (x - u) >= distance``. The bounds are local if the objective is not convex."""
    around = _Around(evaluate, least, normals, distances)
    probe, local, slides = around.slid()
    # Without convexity a plane bounds nothing, since a valley of minimisers may curve round it.
    lower = jnp.where(is_convex, around.by_plane(probe), local)
    lower -= least.noise * (jnp.abs(least.value) + least.scale * jnp.maximum(around.reach, size(probe.x)))
    holds = (distances > 0) & (lower <= probe.value) & (around.bends[0] >= _SADDLE)
    return Cuts(jnp.where(holds, lower, -jnp.inf), probe.x, probe.value, 3 + slides)


class _Around:
    def __init__(self, evaluate: Evaluate, least: Minimum, normals: jax.Array, distances: jax.Array) -> None:
        self.evaluate, self.least, self.normals, self.distances = evaluate, least, normals, distances
        self.reach, self.centre = size(least.u), least.u[:, None]
        self.curvature = jnp.maximum(jnp.abs(least.hessian).max(), least.scale / self.reach**2)
        self.bends, self.axes = linalg.eigh(least.hessian / self.curvature)
        self.ways = self._ways(0)

    def _solved(self, vectors: jax.Array, added: ArrayLike = 0) -> jax.Array:
        """By the Hessian, with this share of the curvature added in every direction."""
        bends = self.curvature * (jnp.abs(self.bends)[:, None] + LEAST_CURVATURE + added)
        return jnp.matmul(self.axes, self.axes.T @ vectors / bends)

    def _ways(self, added: ArrayLike) -> jax.Array:
        """The cheapest moves that come closer to each half-space by 1."""
        ways = self._solved(self.normals, added)
        return ways / _dot(ways, self.normals)

    def _probe(self, x: jax.Array) -> _Probe:
        # It is put back on its boundary each time, since solving magnifies rounding.
        x += self.ways * (self.distances - _dot(self.normals, x - self.centre))
        return _Probe(x, *self.evaluate(x))

    def slid(self) -> tuple[_Probe, jax.Array, jax.Array]:
        """The probes, a local bound where one has levelled off well above the minimum, and the number of slides."""
        least, first = self.least, self._probe(self.centre + self.ways * self.distances)
        # A flat direction gets the curvature that would undo the probe's rise within the window.
        added = jnp.abs(first.value - least.value) / (_WINDOW * self.reach) ** 2 / self.curvature
        ways = self._ways(added)

        def aimed(probe: _Probe) -> tuple[_Probe, jax.Array, jax.Array]:
            # A slope that the minimiser has too, as on a slow tail, is no gain over it.
            gradient = probe.gradient - least.gradient[:, None]
            residual = gradient - _dot(gradient, ways) * self.normals
            slide = -self._solved(residual, added)
            return probe, slide, -_dot(residual, slide)

        def is_sliding(state: _Sliding) -> jax.Array:
            probe, _, decrement, length, slides = state
            is_open = left_to_gain(decrement, length) > (probe.value - least.value) / 2 + least.noise * least.scale
            # The first slide tests the Hessian, which was taken elsewhere.
            return ((is_open & (self.distances > 0)).any() | (slides == 0)) & (slides < _MOST_SLIDES)

        def left_to_gain(decrement: jax.Array, length: jax.Array) -> jax.Array:
            return SAFETY * jnp.maximum(length, 1) * decrement

        def slide_once(state: _Sliding) -> _Sliding:
            probe, slide, decrement, length, slides = state
            length = jnp.fmin(length, _LONGEST_SLIDE * self.reach / jnp.abs(slide).max(axis=0))
            trial = self._probe(probe.x + length * slide)
            is_better, bend = trial.value <= probe.value, _dot(trial.gradient - probe.gradient, slide)
            secant = jnp.where(bend > 0, decrement / bend, jnp.inf)
            length *= jnp.clip(secant, 1 / 16, jnp.where(is_better, _LONGEST_SLIDE, 1 / 2))
            probe = jax.tree.map(lambda new, old: jnp.where(is_better, new, old), trial, probe)
            return *aimed(probe), length, slides + 1

        start = *aimed(first), jnp.full_like(self.distances, 1 / 2), jnp.array(0)
        probe, _, decrement, length, slides = lax.while_loop(is_sliding, slide_once, start)
        left = left_to_gain(decrement, length)
        rise = probe.value - least.value
        is_level = (left <= rise / 2) & (rise > _LEAST_RISE * least.scale) & (_dot(probe.gradient, ways) >= 0)
        return probe, jnp.where(is_level, probe.value - left, -jnp.inf), slides

    def by_plane(self, probe: _Probe) -> jax.Array:
        """The best bound from three mixtures: at the minimiser, a short step away, and a step of a better length."""
        least, pull = self.least, _dot(probe.gradient, self.ways)
        residual = probe.gradient - pull * self.normals
        step = -self._solved(residual, _FIRM)

        def mixed(share: jax.Array, y: jax.Array, value: jax.Array, gradient: jax.Array) -> tuple[jax.Array, jax.Array]:
            at_y = share * (probe.value + _dot(residual, y - probe.x)) + (1 - share) * value
            slope = share * residual + (1 - share) * gradient
            # Where the Hessian holds on one side only, as at the edge of a plateau, the step cancels no slope.
            doubt = _WINDOW * self.reach * jnp.abs(slope - (1 - share) * least.gradient[:, None]).sum(axis=0)
            lower = at_y - doubt - SAFETY * _dot(slope, self._solved(slope)) / (1 - share)
            # The gain grows as the share, and the doubt as its square.
            return share * jnp.fmin(jnp.abs(at_y - least.value) / (2 * doubt), 1 / 2), lower

        def stepped(share: jax.Array, _: None) -> tuple[jax.Array, jax.Array]:
            y = self.centre + share / (1 - share) * step
            return mixed(share, y, *self.evaluate(y))

        lower = lax.scan(stepped, jnp.fmin(_SHORT_STEP / jnp.abs(step).max(axis=0), 1 / 2), length=2)[1]
        at_rest = mixed(jnp.array(1 / 2), self.centre, least.value, least.gradient[:, None])[1]
        return jnp.where(pull >= 0, jnp.fmax(jnp.fmax(*lower), at_rest), -jnp.inf)


def _dot(left: jax.Array, right: jax.Array) -> jax.Array:
    return (left * right).sum(axis=0)
