"""Plug-in for a function whose minimiser has a formula: undo the formula, and take the least expected cost."""

from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from calibjax._types import Floats
from calibjax.decoders.cells import Opaque
from calibjax.decoders.decoder import BoundDecoder, DoesNotFit
from calibjax.decoders.rules import STATIC, Rule, distances_from_row, dot, finite
from calibjax.errors import require_buildable
from calibjax.exact import algebra
from calibjax.exact.budget import Budget
from calibjax.exact.integers import Integers
from calibjax.exact.matrix import ExactMatrix
from calibjax.solvers import linalg
from calibjax.surrogates.smooth import recovery
from calibjax.surrogates.smooth.links import Link
from calibjax.surrogates.smooth.recovery import Recovery

# Past this many operations, a fit in floats takes the place of the exact one.
_EXACT_FIT_SIZE = 10**5


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class _Undone(Rule):
    """Costs are affine in the expectations ``z``, which solve ``z = x * (feedback @ z + masses)`` in the chart."""

    forms: Any
    shifts: Any
    order: Any
    masses: Any
    feedback: Any
    slopes: Any
    offsets: Any
    kind: str = field(metadata=STATIC)

    def costs(self, u: jax.Array) -> tuple[jax.Array, jax.Array]:
        # A prediction has no gradient, and the solve below cannot be asked for one.
        scores = dot(self.forms, finite(jax.lax.stop_gradient(u))) + self.shifts
        x = {"softmax": jax.nn.softmax, "sigmoid": jax.nn.sigmoid, "exp": jnp.exp, "scores": finite}[self.kind](scores)
        z = finite(x[self.order]) * self.masses
        if self.feedback is not None:
            z = linalg.solve_lower(jnp.eye(z.size, dtype=z.dtype) - x[self.order, None] * self.feedback, z)
        return dot(self.slopes, z) + self.offsets, dot(jnp.abs(self.slopes), jnp.abs(z)) + jnp.abs(self.offsets)

    def sensitivities(self, best: jax.Array) -> jax.Array:
        return distances_from_row(self.slopes, best)


class LinkPlugIn(BoundDecoder):
    """Where the minimiser does not determine the differences between the costs, they are fitted by least squares."""

    principle = "plug-in"

    def check(self) -> None:
        _ = self.link

    @property
    def link(self) -> Link:
        if (link := self.surrogate.form.link) is None:
            raise DoesNotFit(
                f"plug-in needs an output code, or a log score or quadratic whose minimiser has a formula, and "
                f"{self.surrogate.name} was not read as either."
            )
        return link

    @cached_property
    def recovery(self) -> Recovery:
        return recovery.of(self.link, Budget.unlimited())

    @cached_property
    def predictions(self) -> list[int]:
        """Those that it can make. One that is never the only best is left out if its cost is not determined."""
        every = list(range(self.loss.predictions))
        return every if self._determines(every) else list(self.loss.essential_predictions)

    @property
    def cells(self) -> Opaque:
        return Opaque(200 + 4 * self.surrogate.dim * (self.surrogate.dim + self.loss.predictions))

    @property
    def notes(self) -> tuple[str, ...]:
        fitted = "The minimiser does not determine the expected costs, so plug-in fits them by least squares."
        return () if self._determines(self.predictions) else (fitted,)

    def exact_costs(self) -> tuple[list[int], ExactMatrix, ExactMatrix] | None:
        """The predictions, and a row of slopes and an offset for each, if their costs are affine in the chart.

        At the minimiser, differences between them times ``p . recovery.reference`` are those of the expected loss.
        """
        found, (_, feedback) = self.recovery, self._equations
        if feedback is not None:
            return None
        fit, slopes = self._exact_fit(), np.full((len(self.predictions), found.tops.shape[1]), Fraction(0))
        at = int(found.reference.argmax())
        slopes[:, found.order] = fit[:-1].T * found.masses[at, found.order] / found.reference[at]
        return self.predictions, ExactMatrix.from_fractions(slopes), ExactMatrix.from_fractions(fit[-1:].T)

    @property
    def fits_exactly(self) -> bool:
        """Whether the rule has those costs, and not a fit in floats."""
        known = self._scaled[0]
        return bool(known.size * (known.shape[1] + len(self.predictions)) <= _EXACT_FIT_SIZE)

    @cached_property
    def rule(self) -> Rule:
        require_buildable("the plug-in decoder", self.loss.predictions, self.surrogate.dim)
        (known, sizes), link, largest = self._scaled, self.link, self.loss.excess.values[-1] or 1
        if self.fits_exactly:
            fit = (self._exact_fit() * sizes[:, None] / largest).astype(float)
        else:
            fit = np.zeros((known.shape[1], len(self.predictions)))
            costs = self.loss.relative_excess.floats[:, self.predictions]
            fit[self._basis] = np.linalg.lstsq(known[:, self._basis], costs)[0]
        table = np.zeros((self.loss.predictions, len(fit)))
        table[:, -1], table[self.predictions] = np.inf, fit.T
        order = np.array(self.recovery.order, dtype=int)
        return _Undone(link.slopes, link.shifts, order, *self._equations, table[:, :-1], table[:, -1], link.kind)

    @cached_property
    def _scaled(self) -> tuple[Floats, Integers]:
        """What is known, with each top over the largest entry of its mass, so that floats can hold it; and those."""
        found = self.recovery
        sizes = np.append(found.masses[:, found.order].max(axis=0, initial=1), found.reference.max())
        return (found.known / sizes).astype(float), sizes

    @cached_property
    def _equations(self) -> tuple[Floats, Floats | None]:
        """Each mass as a multiple of the reference, plus a combination of the tops up to its own."""
        found, (known, sizes) = self.recovery, self._scaled
        if len(found.rounds) < 2 and not found.feedback:
            return np.ones(len(found.order)), None
        own = np.array([float(found.feedback.get(at, 0)) for at in found.order])
        rests = (found.masses[:, found.order] / sizes[:-1]).astype(float) - own * known[:, :-1]
        table, start = np.zeros((len(own), len(own) + 1)), 0
        for stop in np.cumsum(list(map(len, found.rounds))):
            earlier = [*range(start), -1]
            table[start:stop, earlier] = np.linalg.lstsq(known[:, earlier], rests[:, start:stop])[0].T
            start = stop
        return table[:, -1], table[:, :-1] + np.diag(own)

    @cached_property
    def _basis(self) -> list[int]:
        return algebra.independent_columns(self.recovery.known, Budget.unlimited())

    def _exact_fit(self) -> np.ndarray:
        """A column for each prediction, with its weight on each vector that is known."""
        budget, known = Budget.unlimited(), self.recovery.known
        basis, (costs, unit) = known[:, self._basis], self.loss.excess.columns(self.predictions).whole(budget)
        solved = algebra.solve(*(algebra.whole_product(basis.T, each, budget) for each in (basis, costs)))
        assert solved, "the basis is independent"
        fit = np.full((known.shape[1], len(self.predictions)), Fraction(0))
        fit[self._basis] = solved[0] * Fraction(1, solved[1] * unit)
        return fit

    def _determines(self, predictions: list[int]) -> bool:
        if len(self._basis) == self.loss.labels:
            return True
        costs = self.loss.exact.columns(predictions).whole(budget := Budget.unlimited())[0]
        return bool(algebra.in_span(self.recovery.known, costs - costs[:, :1], budget).all())
