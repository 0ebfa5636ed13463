"""Binary surrogates: a pair of partial losses, and what is known about their minimisers."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import ClassVar

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from calibjax._inputs.arrays import as_floats
from calibjax.binary.links import REAL_LINE, Link
from calibjax.binary.proper import ProperLoss, Tilt
from calibjax.solvers import scalar
from calibjax.solvers.elementwise import Elementwise, extended, weighted
from calibjax.solvers.precision import in_float64

SCAN_KNOTS = 129


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class BinaryLoss:
    """A binary surrogate. Its methods are pure, act entry by entry, and keep the caller's dtype.

    One that is neither built in nor declared strictly proper is minimised numerically.

    Attributes:
        domain: The least and the greatest score that it allows.
        link: The map from the probability of +1 to a score, or None.
        inverse_link: The map back, or None.
        name: What results call it.
    """

    name: str
    partials: tuple[Elementwise, Elementwise]
    domain: tuple[float, float] = REAL_LINE
    link: Link | None = None
    convex: bool = False
    is_margin_based: bool = False
    """Whether the two partial losses are known to mirror each other."""
    assumptions: tuple[str, ...] = ()
    tilt: Tilt | None = None
    derivatives: Callable[[jax.Array, jax.Array, jax.Array], tuple[jax.Array, jax.Array]] | None = None
    """The weighted risk's first two derivatives, where a closed form trains faster than autodiff."""
    quick_risk: Callable[[jax.Array, jax.Array, jax.Array], jax.Array] | None = None
    """The weighted risk in a faster form. It is not for differentiating."""
    proper: ProperLoss | None = None
    """The strictly proper loss that it applies to the inverse link, if it is known to."""
    linear_difference: bool = False
    """Whether it is proper, and ``negative - positive`` is a multiple of the score."""
    is_hinge: ClassVar[bool] = False

    @property
    def has_known_minimisers(self) -> bool:
        """Whether they have a closed form, so that they are exact."""
        return self.is_hinge or self.proper is not None

    def positive(self, score: ArrayLike) -> jax.Array:
        """The loss of a score when the label is +1."""
        return extended(self.partials[0], as_floats(score))

    def negative(self, score: ArrayLike) -> jax.Array:
        """The loss of a score when the label is -1."""
        return extended(self.partials[1], as_floats(score))

    def risk(self, probability: ArrayLike, score: ArrayLike) -> jax.Array:
        """The expected loss when the label is +1 with the given probability."""
        return self.weighted_risk(jnp.asarray(probability), 1 - jnp.asarray(probability), score)

    def weighted_risk(self, positive_weight: jax.Array, negative_weight: jax.Array, score: ArrayLike) -> jax.Array:
        return weighted(positive_weight, self.positive(score)) + weighted(negative_weight, self.negative(score))

    @property
    def inverse_link(self) -> Callable[[ArrayLike], jax.Array] | None:
        """The map from scores to probabilities, or None for a loss with no link."""
        return None if self.link is None else self.link.inverse

    @cached_property
    def threshold(self) -> float:
        """The score between the two labels: that of probability 1/2, or 0 for a loss with no link."""
        if self.link is None:
            return 0.0
        return float(in_float64(jax.jit(self.link), 0.5))

    def minimisers(self, positive_weight: jax.Array, negative_weight: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The least and the greatest score that minimise the weighted risk."""
        lower, upper = (jnp.asarray(end, positive_weight.dtype) for end in self.domain)
        ignored = positive_weight + negative_weight == 0
        first, last = self._minimisers(positive_weight, negative_weight, lower, upper)
        return jnp.where(ignored, lower, first), jnp.where(ignored, upper, last)

    def minimiser(self, positive_weight: jax.Array, negative_weight: jax.Array) -> jax.Array:
        """Of the scores that minimise the weighted risk, the nearest to the threshold."""
        return jnp.clip(self.threshold, *self.minimisers(positive_weight, negative_weight))

    def _minimisers(
        self, a: jax.Array, b: jax.Array, lower: jax.Array, upper: jax.Array
    ) -> tuple[jax.Array, jax.Array]:
        return _scanned_minimisers(self, *jax.lax.stop_gradient((a, b)), lower, upper)  # type: ignore[no-any-return]

    def __deepcopy__(self, memo: dict[int, object]) -> "BinaryLoss":
        """It is immutable, and kernels are compiled for each instance."""
        return self

    def __repr__(self) -> str:
        link = "no link" if self.link is None else f"{self.link.name} link"
        return f"<binary loss {self.name} on [{self.domain[0]:g}, {self.domain[1]:g}], {link}>"


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class ProperComposite(BinaryLoss):
    """A strictly proper loss of the inverse link: every minimiser stands for the true probability.

    Where the domain is wider than the link's, the loss is never lower outside the link's than at its end.
    """

    link: Link = field()
    proper: ProperLoss = field()

    def _minimisers(
        self, a: jax.Array, b: jax.Array, lower: jax.Array, upper: jax.Array
    ) -> tuple[jax.Array, jax.Array]:
        share, limits = a / jnp.where(a + b > 0, a + b, 1), jnp.finfo(a.dtype)
        # A share that only rounds to 0 or 1 must keep a finite score, or its risk would be infinite.
        best = self.link(jnp.where((a > 0) & (b > 0), jnp.clip(share, limits.tiny, 1 - limits.epsneg), share))
        return jnp.where(a == 0, lower, best), jnp.where(b == 0, upper, best)


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Hinge(BinaryLoss):
    """The hinge loss, whose risk is linear between the kinks at -1 and 1."""

    is_hinge = True

    def _minimisers(
        self, a: jax.Array, b: jax.Array, lower: jax.Array, upper: jax.Array
    ) -> tuple[jax.Array, jax.Array]:
        first = jnp.where(a == 0, lower, jnp.where(a > b, 1, -1))
        return first, jnp.where(b == 0, upper, jnp.where(a < b, -1, 1))


@partial(jax.jit, static_argnums=0)
def _scanned_minimisers(
    binary: BinaryLoss, a: jax.Array, b: jax.Array, lower: jax.Array, upper: jax.Array
) -> tuple[jax.Array, jax.Array]:
    return scalar.minimising_interval(partial(binary.weighted_risk, a, b), lower, upper, SCAN_KNOTS)
