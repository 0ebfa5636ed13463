"""Features for linear models.

A degree, width, or number of bins, landmarks or random features may be a *schedule* in the size ``m`` of the sample: a
number, text such as ``"2*m^0.25"``, or a function of ``m``.
"""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from calibjax._inputs import specs
from calibjax._inputs.specs import Entry, seed_number, whole_number
from calibjax._types import Floats
from calibjax.errors import InputError
from calibjax.learning.schedules import Schedule, value, whole_value
from calibjax.solvers.precision import in_float64

__all__ = ["Features", "fourier", "from_name", "histogram", "nystrom", "one_hot", "polynomial", "raw"]


MAX_FEATURES = 4096
_LEAST_EIGENVALUE = 1e-10
_ROWS_JOINED = 32


class Box(NamedTuple):
    """Where the inputs lie, axis by axis."""

    low: Floats
    high: Floats

    @staticmethod
    def around(x: Floats) -> "Box":
        # NumPy pays for each row that it reduces, so short rows are first joined into long ones.
        whole = len(x) - len(x) % _ROWS_JOINED
        joined = x[:whole].reshape(-1, _ROWS_JOINED * x.shape[1])
        low, high = joined.min(axis=0, initial=np.inf), joined.max(axis=0, initial=-np.inf)
        low, high = (np.vstack([each.reshape(_ROWS_JOINED, -1), x[whole:]]) for each in (low, high))
        return Box(low.min(axis=0), high.max(axis=0))


@dataclass(frozen=True)
class FeatureMap:
    """Features with every setting fixed. With ``indicator``, ``function`` gives the position of the only 1."""

    name: str
    count: int
    function: Callable[[Floats], NDArray[Any]] = field(repr=False)
    indicator: bool = False
    is_own: bool = False

    def __call__(self, x: Floats) -> Floats:
        return np.eye(self.count)[self.function(x)] if self.indicator else self.function(x)


@dataclass(frozen=True)
class Features:
    """A family of feature maps, with one for each size of sample and box of inputs.

    Attributes:
        name: The family's name.
    """

    name: str
    at: Callable[[float, Box], FeatureMap] = field(repr=False)


def raw() -> Features:
    """The inputs as they are.

    Returns:
        The features ``raw``.

    Examples:
        >>> import calibjax as cj
        >>> cj.features.raw()
        Features(name='raw')
    """
    # Not a lambda, so that a model can be pickled.
    return Features("raw", lambda size, box: FeatureMap("raw", _allowed("raw", len(box.low)), np.asarray))


def one_hot(cells: int | None = None) -> Features:
    """An indicator for each value of one whole-numbered input.

    Args:
        cells: How many values there are, from 0. By default they run up to the largest.

    Returns:
        The features ``one-hot``.

    Examples:
        >>> import calibjax as cj
        >>> cj.features.one_hot(8)
        Features(name='one-hot')
    """
    given = cells if cells is None else whole_number(cells, "the number of cells")

    def at(size: float, box: Box) -> FeatureMap:
        count = _allowed("one-hot", given or max(int(box.high[0]) + 1, 1))

        return FeatureMap(f"one-hot:{count}", count, lambda x: positions(x, count), indicator=True)

    return Features("one-hot", at)


def polynomial(degree: Schedule) -> Features:
    """Every monomial of the inputs, from degree 1 up.

    Args:
        degree: The largest degree, or a schedule for it.

    Returns:
        The features ``polynomial:DEGREE``.

    Examples:
        >>> import calibjax as cj
        >>> cj.features.polynomial(3)
        Features(name='polynomial')
    """

    def at(size: float, box: Box) -> FeatureMap:
        top, axes = whole_value(degree, size, "the degree"), range(len(box.low))
        count = _allowed("polynomial", math.comb(len(axes) + min(top, MAX_FEATURES + 1), len(axes)) - 1)
        terms = [list(term) for n in range(1, top + 1) for term in itertools.combinations_with_replacement(axes, n)]
        return FeatureMap(f"polynomial:{top}", count, lambda x: np.column_stack([x[:, t].prod(axis=1) for t in terms]))

    return Features("polynomial", at)


def histogram(bins: Schedule = "m^0.25") -> Features:
    """An indicator for each cell of a grid over the inputs' box. Outer bins have no end.

    Args:
        bins: The number of bins on each axis, or a schedule for it.

    Returns:
        The features ``histogram:BINS``.

    Examples:
        >>> import calibjax as cj
        >>> cj.features.histogram("2*m^0.25")
        Features(name='histogram')
    """

    def at(size: float, box: Box) -> FeatureMap:
        steps, axes = whole_value(bins, size, "the number of bins"), len(box.low)
        count, spans = _allowed("histogram", steps**axes), np.where(box.high > box.low, box.high - box.low, 1)

        def position(x: Floats) -> NDArray[np.intp]:
            return np.clip((x - box.low) / spans * steps, 0, steps - 1).astype(np.intp) @ steps ** np.arange(axes)

        return FeatureMap(f"histogram:{steps}", count, position, indicator=True)

    return Features("histogram", at)


