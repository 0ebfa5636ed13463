"""A convex piecewise-linear surrogate, with a decoder whose cells are polyhedra in the scores.

Scores that are optimal at ``p`` are optimal at vertices of the least risk of which ``p`` is a mixture, and regret
is convex in ``p``. So it is enough to ask, at each vertex, which cells hold a minimiser.
"""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from calibjax.calibration.proofs.prover import LeastCostProver, Miss, Proof, Prover
from calibjax.calibration.proofs.question import Question
from calibjax.decoders.cells import Regions
from calibjax.exact import integers, piecewise
from calibjax.exact.integers import Integers
from calibjax.exact.piecewise import Affine, RiskMinimiser

Multipliers = dict[int, Fraction]

_CELLS_TRIED = 6
_VERTICES_TRIED = 60


class CellProver(Prover):
    """Cells are numbered, and each belongs to one prediction."""

    follows_existence = True

    @property
    @abstractmethod
    def owners(self) -> Sequence[int]: ...

    @abstractmethod
    def cell(self, at: int) -> Sequence[Affine]: ...

    @abstractmethod
    def _leads(self, counts: Integers, at: int) -> Sequence[Affine]:
        """Functions that are all below 0 where the cell wins outright at this distribution."""

    @abstractmethod
    def _winners(self, scores: Sequence[Fraction]) -> list[int]: ...

    def run(self) -> None:
        question = self.question
        cells: dict[int, RiskMinimiser] = {}
        empty: dict[int, Multipliers] = {}
        clear: list[dict[int, tuple[Fraction, Multipliers]]] = []
        for counts, overall, _ in question.subdivision.walk():
            regrets, scale = question.regrets(counts)[self.owners], question.unit * counts.sum()
            clear.append({})
            for at in np.argsort(-regrets, kind="stable").tolist():
                if (regret := Fraction(regrets[at], scale)) <= self.level:
                    break
                if at in empty:
                    continue
                if at not in cells:
                    cells[at] = RiskMinimiser(question.form, self.budget, self.cell(at))
                least = cells[at].least(counts)
                if least is None:
                    empty[at] = self.emptiness(at)
                elif least.risk > overall.risk:
                    clear[-1][at] = regret, least.multipliers
                else:
                    self.record(
                        Miss(counts, least.scores, self.owners[at], regret, self._is_tied(counts, least.scores))
                    )
        needed = [{at: proof for at, (regret, proof) in each.items() if regret > self.level} for each in clear]
        reason = f"each cell of the decoder was tested at all {len(clear):,} vertices of the least surrogate risk"
        self.proof = Proof(self.level, self.decoder, "vertices", vertex_evidence(question, needed, empty), reason)

    def miss_at(self, counts: Integers, shared: Integers) -> Miss | None:
        question, form = self.question, self.question.form
        least, regrets = question.least(shared), question.regrets(counts)[self.owners]
        optimal, found = form.no_worse_than(shared, least.risk), self._decoded(counts, least.scores)
        with self.budget.attempt():
            for at in np.argsort(-regrets, kind="stable")[: min(np.count_nonzero(regrets), _CELLS_TRIED)].tolist():
                if found and not found.tied:
                    break
                best = piecewise.largest_slack(optimal, self._leads(counts, at), form.width, self.budget)
                if best.value > 0 or (best.value == 0 and not found):
                    found = self._decoded(counts, best.point[: form.dim])
        return found

    def simpler_points(self, miss: Miss) -> Iterator[Sequence[Integers]]:
        vertices = sorted((vertex.counts for vertex in self.question.subdivision.vertices), key=sum)
        return ([counts] for counts in [miss.counts, *vertices[:_VERTICES_TRIED]])

    def emptiness(self, at: int) -> Multipliers:
        form = self.question.form
        return piecewise.largest_slack(form.epigraph, self.cell(at), form.width, self.budget).duals

    def _is_tied(self, counts: Integers, scores: Sequence[Fraction]) -> bool:
        return bool(self.question.best(counts)[self._winners(scores)].any())

    def _decoded(self, counts: Integers, scores: tuple[Fraction, ...]) -> Miss | None:
        prediction = max(self._winners(scores), key=self.question.regrets(counts).__getitem__)
        regret = self.question.regret(counts, prediction)
        return Miss(counts, scores, prediction, regret, self._is_tied(counts, scores)) if regret else None


class PolyhedralProver(LeastCostProver, CellProver):
    @property
    def owners(self) -> Sequence[int]:
        return list(range(len(self.costs)))

    def fails_nearby(self, miss: Miss) -> bool:
        form, leads = self.question.form, self._leads(miss.counts, miss.prediction)
        return piecewise.largest_slack(form.constraints, leads, form.dim, self.budget).value > 0

    def cell(self, at: int) -> list[Affine]:
        self.budget.charge(5e-6 * sum(1 + len(cost.slopes) for cost in self.costs))
        return [self.costs[at].minus(other) for other in self.costs]

    def _winners(self, scores: Sequence[Fraction]) -> list[int]:
        costs = [cost.at(scores) for cost in self.costs]
        least = min(costs)
        return [t for t, cost in enumerate(costs) if cost == least]


class RegionProver(CellProver):
    def __init__(self, question: Question, extra: float, regions: Regions) -> None:
        super().__init__(question, extra)
        self.regions = regions

    @property
    def decoder(self) -> dict[str, Any]:
        cells = zip(self.regions.predictions, self.regions.rows, strict=True)
        return {"rule": "cells", "cells": [{"prediction": t, "rows": rows} for t, rows in cells]}

    @property
    def owners(self) -> Sequence[int]:
        return list(self.regions.predictions)

    def fails_nearby(self, miss: Miss) -> bool:
        right, constraints = self.question.best(miss.counts), self.question.form.constraints
        return self.regions.can_win_outright(miss.x, right, constraints, self.budget)

    def cell(self, at: int) -> Sequence[Affine]:
        return self.regions.rows[at]

    def _leads(self, counts: Integers, at: int) -> Sequence[Affine]:
        return self.cell(at)

    def _winners(self, scores: Sequence[Fraction]) -> list[int]:
        return self.regions.winners(scores)


def vertex_evidence(question: Question, cells: Sequence[dict[int, Any]], empty: dict[int, Any]) -> dict[str, Any]:
    vertices = [
        {"p": integers.shares(counts), "multipliers": least.multipliers, "cells": by_cell}
        for (counts, least, _), by_cell in zip(question.subdivision.vertices, cells, strict=True)
    ]
    return {"scores": question.subdivision.scores, "vertices": vertices, "empty_cells": empty}
