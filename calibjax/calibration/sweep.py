"""Going through distributions in batches, keeping only a witness, a doubt and the few smallest gaps.

A positive lower bound clears a point. A small gap condemns none: each other point is a *suspect*, for which
the engine looks through the whole set of minimisers.
"""

import numpy as np
from numpy.typing import NDArray

from calibjax import simplex
from calibjax._types import Floats
from calibjax.calibration import witness as witnesses
from calibjax.calibration.boundaries import Counts, WeakSpots
from calibjax.calibration.engines.engine import CodeEngine, Engine, Unsettled, least_positive
from calibjax.calibration.points import Batch, relative_regrets
from calibjax.calibration.report import Doubt, Margin
from calibjax.calibration.witness import Witness
from calibjax.exact import integers
from calibjax.exact.budget import Budget

_SHARE_OF_LARGEST = 1e-12
_SHARE_OF_RISK = 1e-5
_KEPT = 16
_MOST_KEPT_WITH_NO_BOUND = 256
_SUSPECT_WORK = 4e-3
_MOST_TIES = 48
_WORK_AFTER_A_TIE = 5
_TIES_A_BATCH = 16
_DOUBTS_A_BATCH = 32
_MOST_DROPS = 48
_SMALL_SUPPORT = 3
_FINE_TOTAL = 720720 * 100
_SIMPLE_TOTALS = (2, 3, 4, 5, 6, 8, 10, 12, 20, 50, 100, 1000, 10_000, 100_000)


