"""The linear algebra that JAX hands to LAPACK, given to it one matrix at a time.

jaxlib shares a batch of matrices among its pool of threads and waits for them, at times on a thread of that pool. Once
each thread waits so, the process hangs for ever. Two kernels at once are enough on two cores.
"""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

import jax
import jax.numpy as jnp
from jax.custom_batching import sequential_vmap
from jax.scipy import linalg
from jax.typing import ArrayLike

Result = TypeVar("Result")


def one_at_a_time(function: Callable[..., Result]) -> Callable[..., Result]:
    """On a CPU, ``vmap`` makes a loop of the function. It then has no derivative in reverse mode."""
    # JAX would trace the function's default arguments if it could see them.
    looped = sequential_vmap(lambda *arrays: function(*arrays))

    def call(*arrays: ArrayLike) -> Result:
        return (looped if jax.default_backend() == "cpu" else function)(*arrays)

    return call


cholesky = one_at_a_time(jnp.linalg.cholesky)
eigh = one_at_a_time(jnp.linalg.eigh)
pseudo_inverse = one_at_a_time(jnp.linalg.pinv)
solve = one_at_a_time(jnp.linalg.solve)
solve_lower = one_at_a_time(partial(linalg.solve_triangular, lower=True))
solve_by_cholesky = one_at_a_time(lambda root, right: linalg.cho_solve((root, True), right))
