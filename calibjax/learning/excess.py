"""Excess risks of scores, from the true ``P(y|x)`` at the nodes of a distribution."""

from collections.abc import Sequence
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from calibjax._types import Floats
from calibjax.decoders import BoundDecoder
from calibjax.decoders.fitting import PlugIn
from calibjax.errors import MAX_ENTRIES, InputError, require_buildable
from calibjax.learning import kernels
from calibjax.learning.distributions.distribution import Distribution, Nodes
from calibjax.losses import FactoredLoss, Loss
from calibjax.noise import Noise
from calibjax.solvers.precision import chunk_size, in_blocks, in_chunks
from calibjax.surrogates import Surrogate
from calibjax.surrogates.coded import own_factors

_TIE_MEASURES = ("best", "worst", "first", "tied")
_DEFAULT_NODES = 2**15
_MOST_ENTRIES_TABULATED = 2**18
_SHAKES = 4
_BLOCK = 1024


def default_nodes(loss: Loss) -> int:
    width = (
        loss.factors if isinstance(loss, FactoredLoss) and not _is_small(loss) else max(loss.labels, loss.predictions)
    )
    return min(_DEFAULT_NODES, 2 ** int(np.log2(max(MAX_ENTRIES / 2 / width, 1024))))


class Judge:
    """Measures one surrogate and decoder on one distribution.

    ``excess`` is the target regret averaged over tied predictions; ``best`` and ``worst`` take the extremes, and
    ``first`` the decoder's own choice. ``tied`` is the mass at which tied predictions differ in cost. On held-out
    rows nothing is subtracted, and ``risk`` takes the place of ``excess``.
    """

    def __init__(self, decode: BoundDecoder, source: Distribution, nodes: Nodes, noise: Noise | None = None) -> None:
        self.nodes, self._decode, self.psi, loss = nodes, decode, decode.surrogate, decode.loss
        marginals = source.tag_probabilities(nodes.x)
        code = coded.code if (coded := self.psi.form.columns) else None
        own = own_factors(self.psi, loss)
        self.shares: tuple[Floats, ...]
        self._factored: FactoredLoss | None
        if own and own.loss.factors_are_tags and marginals is not None and not (_is_small(loss) or noise):
            if not isinstance(decode, PlugIn):
                raise InputError(f"{loss.name} is too large for a table of labels, so it needs the plug-in decoder.")
            self.shares = marginals / float(own.divisor), 1 - marginals / float(own.divisor)
            self._truth, self._scale = marginals, float(own.loss.tags)
            self._factored = own.loss
        else:
            require_buildable("the regret of each prediction at each node", len(nodes.x), loss.predictions)
            posterior = source.posterior(nodes.x) if nodes.seen is None else nodes.seen
            risks = posterior @ (loss.excess.floats if nodes.seen is None else loss.matrix)
            self._truth = risks - risks.min(axis=1, keepdims=True) if nodes.seen is None else risks
            self._factored, self._scale = None, float(loss.excess.values[-1])
            seen = posterior @ noise.matrix.floats if noise else posterior
            self.shares = (seen @ code.positive.floats, seen @ code.negative.floats) if code else (seen,)

        # Kernels take the nodes last, and this spares each call a transposition.
        self.shares = tuple(map(np.asfortranarray, self.shares))
        self._chunk = min(chunk_size(self._truth.shape[1] + self.psi.dim, entries=2**19, most=2**14), len(nodes.x))
        self.minimisers = kernels.pointwise_minimisers(self.psi, self.shares) if nodes.seen is None else None
        self._has_risks = self.minimisers is not None or nodes.seen is not None
        self._least_risks = None if self.minimisers is None else self._at_nodes(self.minimisers, 0.0)[1]

    def _at_nodes(self, scores: Floats, tolerance: float) -> tuple[list[Floats], Floats]:
        """The mean, least, greatest and first regret over each node's ties; and its surrogate risk."""
        blocks = 1 if self._chunk % _BLOCK else self._chunk // _BLOCK
        kernel = partial(_kernel, self._decode, self._factored, blocks, tolerance)
        tables = [self._truth] * (self._factored is not None) + [*self.shares] * self._has_risks
        risks, *found = in_chunks(kernel, [each.T for each in (scores, *tables)], self._chunk)
        if self._factored is not None:
            first, shaken = found[0][0], found[0][1:]
            return [shaken.mean(axis=0), shaken.min(axis=0), shaken.max(axis=0), first], risks
        choices, ties, is_tied = found
        regrets, tied = np.tile(self._truth[np.arange(len(scores)), choices], (4, 1)), np.flatnonzero(is_tied)
        regrets[:3, tied] = _over_ties(self._truth[tied], ties[:, tied].T)
        return list(regrets), risks

    def measure(self, scores: Floats, tie_tolerance: float) -> dict[str, float | None]:
        (mean, best, worst, first), risks = self._at_nodes(scores, float(tie_tolerance))
        tied = np.where(worst > best + 1e-12 * self._scale, 1.0, 0.0)
        means = list(map(self.nodes.mean, (mean, best, worst, first, tied)))
        surrogate, target = np.nan, "excess"
        if self.nodes.seen is not None:
            surrogate, target = self.nodes.mean(risks)[0], "risk"
        elif self._least_risks is not None:
            surrogate = max(self.nodes.mean(risks - self._least_risks)[0], 0.0)
        return {
            **{name: mean for name, (mean, _) in zip((target, *_TIE_MEASURES), means, strict=True)},
            "surrogate": surrogate if np.isfinite(surrogate) else None,
            "quadrature_error": means[0][1],
            "tie_tolerance": tie_tolerance,
        }