def nystrom(landmarks: Schedule = 7, width: Schedule = 0.5) -> Features:
    r"""A Gaussian kernel, projected on a grid of landmarks over the inputs' box.

    .. math:: k(x, z) = \exp(-\|x - z\|^2 / (2 w^2))

    Args:
        landmarks: The number of landmarks on each axis, or a schedule for it.
        width: :math:`w`, or a schedule for it.

    Returns:
        The features ``nystrom:N:WIDTH``.

    Examples:
        >>> import calibjax as cj
        >>> cj.features.nystrom(7, width=0.5)
        Features(name='nystrom')
    """

    def at(size: float, box: Box) -> FeatureMap:
        steps, scale = whole_value(landmarks, size, "the number of landmarks"), value(width, size, "the width")
        _allowed("Nystrom", steps ** len(box.low))
        axes = np.linspace(box.low, box.high, steps).T if steps > 1 else np.mean(box, axis=0)[:, None]
        centres = np.array(list(itertools.product(*axes)))

        def kernel(x: Floats) -> Floats:
            # On a grid the kernel is a product over the axes, which takes far fewer exponentials.
            found = np.ones((1, len(x)))
            for values, knots in zip(x.T, axes, strict=True):
                factors = np.exp(-((knots[:, None] - values) ** 2) / (2 * scale**2))
                found = (found[:, None] * factors).reshape(len(found) * len(knots), len(x))
            return found.T

        eigenvalues, vectors = np.linalg.eigh(kernel(centres))
        kept = eigenvalues > _LEAST_EIGENVALUE * eigenvalues[-1]
        whitening = vectors[:, kept] / np.sqrt(eigenvalues[kept]) @ vectors[:, kept].T
        return FeatureMap(f"nystrom:{steps}:{scale:g}", len(centres), lambda x: kernel(x) @ whitening)

    return Features("nystrom", at)


def fourier(count: Schedule = 128, width: Schedule = 0.5, *, seed: int = 0) -> Features:
    """Random Fourier features for the same kernel as :func:`nystrom`.

    Args:
        count: The number of features, or a schedule for it.
        width: The kernel's width, or a schedule for it.
        seed: Names a sequence, which a larger count extends.

    Returns:
        The features ``fourier:N:WIDTH``.

    Examples:
        >>> import calibjax as cj
        >>> cj.features.fourier("4*m^0.5", seed=1)
        Features(name='fourier')
    """
    seed = seed_number(seed)

    def at(size: float, box: Box) -> FeatureMap:
        waves, scale = whole_value(count, size, "the number of features"), value(width, size, "the width")
        frequencies = np.random.RandomState([seed, 0]).normal(size=(_allowed("Fourier", waves), len(box.low))) / scale
        phases = np.random.RandomState([seed, 1]).uniform(0, 2 * np.pi, waves)
        name = f"fourier:{waves}:{scale:g} (seed {seed})"
        return FeatureMap(name, waves, lambda x: np.sqrt(2 / waves) * np.cos(x @ frequencies.T + phases))

    return Features("fourier", at)


NAMED: tuple[Entry[Features], ...] = (
    Entry("raw", "the inputs as they are", raw),
    Entry("one-hot", "an indicator for each cell", one_hot),
    Entry("polynomial:DEGREE", "every monomial up to the degree", polynomial),
    Entry("histogram:BINS", "an indicator for each cell of a grid; BINS an axis, such as 8 or m^0.25", histogram),
    Entry("nystrom:N:WIDTH", "a Gaussian kernel, on a grid of N landmarks an axis", nystrom),
    Entry("fourier:N:WIDTH", "a Gaussian kernel, by N random Fourier features", fourier),
)


def from_name(spec: str) -> Features:
    """The features that ``--features`` calls by this name.

    Args:
        spec: A name such as ``"nystrom:7:0.5"``. All but ``polynomial`` may leave out their parameters.

    Returns:
        The features.

    Examples:
        >>> import calibjax as cj
        >>> cj.features.from_name("histogram:8")
        Features(name='histogram')
    """
    entry = specs.find(NAMED, spec)
    if entry is None:
        raise specs.unknown("kind of features", spec, (entry.usage for entry in NAMED))
    return entry.build(*(() if spec == entry.name != "polynomial" else entry.arguments(spec)))


FeatureChoice = Features | str | Callable[[Floats], Any]


def chosen(features: FeatureChoice) -> Features:
    if isinstance(features, Features | str):
        return from_name(features) if isinstance(features, str) else features
    if not callable(features) or getattr(features, "__module__", "") == __name__:
        raise InputError(
            f"features must be a name, a function, or come from cj.features, as in cj.features.raw(), not {features!r}."
        )
    name = getattr(features, "__name__", type(features).__name__)

    def mapped(x: Floats) -> Floats:
        try:
            found = np.asarray(in_float64(lambda: np.asarray(features(x))), dtype=float)
        except Exception as error:  # The user's code may raise anything.
            raise InputError(f"the features {name} failed on a batch of rows ({error!r}).") from error
        if found.ndim not in (1, 2) or len(found) != len(x) or not np.isfinite(found).all():
            raise InputError(f"the features {name} must give a row of finite numbers for each row of a batch.")
        return found.reshape(len(x), -1)

    def at(size: float, box: Box) -> FeatureMap:
        # More rows than inputs, so that a function of one row is not mistaken for one of a batch.
        together, alone = mapped(np.array([box.low] + [box.high] * (len(box.low) + 1))), mapped(box.low[None])
        if not np.allclose(together[:1], alone, rtol=1e-4, atol=1e-6):
            raise InputError(f"the features {name} of one row depend on the other rows. Fix any scaling beforehand.")
        return FeatureMap(name, _allowed(name, alone.shape[1]), mapped, is_own=True)

    return Features(name, at)


def positions(x: Floats, count: int) -> NDArray[np.intp]:
    if x.shape[1] != 1 or (x != np.rint(x)).any() or (x < 0).any() or (x >= count).any():
        raise InputError(f"one-hot features and cells need one input, a whole number from 0 to {count - 1}.")
    return x[:, 0].astype(np.intp)


def _allowed(kind: str, count: int) -> int:
    if count > MAX_FEATURES:
        raise InputError(f"these {kind} features would number more than the limit of {MAX_FEATURES:,}. Use fewer.")
    return count
