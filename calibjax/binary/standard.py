"""The binary surrogates that have names. The first three are the paper's Table 1, scaled as there."""

import copyreg
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp

from calibjax._inputs import specs
from calibjax.binary import links, proper
from calibjax.binary.custom import composite
from calibjax.binary.loss import BinaryLoss, Hinge, ProperComposite
from calibjax.solvers.elementwise import Elementwise, weighted


def _margin_based(margin_loss: Elementwise) -> tuple[Elementwise, Elementwise]:
    return margin_loss, lambda u: margin_loss(-u)


def _logistic_tilt(a: jax.Array, b: jax.Array, c: jax.Array) -> jax.Array:
    return jnp.log(jnp.maximum(a - c, 0)) - jnp.log(jnp.maximum(b + c, 0))


def _logistic_derivatives(a: jax.Array, b: jax.Array, u: jax.Array) -> tuple[jax.Array, jax.Array]:
    odds = jnp.exp(-jnp.abs(u))
    smaller = odds / (1 + odds)
    moved = (a + b) * smaller
    return jnp.where(u > 0, b - moved, moved - a), moved * (1 - smaller)


def _logistic_risk(a: jax.Array, b: jax.Array, u: jax.Array) -> jax.Array:
    # log(1 + odds) serves both labels. XLA takes logarithms one at a time, but sums this series for it in vectors.
    odds = jnp.exp(-jnp.abs(u))
    ratio = odds / (2 + odds)
    square = ratio**2
    series: jax.Array | float = 2 / 31
    # It is 2 artanh(ratio), and the ratio is at most 1/3, so 16 terms leave less than rounding.
    for power in range(29, 0, -2):
        series = series * square + 2 / power
    return (a + b) * ratio * series + weighted(jnp.where(u > 0, b, a), jnp.abs(u))


def _exponential_tilt(a: jax.Array, b: jax.Array, c: jax.Array) -> jax.Array:
    root = jnp.sqrt(c**2 + 4 * a * b)
    return jnp.where(c >= 0, jnp.log(2 * a / (root + c)), jnp.log((root - c) / (2 * b)))


def _squared_tilt(a: jax.Array, b: jax.Array, c: jax.Array) -> jax.Array:
    return (a - b - c / 2) / (a + b)


def _hinge_tilt(a: jax.Array, b: jax.Array, c: jax.Array) -> jax.Array:
    return jnp.select([c > a, c > a - b, c >= -b], [-jnp.inf, -1.0, 1.0], jnp.inf)


logistic = ProperComposite(
    name="logistic",
    partials=_margin_based(lambda v: jax.nn.softplus(-v)),
    is_margin_based=True,
    link=links.logit,
    proper=proper.log,
    convex=True,
    tilt=_logistic_tilt,
    derivatives=_logistic_derivatives,
    quick_risk=_logistic_risk,
    linear_difference=True,
)
exponential = ProperComposite(
    name="exponential",
    partials=_margin_based(lambda v: jnp.exp(-v)),
    is_margin_based=True,
    link=links.half_logit,
    proper=proper.boosting,
    convex=True,
    tilt=_exponential_tilt,
)
squared = ProperComposite(
    name="squared",
    partials=_margin_based(lambda v: (1 - v) ** 2),
    is_margin_based=True,
    domain=links.linear.domain,
    link=links.linear,
    proper=proper.brier,
    convex=True,
    tilt=_squared_tilt,
    linear_difference=True,
)
hinge = Hinge(
    name="hinge",
    partials=_margin_based(lambda v: jax.nn.relu(1 - v)),
    is_margin_based=True,
    convex=True,
    tilt=_hinge_tilt,
)
squared_hinge = ProperComposite(
    name="squared-hinge",
    partials=_margin_based(lambda v: jax.nn.relu(1 - v) ** 2),
    is_margin_based=True,
    link=links.linear,
    proper=proper.brier,
    convex=True,
)
poisson = ProperComposite(
    name="poisson",
    partials=(lambda u: jnp.expm1(u) - u, jnp.exp),
    domain=links.log.domain,
    link=links.log,
    proper=proper.poisson,
    convex=True,
)
# Both are convex, because the normal and the Gumbel distribution are log-concave.
probit = replace(composite(proper.log, links.probit), name="probit", convex=True)
cloglog = replace(composite(proper.log, links.cloglog), name="cloglog", convex=True)


def _entry(loss: BinaryLoss, summary: str) -> specs.Entry[BinaryLoss]:
    return specs.Entry(loss.name, summary, lambda: loss)


NAMED = (
    _entry(logistic, "ln(1 + exp(-v)) of the margin v; strictly proper"),
    _entry(exponential, "exp(-v); strictly proper"),
    _entry(squared, "(1 - v)^2 on [-1, 1]; strictly proper"),
    _entry(hinge, "max(0, 1 - v); has no link"),
    _entry(squared_hinge, "max(0, 1 - v)^2; proper with a clipped linear link"),
    _entry(poisson, "exp(u) - 1 - u for +1 and exp(u) for -1, on u <= 0; strictly proper, not margin-based"),
    _entry(probit, "the log loss with the probit link; strictly proper"),
    _entry(cloglog, "the log loss with the complementary log-log link; strictly proper, not margin-based"),
)


def _pickled(loss: BinaryLoss) -> Any:
    """A named loss is stored as its name, since its functions cannot be."""
    if any(entry.build() is loss for entry in NAMED):
        return from_name, (loss.name,)
    return object.__reduce_ex__(loss, 2)


copyreg.pickle(ProperComposite, _pickled)
copyreg.pickle(Hinge, _pickled)


def from_name(name: str) -> BinaryLoss:
    """The binary loss that ``--binary`` calls by this name.

    Args:
        name: That of a constant in :mod:`calibjax.binary`, with a hyphen for the underscore.

    Returns:
        That constant.

    Examples:
        >>> import calibjax as cj
        >>> cj.binary.from_name("squared-hinge") is cj.binary.squared_hinge
        True
    """
    entry = specs.find(NAMED, name)
    if entry is None:
        raise specs.unknown("binary loss", name, (entry.usage for entry in NAMED))
    return entry.build(*entry.arguments(name))
