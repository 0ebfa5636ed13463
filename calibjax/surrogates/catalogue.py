"""Published surrogates, as plain functions of one label and one vector of scores. Copy one to start your own.

Each names its source. docs/atlas.md says how far each source was checked.
"""

import jax
import jax.numpy as jnp
from jax import Array
from jax.nn import log_softmax, one_hot, relu, softplus
from jax.typing import ArrayLike

from calibjax.binary import BinaryLoss

__all__ = [
    "adversarial",
    "all_threshold",
    "binary_encoded",
    "crammer_singer",
    "focal",
    "label_smoothing",
    "lee_lin_wahba",
    "lovasz_hinge",
    "mozannar_sontag",
    "quadratic",
    "simplex_cone",
    "simplex_halfspace",
    "simplex_squared",
    "softmax",
    "sparsemax",
    "structured_hinge",
    "top_k_hinge",
    "top_k_hinges",
    "verma_nalisnick",
    "weston_watkins",
]


def _others(y: Array, values: Array, own: float = 0) -> Array:
    return jnp.where(jnp.arange(values.size) == y, own, values)


def _signs(y: Array, bits: int) -> Array:
    """The binary digits of the label as -1 and 1, the most significant first."""
    return 2 * (y >> jnp.arange(bits)[::-1] & 1) - 1


def softmax(y: Array, u: Array) -> Array:
    """Multinomial logistic loss (Zhang 2004)."""
    return -log_softmax(u)[y]


def crammer_singer(y: Array, u: Array) -> Array:
    """Crammer and Singer 2001."""
    return _others(y, 1 + u - u[y]).max()


def weston_watkins(y: Array, u: Array) -> Array:
    """Weston and Watkins 1999."""
    return _others(y, relu(1 + u - u[y])).sum()


def lee_lin_wahba(y: Array, u: Array) -> Array:
    """Lee, Lin and Wahba 2004, for scores that sum to 0."""
    return _others(y, relu(1 + u)).sum()


def adversarial(y: Array, u: Array) -> Array:
    """Fathony, Liu, Asif and Ziebart 2016. The best set of each size holds the largest scores."""
    sizes = jnp.arange(1, u.size + 1)
    return ((jnp.sort(u)[::-1].cumsum() + sizes - 1) / sizes).max() - u[y]


def simplex_cone(y: Array, u: Array) -> Array:
    """SC-SVM of Mroueh, Poggio, Rosasco and Slotine 2012.

    In all three simplex codings, a score is the inner product with a vertex of a regular simplex. So the scores sum
    to 0, and no irrational coordinate is needed.
    """
    return _others(y, relu(1 / max(u.size - 1, 1) + u)).sum()


def simplex_halfspace(y: Array, u: Array) -> Array:
    """SH-SVM of Mroueh, Poggio, Rosasco and Slotine 2012."""
    return relu(1 - u[y])


def simplex_squared(y: Array, u: Array) -> Array:
    """S-LS of Mroueh, Poggio, Rosasco and Slotine 2012: the squared distance to the label's vertex."""
    return 1 - 2 * u[y] + (u.size - 1) / u.size * (u**2).sum()


def sparsemax(y: Array, u: Array) -> Array:
    """Martins and Astudillo 2016. The scores above the threshold are the projection onto the simplex."""
    threshold = ((jnp.sort(u)[::-1].cumsum() - 1) / jnp.arange(1, u.size + 1)).max()
    return threshold - u[y] + (1 + (relu(u - threshold) ** 2).sum()) / 2


def focal(y: Array, u: Array, *, gamma: float) -> Array:
    """Lin, Goyal, Girshick, He and Dollar 2017. The other labels' share is found in logarithms, to keep its digits."""
    logs = log_softmax(u)
    return -jnp.exp(gamma * jax.nn.logsumexp(_others(y, logs, -jnp.inf))) * logs[y]


def label_smoothing(y: Array, u: Array, *, epsilon: float) -> Array:
    """Szegedy, Vanhoucke, Ioffe, Shlens and Wojna 2016."""
    return -((1 - epsilon) * one_hot(y, u.size) + epsilon / u.size) @ log_softmax(u)


def structured_hinge(y: Array, u: Array, *, costs: ArrayLike) -> Array:
    """Margin rescaling (Tsochantaridis, Joachims, Hofmann and Altun 2005)."""
    return (jnp.array(costs)[y] + u - u[y]).max()


def quadratic(y: Array, u: Array, *, costs: ArrayLike) -> Array:
    """Osokin, Bach and Lacoste-Julien 2017."""
    return ((u + jnp.array(costs)[y]) ** 2).mean() / 2


def binary_encoded(y: Array, u: Array) -> Array:
    """The abstain surrogate of Ramaswamy, Tewari and Agarwal 2018, with a score for each bit of the label."""
    return relu(1 - _signs(y, u.size) * u).max()


def all_threshold(y: Array, u: Array, *, binary: BinaryLoss) -> Array:
    """Pedregosa, Bach and Gramfort 2017, for decreasing scores: score j says whether the label is above j."""
    return jnp.where(jnp.arange(u.size) < y, binary.positive(u), binary.negative(u)).sum()


def top_k_hinge(y: Array, u: Array, *, k: int) -> Array:
    """The hinge of the mean of the k worst margins (Lapin, Hein and Schiele 2016, version alpha)."""
    return relu(jax.lax.top_k(_others(y, 1 + u - u[y], -jnp.inf), k)[0].mean())


def top_k_hinges(y: Array, u: Array, *, k: int) -> Array:
    """The mean of the hinges of the k worst margins (Lapin, Hein and Schiele 2016, version beta)."""
    return jax.lax.top_k(_others(y, relu(1 + u - u[y])), k)[0].mean()


def lovasz_hinge(y: Array, u: Array, *, increments: ArrayLike) -> Array:
    """Yu and Blaschko 2020. ``increments[y, order, tag]`` is what the tag adds to the cost, if tags go wrong in turn.

    For a submodular cost, the order of the hinges is the one with the largest sum.
    """
    return (jnp.array(increments)[y] @ relu(1 - _signs(y, u.size) * u)).max()


def mozannar_sontag(y: Array, u: Array) -> Array:
    """Mozannar and Sontag 2020. The label is twice the class, plus 1 if the expert is right; the last score defers."""
    return -log_softmax(u)[y // 2] - y % 2 * log_softmax(u)[-1]


def verma_nalisnick(y: Array, u: Array) -> Array:
    """Verma and Nalisnick 2022, with the logistic loss. Labels and scores are as for ``mozannar_sontag``."""
    is_right = one_hot(y // 2, u.size).at[-1].set(y % 2)
    return softplus((1 - 2 * is_right) * u).sum()
