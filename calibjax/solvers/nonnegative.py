"""A convex quadratic over the simplex, by the active-set method of non-negative least squares."""

import jax
import jax.numpy as jnp
from jax import lax

from calibjax.solvers.linalg import one_at_a_time

State = tuple[jax.Array, ...]


def least_squares_on_simplex(matrix: jax.Array) -> jax.Array:
    """The point of the simplex that minimises ``norm(matrix @ p)``; of several, the nearest to the centre.

    The objective is homogeneous, so the answer is the rescaled least-norm minimiser of
    ``norm(matrix @ x)^2 + (1 - sum(x))^2`` over ``x >= 0``. The normal equations would square the condition
    number and lose a nearly dependent column, so each solve uses the singular values.
    """
    return _active_set(lax.stop_gradient(matrix))


@one_at_a_time
def _active_set(matrix: jax.Array) -> jax.Array:
    size, precision = matrix.shape[1], jnp.finfo(matrix.dtype).eps
    matrix = matrix / jnp.maximum(jnp.abs(matrix).max(), precision)
    system = jnp.pad(jnp.pad(matrix, ((0, 0), (0, 1))), ((0, 1), (0, 0)), constant_values=1)
    reduced = jnp.linalg.qr(system, mode="r")  # noqa: TID251
    design, goal = reduced[:, :-1], reduced[:, -1]

    def solve_on(support: jax.Array) -> jax.Array:
        return jnp.linalg.lstsq(design * support, goal, rcond=float(precision) ** 0.75)[0] * support  # noqa: TID251

    def step(state: State) -> State:
        x, support, _, steps = state
        target = solve_on(support)
        shares = jnp.where(support & (target < 0), x / (x - target), jnp.inf)
        blocked = shares.min() < 1
        x = jnp.maximum(x + jnp.minimum(shares.min(), 1) * (target - x), 0)
        descent = jnp.where(support, 0, jnp.sum(design.T * (goal - jnp.sum(design * x, axis=1)), axis=1))
        enters = ~blocked & (descent.max() > 64 * precision)
        changed = jnp.arange(size) == jnp.where(blocked, shares.argmin(), descent.argmax())
        support = support ^ (changed & (blocked | enters))
        return x * support, support, blocked | enters, steps + 1

    start: State = jnp.full(size, 1 / size, matrix.dtype), jnp.ones(size, bool), jnp.array(True), jnp.array(0)
    x, *_ = lax.while_loop(lambda state: state[2] & (state[3] < 6 * size + 10), step, start)
    return x / x.sum()
