"""What the solvers for linear models share. ``x`` has a row for each example, and weights a row for each score."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from calibjax.solvers import linalg

_JITTER = 1e-14


class Solution(NamedTuple):
    """Weights, how far each objective is from its least, the step that is still to go, and the steps taken."""

    weights: jax.Array
    errors: jax.Array
    remaining: jax.Array
    steps: jax.Array


def metric_root(x: jax.Array, curvatures: jax.Array, penalty: jax.Array) -> jax.Array:
    """The lower Cholesky factor of ``x' diag(curvatures) x + diag(penalty)``, kept regular against rounding."""
    matrix = x.T @ (x * jnp.maximum(jnp.nan_to_num(curvatures), 0)[:, None])
    diagonal = jnp.diag(matrix)
    added = jnp.where(diagonal + penalty > 0, penalty + _JITTER * diagonal, 1)
    return linalg.cholesky(matrix + jnp.diag(added))  # type: ignore[no-any-return]


def inverse_metric(x: jax.Array, curvatures: jax.Array, penalty: jax.Array) -> jax.Array:
    return linalg.solve_by_cholesky(metric_root(x, curvatures, penalty), jnp.eye(x.shape[1]))
