"""What the solvers for linear models share. ``x`` has a row for each example, and weights a row for each score."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import lax

from calibjax.solvers import linalg

Total = TypeVar("Total")

_JITTER = 1e-14


class Solution(NamedTuple):
    """Weights, how far each objective is from its least, the step that is still to go, and the steps taken."""

    weights: jax.Array
    errors: jax.Array
    remaining: jax.Array
    steps: jax.Array


@dataclass(frozen=True)
class Blocks:
    """Examples in blocks, each an even sample of them. Their ``count`` may be traced, so that sizes share a kernel."""

    take: Callable[[jax.Array | int], tuple[jax.Array, ...]]
    """From the number of a block, its ``x`` and then its targets."""
    count: jax.Array | int
    size: int

    def fold(self, add: Callable[..., Total], start: Total) -> Total:
        """What ``add(total, x, *targets)`` makes of them in turn."""
        return lax.fori_loop(0, self.count, lambda at, total: add(total, *self.take(at)), start)  # type: ignore[no-any-return]


def hessian(x: jax.Array, curvatures: jax.Array) -> jax.Array:
    return x.T @ (x * jnp.maximum(jnp.nan_to_num(curvatures), 0)[:, None])


def penalised_root(matrix: jax.Array, penalty: jax.Array) -> jax.Array:
    """The lower Cholesky factor of ``matrix + diag(penalty)``, kept regular against rounding."""
    diagonal = jnp.diag(matrix)
    added = jnp.where(diagonal + penalty > 0, penalty + _JITTER * diagonal, 1)
    return linalg.cholesky(matrix + jnp.diag(added))  # type: ignore[no-any-return]


def metric_root(x: jax.Array, curvatures: jax.Array, penalty: jax.Array) -> jax.Array:
    return penalised_root(hessian(x, curvatures), penalty)


def inverse_metric(matrix: jax.Array, penalty: jax.Array) -> jax.Array:
    return linalg.solve_by_cholesky(penalised_root(matrix, penalty), jnp.eye(len(matrix)))
