"""Rational vectors as whole numbers over one denominator, which is far faster than ``Fraction``."""

import math
from collections.abc import Iterable
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[Any]
"""An object array of Python integers, which cannot overflow."""

_SIMPLE_DENOMINATOR = 10**5


def whole(numbers: Iterable[Fraction | int]) -> tuple[Integers, int]:
    """The numerators over the least common denominator, and that denominator.

    >>> whole([Fraction(1, 2), Fraction(1, 3), 1])
    (array([3, 2, 6], dtype=object), 6)
    """
    pairs = [(int(number.numerator), int(number.denominator)) for number in numbers]
    common = math.lcm(*{denominator for _, denominator in pairs})
    return np.array([numerator * (common // denominator) for numerator, denominator in pairs], dtype=object), common


def lowest_terms(vector: Integers) -> Integers:
    return vector // (math.gcd(*vector) or 1)


def proportional(numbers: Iterable[Fraction]) -> Integers:
    """The smallest whole numbers in the same proportions."""
    return lowest_terms(whole(numbers)[0])


def fractions(numerators: Iterable[int], denominator: int) -> tuple[Fraction, ...]:
    zero = Fraction(0)
    return tuple(Fraction(numerator, denominator) if numerator else zero for numerator in numerators)


def shares(counts: NDArray[Any]) -> tuple[Fraction, ...]:
    """The distribution in these proportions."""
    numerators = counts.tolist()
    return fractions(numerators, sum(numerators))


def nearest_simple(floats: NDArray[np.float64]) -> tuple[Integers, int] | None:
    """A guess at the simple fractions that these floats stand for; None if there seem to be none."""
    denominator = 1
    while denominator <= _SIMPLE_DENOMINATOR and np.abs(scaled := floats * denominator).max(initial=0) < 1e9:
        errors = np.abs(scaled - np.rint(scaled))
        if errors.max(initial=0) < 1e-7:
            return np.rint(scaled).astype(np.int64).astype(object), denominator
        step = Fraction(float(scaled[errors.argmax()])).limit_denominator(_SIMPLE_DENOMINATOR).denominator
        if step == 1:
            break
        denominator *= step
    return None


class SparseRows:
    """A matrix of whole numbers, for products with vectors on either side."""

    def __init__(self, dense: Integers) -> None:
        self.dense = dense
        self.row_of, self.column_of = np.nonzero(dense)
        self.entries = dense[self.row_of, self.column_of]
        self.bits = int(np.abs(self.entries).max(initial=0)).bit_length()

    def times(self, vector: Integers) -> Integers:
        return self._sums(vector, self.column_of, self.row_of, len(self.dense))

    def weighted_by(self, vector: Integers) -> Integers:
        return self._sums(vector, self.row_of, self.column_of, self.dense.shape[1])

    def _sums(self, vector: Integers, read: NDArray[np.intp], write: NDArray[np.intp], size: int) -> Integers:
        used, sums = (vector != 0)[read], np.zeros(size, dtype=object)
        np.add.at(sums, write[used], self.entries[used] * vector[read[used]])
        return sums
