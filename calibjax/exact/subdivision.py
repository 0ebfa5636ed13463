"""The linear pieces of a piecewise-linear loss's least risk, found by outer approximation."""

import random
from collections.abc import Iterator
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from calibjax.exact import integers
from calibjax.exact.budget import Budget
from calibjax.exact.envelope import Envelope
from calibjax.exact.integers import Integers
from calibjax.exact.piecewise import Least, Piecewise, RiskMinimiser

_NUDGE = 1000


class Vertex(NamedTuple):
    """A corner of the least risk, at the distribution proportional to ``counts``."""

    counts: Integers
    least: Least
    serial: int


class Subdivision:
    """The pieces found so far bound the least risk from above. A vertex is confirmed where the two meet."""

    def __init__(self, form: Piecewise, budget: Budget) -> None:
        self.form, self.budget = form, budget
        self.vertices: list[Vertex] = []
        self.scores: list[tuple[Fraction, ...]] = []
        self.pieces: list[list[Fraction]] = []
        self._least = RiskMinimiser(form, budget).unconfined
        self._random = random.Random(0)
        self.pieces.append(self._piece(first := self._least(self._interior()).scores))
        self._envelope = Envelope(self.pieces[0])
        self.scores.append(first)
        self._confirmed: dict[int, int] = {0: -1}

    def walk(self) -> Iterator[Vertex]:
        """Every vertex, those already known first. After the budget refuses a step, a new walk carries on."""
        done = 0
        while done < len(self.vertices) or self._confirm_another():
            yield self.vertices[done]
            done += 1

    def pieces_at(self, vertex: Vertex) -> list[int]:
        envelope = self._envelope
        row = np.searchsorted(envelope.serials, vertex.serial)
        return np.flatnonzero(envelope.tight[row, envelope.labels :]).tolist()

    def vertices_of(self, piece: int) -> list[int]:
        """Where in ``vertices`` those stand at which this piece's scores are optimal."""
        envelope = self._envelope
        serials = envelope.serials[envelope.tight[:, envelope.labels + piece]].tolist()
        return sorted(self._confirmed[serial] for serial in serials if serial in self._confirmed)

    def essential_pieces(self) -> list[int]:
        """Those that are the only least one somewhere. The others touch the least risk only on a face of another."""
        list(self.walk())
        self.budget.charge(1e-7 * len(self.pieces) * (len(self.pieces) + len(self.vertices)))
        corners = [sum(1 << at for at in self.vertices_of(piece)) for piece in range(len(self.pieces))]
        return [at for at, own in enumerate(corners) if not any(own & other == own != other for other in corners)]

    @cached_property
    def edges(self) -> NDArray[np.intp]:
        """Pairs of places in ``vertices``: every edge of a piece, and some diagonals of its faces."""
        list(self.walk())
        tight, found = self._envelope.tight[1:].astype(np.float32), []
        self.budget.charge(len(tight) * (2e-5 + 3e-9 * len(tight) + 1e-10 * tight.size))
        for at, row in enumerate(tight):
            found += [(at, other) for other in np.flatnonzero(tight[:at] @ row >= self._envelope.labels - 1)]
        return np.array(found, dtype=int).reshape(-1, 2)

    def _confirm_another(self) -> bool:
        envelope = self._envelope
        # The oldest vertex is taken first, and a confirmed one is never cut off, so those lead the list.
        while (row := len(self.vertices) + 1) < len(envelope.rays):
            counts, height = envelope.rays[row, :-1], envelope.rays[row, -1]
            least = self._least(counts)
            if least.risk * counts.sum() == height:
                self._confirmed[serial := int(envelope.serials[row])] = len(self.vertices)
                self.vertices.append(Vertex(integers.lowest_terms(counts), least, serial))
                return True
            # A vertex has many minimisers, and most add useless cuts. One from just inside is a real piece.
            interior = self._interior()
            scores = self._least(_NUDGE * interior.sum() * counts + counts.sum() * interior).scores
            if counts @ (piece := self._piece(scores)) >= height:
                piece = self._piece(scores := least.scores)
            envelope.cut(piece, self.budget)
            self.scores.append(scores)
            self.pieces.append(piece)
        return False

    def _interior(self) -> Integers:
        return np.array([1000 + int(1000 * self._random.random()) for _ in self.form.losses], dtype=object)

    def _piece(self, scores: tuple[Fraction, ...]) -> list[Fraction]:
        self.budget.charge(3e-6 * sum(1 + len(form.slopes) for form in (*self.form.epigraph, *self.form.losses)))
        return self.form.loss_vector(scores)
