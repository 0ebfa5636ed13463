"""The scores that linear constraints allow, in floats."""

from dataclasses import dataclass
from functools import cached_property

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from calibjax._types import Floats
from calibjax.solvers import linalg

_CLOSE = 1e-13
_MOST_SWEEPS = 10_000


@dataclass(frozen=True, eq=False)
class Allowed:
    """The points ``origin + v @ basis`` with ``rows @ v <= limits``. The basis is orthonormal; rows have length 1."""

    origin: Floats
    basis: Floats
    rows: Floats
    limits: Floats

    @staticmethod
    def of(table: Floats) -> "Allowed":
        """From slopes and then a constant in each row, which must be at most 0. Opposite rows are an equality."""
        table = table[table[:, :-1].any(axis=1)]
        table = table / np.linalg.norm(table[:, :-1], axis=1, keepdims=True)
        held = set(map(tuple, table))
        is_equality = np.array([tuple(-row) in held for row in table], dtype=bool)
        equalities, others = table[is_equality], table[~is_equality]
        origin, basis = np.zeros(table.shape[1] - 1), np.eye(table.shape[1] - 1)
        if len(equalities):
            origin, _, rank, _ = np.linalg.lstsq(equalities[:, :-1], -equalities[:, -1])
            basis = np.linalg.svd(equalities[:, :-1])[2][rank:]
        rows, limits = others[:, :-1] @ basis.T, -others[:, -1] - others[:, :-1] @ origin
        lengths = np.linalg.norm(rows, axis=1)
        kept = lengths > _CLOSE
        return Allowed(origin, basis, rows[kept] / lengths[kept, None], limits[kept] / lengths[kept])

    @cached_property
    def inside(self) -> Floats:
        """A ``v`` well within the rows."""
        if not len(self.rows):
            return np.zeros(len(self.basis))
        from scipy import optimize  # slow to import, and seldom needed

        bounds = [*[(None, None)] * len(self.basis), (None, 1)]
        table = np.column_stack([self.rows, np.ones(len(self.rows))])
        return np.asarray(optimize.linprog(-np.eye(len(bounds))[-1], table, self.limits, bounds=bounds).x)[:-1]

    def nearest(self, u: jax.Array) -> jax.Array:
        """The closest allowed point, with its true derivative."""
        v = (u - self.origin) @ self.basis.T
        if len(self.rows):
            found, multipliers = _projected(jnp.asarray(self.rows), jnp.asarray(self.limits), lax.stop_gradient(v))
            active = self.rows * (multipliers > 0)[:, None]
            along = jnp.eye(len(v)) - linalg.pseudo_inverse(active) @ active
            v = found + along @ (v - lax.stop_gradient(v))
        return self.origin + v @ self.basis  # type: ignore[return-value]


def _projected(rows: jax.Array, limits: jax.Array, start: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Hildreth's method: exact steps on one multiplier at a time."""

    def step(at: int, state: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        v, multipliers = state
        change = jnp.maximum(rows[at] @ v - limits[at], -multipliers[at])
        return v - change * rows[at], multipliers.at[at].add(change)

    def is_open(state: tuple[tuple[jax.Array, jax.Array], jax.Array]) -> jax.Array:
        (v, multipliers), sweeps = state
        left = jnp.abs(jnp.maximum(rows @ v - limits, -multipliers)).max()
        return (left > _CLOSE * (1 + jnp.abs(start).max())) & (sweeps < _MOST_SWEEPS)

    first = (start, jnp.zeros(len(rows), start.dtype)), jnp.array(0)
    return lax.while_loop(is_open, lambda state: (lax.fori_loop(0, len(rows), step, state[0]), state[1] + 1), first)[0]
