"""The pieces of a loss that treats all labels alike, from those that touch the sorted distributions."""

import itertools
from collections.abc import Hashable, Sequence
from dataclasses import replace
from fractions import Fraction

from calibjax.exact.budget import Budget
from calibjax.exact.piecewise import Affine, Piecewise
from calibjax.exact.subdivision import Subdivision

Vector = tuple[Fraction, ...]


def is_symmetric(form: Piecewise) -> bool:
    """Whether renumbering the labels and their scores together leaves the expressions as they are."""
    if form.dim != len(form.losses) or form.dim < 2:
        return False
    known: dict[Hashable, int] = {}
    losses, constraints = _canonical(form, range(form.dim), known)
    return all(
        _canonical(form, order, known) == ([losses[y] for y in order], constraints) for order in _generators(form.dim)
    )


def pieces(form: Piecewise, budget: Budget) -> dict[Vector, Vector]:
    """Each essential loss vector of a symmetric form, with scores that have it."""
    # Sorted distributions are the mixtures of those that are uniform on the first labels, so they form a simplex too.
    sums = itertools.accumulate(form.losses, lambda total, loss: total.minus(loss.negated()))
    subdivision = Subdivision(replace(form, losses=list(sums)), budget)
    firsts = [subdivision.scores[at] for at in subdivision.essential_pieces()]
    found = {tuple(form.loss_vector(scores)): scores for scores in firsts}
    waiting = list(found)
    while waiting:
        budget.charge(4e-6 * form.dim)
        piece = waiting.pop()
        for order in _generators(form.dim):
            if (moved := tuple(piece[y] for y in order)) not in found:
                found[moved] = tuple(found[piece][y] for y in order)
                waiting.append(moved)
    return found


def _generators(labels: int) -> list[list[int]]:
    return [[1, 0, *range(2, labels)], [*range(1, labels), 0]]


def _canonical(form: Piecewise, order: Sequence[int], known: dict[Hashable, int]) -> tuple[list[int], set[int]]:
    """Numbers for the losses and the constraints, with the scores renamed. Equal expressions get equal numbers."""
    variables = [known.setdefault(("score", at), len(known)) for at in order]

    def numbered(affine: Affine) -> int:
        slopes: dict[int, Fraction] = {}
        for at, slope in affine.slopes.items():
            slopes[variables[at]] = slopes.get(variables[at], 0) + slope
        return known.setdefault((affine.constant, frozenset(item for item in slopes.items() if item[1])), len(known))

    for arguments in form.maxima:
        variables.append(known.setdefault(frozenset(map(numbered, arguments)), len(known)))
    return list(map(numbered, form.losses)), set(map(numbered, form.constraints))
