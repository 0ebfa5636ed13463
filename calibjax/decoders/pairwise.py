"""Coupling: estimate the distribution that best explains the columns, then take the least expected loss."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import Any

import jax
import numpy as np

from calibjax.binary.links import Link
from calibjax.decoders.cells import Cells, Opaque
from calibjax.decoders.decoder import BoundDecoder
from calibjax.decoders.rules import STATIC, Rule, distances_from_row, dot
from calibjax.exact import lp
from calibjax.solvers.nonnegative import least_squares_on_simplex

# The estimate comes from a linear solve, which loses more digits than a sum does.
_SOLVER_ROUNDING = 16


def coupled(positive: jax.Array, negative: jax.Array, probabilities: jax.Array) -> jax.Array:
    """The distribution that best explains the columns' probabilities."""
    return least_squares_on_simplex(((1 - probabilities) * positive - probabilities * negative).T)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class _Coupled(Rule):
    positive: Any
    negative: Any
    loss: Any
    link: Link = field(metadata=STATIC)

    def costs(self, u: jax.Array) -> tuple[jax.Array, jax.Array]:
        risks = dot(self.loss.T, coupled(self.positive, self.negative, self.link.inverse(u)))
        return risks, _SOLVER_ROUNDING * risks

    def sensitivities(self, best: jax.Array) -> jax.Array:
        return distances_from_row(self.loss.T, best)


class Coupling(BoundDecoder):
    principle = "coupling"

    def check(self) -> None:
        self._link()

    @cached_property
    def rule(self) -> Rule:
        code = self._coded.code
        return _Coupled(code.positive.floats, code.negative.floats, self.loss.relative_excess.floats, self._link())

    @cached_property
    def cells(self) -> Cells:
        labels, columns = self.loss.labels, self.surrogate.dim
        return Opaque(6000 + labels**2 * (300 + 2 * columns) + labels * self.loss.predictions, self._allows)

    def _allows(self, probabilities: Sequence[Fraction], prediction: int) -> bool:
        """For columns that some distribution explains exactly: is the prediction best for such a one?"""
        code, labels = self._coded.code, self.loss.labels
        shares, costs = np.array(probabilities, dtype=object), self.loss.excess.fractions()
        residuals = ((1 - shares) * code.positive.fractions() - shares * code.negative.fractions()).T
        rows = np.vstack([residuals, -residuals, (costs[:, [prediction]] - costs).T])
        best = lp.maximise([1] * labels, rows, [0] * len(rows), [Fraction(0)] * labels, [Fraction(1)] * labels)
        return isinstance(best, lp.Optimum) and best.value > 0
