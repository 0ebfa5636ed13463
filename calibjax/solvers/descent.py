"""A regularised linear model for any differentiable loss of the scores, by an optax optimiser."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import lax

from calibjax.solvers import linalg
from calibjax.solvers.linear import Solution, metric_root

_TYPICAL_CURVATURE = 0.1


def minimise(
    risk: Callable[[jax.Array], jax.Array],
    x: jax.Array,
    masses: jax.Array,
    columns: int,
    penalty: jax.Array,
    tolerance: jax.Array,
    most_steps: jax.Array,
    optimiser: Any = None,
) -> Solution:
    """Minimise ``risk(x @ w') + penalty . w^2 / 2``. The error is the gain that the gradient predicts.

    With no optimiser, L-BFGS works on whitened features. A given one works on the weights as they are.
    """
    root = metric_root(x, _TYPICAL_CURVATURE * masses, penalty)
    whitening = linalg.solve_lower(root, jnp.eye(len(root)))
    solver = optax.lbfgs() if optimiser is None else optax.with_extra_args_support(optimiser)

    def weights(parameters: jax.Array) -> jax.Array:
        return parameters @ whitening if optimiser is None else parameters

    def objective(parameters: jax.Array) -> jax.Array:
        return risk(x @ weights(parameters).T) + jnp.sum(penalty * weights(parameters) ** 2) / 2

    def whitened(gradient: jax.Array) -> jax.Array:
        return gradient if optimiser is None else gradient @ whitening.T

    def advance(carry: tuple[Any, ...]) -> tuple[Any, ...]:
        parameters, state, value, gradient, steps = carry
        updates, state = solver.update(gradient, state, parameters, value=value, grad=gradient, value_fn=objective)
        parameters = optax.apply_updates(parameters, updates)
        return parameters, state, *jax.value_and_grad(objective)(parameters), steps + 1

    def error(gradient: jax.Array) -> jax.Array:
        return jnp.sum(whitened(gradient) ** 2) / 2

    start = jnp.zeros((columns, x.shape[1]))
    carry = (start, solver.init(start), *jax.value_and_grad(objective)(start), jnp.array(0))
    found, _, _, gradient, steps = lax.while_loop(
        lambda c: (error(c[3]) > tolerance) & (c[4] < most_steps), advance, carry
    )
    return Solution(weights(found), error(gradient)[None], -whitened(gradient) @ whitening, steps[None])
