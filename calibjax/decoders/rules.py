"""The pure part of a decoder. A rule is a pytree of arrays, so a new matrix does not recompile a kernel."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from calibjax.binary.links import Link

STATIC = {"static": True}
_MOST_DIFFERENCES_TABULATED = 2**15


class Rule(ABC):
    @abstractmethod
    def costs(self, u: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The cost of each prediction, of which the least wins, and the size of the terms summed into it."""

    def ties(self, u: jax.Array, tolerance: jax.Array | float) -> jax.Array:
        least, most = self.cost_range(u)
        return least <= most.min() + tolerance * self.sensitivities(most.argmin())

    def sensitivities(self, best: jax.Array) -> jax.Array | float:
        """How much a unit of tolerance can change each prediction's cost, less that of the best one."""
        return 1.0

    def cost_range(self, u: jax.Array) -> tuple[jax.Array, jax.Array]:
        """Each cost, less and plus its rounding."""
        costs, sizes = self.costs(u)
        rounding = jnp.where(jnp.isfinite(costs), 8 * jnp.finfo(u.dtype).eps * sizes, 0)
        return costs - rounding, costs + rounding


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class LinearRule(Rule):
    """Costs that are affine in the scores, or in their inverse links. An infinite offset never wins."""

    slopes: Any
    offsets: Any
    link: Link | None = field(default=None, metadata=STATIC)

    def costs(self, u: jax.Array) -> tuple[jax.Array, jax.Array]:
        if self.link is None:
            costs, sizes = weighted_sums(self.slopes, u)
        else:
            probabilities = self.link.inverse(u)
            costs, sizes = dot(self.slopes, probabilities), dot(jnp.abs(self.slopes), probabilities)
        return costs + self.offsets, sizes + jnp.abs(self.offsets)

    def sensitivities(self, best: jax.Array) -> jax.Array | float:
        return 1.0 if self.link is None else distances_from_row(self.slopes, best)


def finite(u: jax.Array) -> jax.Array:
    """An infinite score stands for a large one."""
    return jnp.clip(u, *(sign * jnp.finfo(u.dtype).max ** 0.5 for sign in (-1, 1)))


def distances_from_row(rows: ArrayLike, row: jax.Array) -> jax.Array:
    table = jnp.asarray(rows)
    if len(table) * table.size <= _MOST_DIFFERENCES_TABULATED:
        # A batch of scores then shares the work.
        return jnp.sqrt(((table - table[:, None]) ** 2).sum(axis=2))[row]
    return jnp.sqrt(((table - table[row]) ** 2).sum(axis=1))


def weighted_sums(weights: jax.Array, terms: jax.Array) -> tuple[jax.Array, jax.Array]:
    """``weights @ terms`` for ranking, and the size of what was summed.

    Infinite terms count as equally large and outweigh the rest: rows that lose on them get an infinite sum.
    """
    infinite = jnp.isinf(terms)
    finite = jnp.where(infinite, 0, terms)
    leading = dot(weights, jnp.where(infinite, jnp.sign(terms), 0))
    rounding = 8 * jnp.finfo(terms.dtype).eps * jnp.abs(leading).max()
    sums = jnp.where(leading > leading.min() + rounding, jnp.inf, dot(weights, finite))
    return sums, dot(jnp.abs(weights), jnp.abs(finite))


def dot(matrix: jax.Array, vector: jax.Array) -> jax.Array:
    # An accelerator's default precision is too coarse to tell ties.
    return jnp.matmul(matrix, vector, precision="highest")
