"""The log-barrier method for one small, smooth convex problem with linear constraints."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from calibjax.solvers import linalg

Rows = tuple[jax.Array, jax.Array]
"""``rows @ x <= limits``."""

_PRICE = 1e4
_ACCURACY = 1e-6
_LEAST_BARRIER = 1e-14
_MOST_STEPS = 200
_LENGTHS = 8


class Centre(NamedTuple):
    """``value`` includes the price of any breach."""

    point: jax.Array
    value: jax.Array
    firm_multipliers: jax.Array
    loose_multipliers: jax.Array


def minimise(
    objective: Callable[[jax.Array], jax.Array], start: jax.Array, firm: Rows, loose: Rows, summed: jax.Array
) -> Centre:
    """Minimise a positive function, keeping the sum of the variables marked ``summed``.

    The start must be strictly inside the ``firm`` rows. The ``loose`` ones may be broken at a high price, so they need
    neither a feasible start nor an interior.
    """
    size, count = len(start), len(firm[0])
    rows = jnp.block([[firm[0], jnp.zeros((count, 1))], [loose[0], -jnp.ones((len(loose[0]), 1))]])
    rows = jnp.vstack([rows, -jnp.eye(size + 1)[-1]])
    first = jnp.append(start, jnp.maximum((loose[0] @ start - loose[1]).max(), 0) + 1)
    normal = jnp.append(summed, 0).astype(start.dtype)

    def priced(z: jax.Array) -> jax.Array:
        return objective(z[:-1]) + _PRICE * z[-1]

    def step(state: tuple[jax.Array, ...]) -> tuple[jax.Array, ...]:
        # Slacks are carried, since they end up below the rounding of the point.
        z, slacks, duals, barrier, _, steps = state
        value, gradient = jax.value_and_grad(priced)(z)
        matrix = jax.hessian(priced)(z) + rows.T @ (rows * (duals / slacks)[:, None])
        residual = gradient + rows.T @ (barrier / slacks)
        scales = 1 / jnp.sqrt(jnp.diag(matrix))
        border = normal * scales / jnp.abs(normal * scales).max()
        bordered = jnp.block([[matrix * scales * scales[:, None], border[:, None]], [border[None], jnp.zeros((1, 1))]])
        move = scales * linalg.solve(bordered, jnp.append(-scales * residual, 0))[:-1]
        slack_move, decrease = -rows @ move, move @ matrix @ move
        dual_move = (barrier - duals * slack_move) / slacks - duals

        def change(length: jax.Array) -> jax.Array:
            return priced(z + length * move) - jnp.add(value, barrier * jnp.log1p(length * slack_move / slacks).sum())

        lengths = _longest(slacks, slack_move) * 0.3 ** jnp.arange(_LENGTHS)
        good = jax.vmap(change)(lengths) <= 1e-14 * (1 + jnp.abs(value)) - 1e-3 * lengths * decrease
        length = jnp.where(good.any(), lengths[good.argmax()], 0)
        is_last = barrier <= jnp.maximum(_ACCURACY * value / len(rows), _LEAST_BARRIER)
        done = (is_last & (decrease <= 1e-6 * barrier)) | ~good.any()
        smaller = jnp.where((decrease <= barrier) & ~is_last, barrier / 10, barrier)
        moved = z + length * move, slacks + length * slack_move, duals + _longest(duals, dual_move) * dual_move
        kept = (jnp.where(good.any(), new, old) for new, old in zip(moved, state[:3], strict=True))
        return *kept, smaller, done, steps + 1

    slacks = jnp.concatenate([firm[1], loose[1], jnp.zeros(1)]) - rows @ first
    state: tuple[jax.Array, ...] = first, slacks, 10 / slacks, jnp.array(10.0), jnp.array(False), jnp.array(0)
    z, _, duals, *_ = lax.while_loop(lambda state: ~state[4] & (state[5] < _MOST_STEPS), step, state)
    return Centre(z[:-1], priced(z), duals[:count], duals[count:-1])


def _longest(values: jax.Array, move: jax.Array) -> jax.Array:
    return 1 / jnp.maximum(1, (-move / values).max() / 0.99)