def _is_small(loss: Loss) -> bool:
    return loss.labels * loss.predictions <= _MOST_ENTRIES_TABULATED


@partial(jax.jit, static_argnums=(0, 1, 2))
def _kernel(
    decode: BoundDecoder, factored: FactoredLoss | None, blocks: int, tolerance: float, *batched: jax.Array
) -> list[jax.Array]:
    """``batched`` is the scores, the tags' means if the loss is factored, and any shares to take the risk for."""

    def judge(scores: jax.Array, *tables: jax.Array) -> tuple[jax.Array, ...]:
        if factored is None:
            return _risks(decode.surrogate, scores, tables), *_decoded(decode, tolerance, scores)
        assert isinstance(decode, PlugIn)
        return _risks(decode.surrogate, scores, tables[1:]), _shaken(decode, factored, tolerance, scores, tables[0])

    return in_blocks(judge, batched, blocks)


def _risks(psi: Surrogate, scores: jax.Array, shares: Sequence[jax.Array]) -> jax.Array:
    if not shares:
        return jnp.full(scores.shape[1], jnp.nan)
    if coded := psi.form.columns:
        return (coded.binary.quick_risk or coded.binary.weighted_risk)(shares[0], shares[1], scores).sum(axis=0)
    return jax.vmap(psi.risk, 1)(shares[0], scores)


def _decoded(decode: BoundDecoder, tolerance: float, scores: jax.Array) -> tuple[jax.Array, ...]:
    """The choices, the masks of ties, and where these differ."""
    choices, ties = decode(scores.T), decode.ties(scores.T, tolerance=tolerance).T
    return choices, ties, (ties != (jnp.arange(len(ties))[:, None] == choices)).any(axis=0)


def _shaken(decode: PlugIn, loss: FactoredLoss, tolerance: float, scores: jax.Array, means: jax.Array) -> jax.Array:
    """Ties cannot be listed here: the regret of the scores, and then of the same shaken within the tolerance."""

    def risks(predictions: jax.Array) -> jax.Array:
        slopes, offsets = jax.vmap(loss.prediction_factors)(predictions)
        return (slopes * means.T).sum(axis=1) + offsets

    shakes = np.random.RandomState(0).uniform(-1, 1, (_SHAKES, 1, len(scores)))
    moves = tolerance * jnp.concatenate([0 * shakes[:1], shakes, -shakes])
    found = jax.lax.map(lambda move: risks(decode.structured(scores.T + move)), moves)
    return jnp.maximum(found - risks(jax.vmap(loss.argmin)(means.T)), 0)


def _over_ties(regrets: Floats, ties: NDArray[np.bool_]) -> tuple[Floats, Floats, Floats]:
    """The mean, the least and the greatest regret among each row's ties. A score of NaN ties nothing."""
    with np.errstate(invalid="ignore"):
        mean = regrets.sum(axis=1, where=ties) / ties.sum(axis=1)
    return mean, regrets.min(axis=1, where=ties, initial=np.inf), regrets.max(axis=1, where=ties, initial=-np.inf)