class Sweep:
    def __init__(self, engine: Engine, budget: Budget) -> None:
        self.engine, self.budget, self.loss = engine, budget, engine.decode.loss
        self.points = 0
        self.witness: Witness | None = None
        self.doubt: Doubt | None = None
        self._left_at_a_tie = budget.left
        self.weak_spots = WeakSpots(self.loss)
        self._tried_after_a_tie = self._doubts = 0
        self._closest: Counts = np.zeros((0, self.loss.labels), dtype=np.int64)
        self._closeness = np.zeros(0)

    @property
    def is_decided(self) -> bool:
        """A witness that relies on a tie ends the sweep only after a look for a better one."""
        if self.witness is None:
            return False
        looked_enough = (
            self._tried_after_a_tie >= _MOST_TIES or self.budget.left < self._left_at_a_tie - _WORK_AFTER_A_TIE
        )
        return not self.witness.relies_on_tie or looked_enough

    @property
    def assumption(self) -> str:
        also = f", or {_SHARE_OF_RISK:.0e} times the prediction's own risk," * (not self.engine.decides_exactly)
        ignored = f"Target regrets up to {_SHARE_OF_LARGEST:.0e} times the largest{also} count as none."
        return ignored + self.engine.blind_spot

    @property
    def ignores_a_cost(self) -> bool:
        """Whether some cost is above its row's least by so little that the sweep counts it as no regret."""
        return any(0 < float(share) <= _SHARE_OF_LARGEST for share in self.loss.relative_excess.values)

    def visit(self, counts: Counts) -> None:
        self.points += len(counts)
        self.budget.spend(self.engine.work_per_point * len(counts))
        regrets = self._regrets(counts)
        matters = regrets.any(axis=1)
        counts, regrets = counts[matters], regrets[matters]
        if not len(counts):
            return
        suspects, closeness, relative = self.engine.screen(Batch.of_counts(counts).p, regrets)
        self._keep_closest(counts, closeness)
        if relative is not None:
            self.weak_spots.consider(counts, relative, least_positive(regrets))

        limit, doubt_limit = self._tried_after_a_tie + _TIES_A_BATCH, self._doubts + _DOUBTS_A_BATCH
        for at in suspects[_most_telling_first(counts[suspects], regrets[suspects])]:
            if self.is_decided or self._doubts >= doubt_limit or self._tried_after_a_tie >= limit:
                break
            if self.budget.left < -_SUSPECT_WORK * 256:
                self._record_doubt(counts[at], "the gap may be 0, and the budget ran out before that was settled")
                break
            self._tried_after_a_tie += self.witness is not None
            self._examine(counts[at], regrets[at])

    def simplify_witness(self) -> None:
        """Drop labels from the witness, then round it, for as long as that keeps it as strong."""
        if self.witness is None:
            return
        blocks, tries = 2, 0
        while tries < _MOST_DROPS and blocks <= len(support := np.flatnonzero(self.witness.p)) > _SMALL_SUPPORT:
            for block in np.array_split(support, blocks):
                tries += 1
                fewer = np.where(np.isin(np.arange(self.loss.labels), block), 0, self.witness.p)
                if self._replace_witness(simplex.to_counts(fewer, _FINE_TOTAL)):
                    blocks = max(blocks - 1, 2)
                    break
            else:
                blocks = len(support) if blocks < len(support) < 2 * blocks else 2 * blocks
        for total in _SIMPLE_TOTALS:
            scaled = self.witness.p * total
            if np.allclose(scaled, np.rint(scaled), rtol=0, atol=1e-9):
                return
            if self._replace_witness(simplex.to_counts(self.witness.p, total)):
                return

    def _replace_witness(self, counts: Counts) -> bool:
        regrets = self._regrets(counts[None])[0]
        try:
            other = self._witness_at(counts, regrets) if regrets.any() else None
        except Unsettled:
            return False
        if other is None or self.witness is None or _strength(other)[:2] < _strength(self.witness)[:2]:
            return False
        self.witness = other
        return True

    def margin(self) -> Margin | None:
        """Bounds on the smallest gap seen, from refining the points with the smallest first bounds."""
        if not len(self._closest):
            return None
        counts = self._closest[: self._to_refine(self._closeness)]
        regrets, p = self._regrets(counts), Batch.of_counts(counts).p
        lower, upper = self.engine.bracket(p, regrets > 0, Budget(min(max(self.budget.left, 0.1), 2)))
        at = int(upper.argmin())
        least = float(min([lower.min(), *self._closeness[len(counts) :]])) if self.engine.bounds_below else 0.0
        regret = float(least_positive(regrets)[at]) * float(self.loss.excess.values[-1])
        return Margin(least, float(upper[at]), p[at], regret)

    def _regrets(self, counts: Counts) -> Floats:
        batch = Batch.of_counts(counts)
        regrets = relative_regrets(self.loss, batch)
        matters = regrets > _SHARE_OF_LARGEST
        if not self.engine.decides_exactly:
            # Against its own risk, so that one forbidding cost elsewhere cannot hide an ordinary regret.
            matters &= regrets > _SHARE_OF_RISK * (batch.p @ self.loss.relative_excess.floats)
        return np.where(matters, regrets, 0)

    @staticmethod
    def _to_refine(closeness: Floats) -> int:
        """A first bound of 0 says nothing of the gap, so such points must not crowd out the truly close ones."""
        return _KEPT + min(int(np.count_nonzero(closeness <= 0)), _MOST_KEPT_WITH_NO_BOUND)

    def _keep_closest(self, counts: Counts, closeness: Floats) -> None:
        # One more than is refined is kept, since its bound holds for all those that are dropped.
        closeness = np.concatenate([self._closeness, closeness])
        kept = np.argsort(closeness, kind="stable")[: self._to_refine(closeness) + 1]
        self._closest, self._closeness = np.concatenate([self._closest, counts])[kept], closeness[kept]

    def _examine(self, counts: Counts, regrets: Floats) -> None:
        try:
            found = self._witness_at(counts, regrets)
        except Unsettled as reason:
            self._record_doubt(counts, str(reason))
            return
        if found is None and isinstance(self.engine, CodeEngine) and not self.engine.psi.is_understood:
            # The engine saw only the minimisers about one minimum, and this loss may have another.
            lower, upper = self.engine.bracket(Batch.of_counts(counts[None]).p, regrets[None] > 0, self.budget)
            self.budget.spend(_SUSPECT_WORK + 16 * self.engine.work_per_point)  # a whole chunk
            if not lower[0] > 0:
                bounds = f"the gap lies between 0 and {upper[0]:.2g}"
                self._record_doubt(counts, f"{bounds}, and the binary loss is not known to have only one minimum")
        if found and (self.witness is None or _strength(found) > _strength(self.witness)):
            self._left_at_a_tie = self._left_at_a_tie if self.witness else self.budget.left
            self.witness = found

    def _witness_at(self, counts: Counts, regrets: Floats) -> Witness | None:
        self.budget.spend(_SUSPECT_WORK + 1e-6 * self.loss.labels * self.engine.psi.dim)
        p = integers.shares(counts)
        failure = self.engine.failure(p, regrets, self.budget)
        return failure and witnesses.confirmed(self.engine, p, failure)

    def _record_doubt(self, counts: Counts, reason: str) -> None:
        self._doubts += 1
        self.doubt = self.doubt or Doubt(counts / counts.sum(), reason)


def _strength(witness: Witness) -> tuple[bool, bool, float]:
    return not witness.relies_on_tie, witness.fails_nearby, witness.target_regret


def _most_telling_first(counts: Counts, regrets: Floats) -> NDArray[np.intp]:
    """The simplest fractions first, taking turns with points of full support, where ties are rarest."""
    denominators = counts.sum(axis=1) // np.gcd.reduce(counts, axis=1)
    variety = (np.diff(np.sort(counts, axis=1), prepend=0) > 0).sum(axis=1)
    simplest = np.lexsort((-regrets.max(axis=1, initial=0), denominators))
    most_varied = np.lexsort((denominators, -variety))
    order = np.concatenate([simplest[:4], np.column_stack([most_varied, simplest]).ravel()])
    return order[np.sort(np.unique(order, return_index=True)[1])]
