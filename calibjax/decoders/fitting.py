"""The plug-in decoder of Theorems 6 and 8: the least expected loss, fitted as affine in the probabilities."""

from functools import cache, cached_property

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from calibjax.codes.factors import FactorCode
from calibjax.decoders.cells import Polyhedra
from calibjax.decoders.decoder import BoundDecoder, DoesNotFit
from calibjax.decoders.rules import LinearRule, Rule
from calibjax.errors import InputError, require_buildable
from calibjax.exact import algebra
from calibjax.exact.matrix import ExactMatrix
from calibjax.surrogates.coded import own_factors

_EXACT_FIT_SIZE = 10**6
_WORST_CONDITION = 1e4


class PlugIn(BoundDecoder):
    principle = "plug-in"

    def check(self) -> None:
        self._link()
        if not self._coded.code.is_full:
            raise DoesNotFit("plug-in needs a code that leaves no class out, but this code is ternary.")

    def structured(self, u: ArrayLike) -> jax.Array:
        """The prediction as tags or a ranking, by the loss's own argmin and with no table of labels.

        It needs Hamming, DCG or F1, with that loss's ``low_rank`` code.
        """
        code = self._own_factors
        if code is None:
            raise InputError("structured decoding needs Hamming, DCG or F1, with that loss's low-rank code.")
        means = self._link().inverse(self._scores(u)) * float(code.divisor)
        return jnp.vectorize(code.loss.argmin, signature="(d)->(r)")(means)  # type: ignore[no-any-return]

    def _predict(self, scores: jax.Array) -> jax.Array:
        if self._own_factors is None:
            return super()._predict(scores)
        index = jnp.vectorize(self._own_factors.loss.prediction_index, signature="(r)->()")
        return index(self.structured(scores))  # type: ignore[no-any-return]

    @cached_property
    def rule(self) -> Rule:
        slopes = np.zeros((self.loss.predictions, self.surrogate.dim))
        offsets = np.full(self.loss.predictions, np.inf)
        slopes[self.cells.predictions], offsets[self.cells.predictions] = (self.cells.slopes, self.cells.offsets)
        return LinearRule(slopes, offsets, self._link())

    @cached_property
    def cells(self) -> Polyhedra:
        # Shifting a row of the loss adds the same function to every prediction, so the cells are as for L.
        costs, code = self.loss.relative_excess, self._coded.code.positive
        require_buildable("the plug-in decoder", self.loss.predictions, self.surrogate.dim)
        predictions = range(self.loss.predictions) if self._fits_exactly else self.loss.essential_predictions
        costs = costs.columns(predictions)

        @cache
        def exact_costs() -> tuple[ExactMatrix, ExactMatrix]:
            slopes, offsets = algebra.least_norm_fit(code, costs)
            return slopes.transpose(), offsets.transpose()

        if code.index.size * len(predictions) > _EXACT_FIT_SIZE and self._code_rank > 0:
            means = code.floats.mean(axis=0)
            left, singular, right = np.linalg.svd(code.floats - means, full_matrices=False)
            kept = slice(self._code_rank)
            if singular[0] < _WORST_CONDITION * singular[kept][-1]:
                slopes = (costs.floats.T @ left[:, kept] / singular[kept]) @ right[kept]
                offsets = costs.floats.mean(axis=0) - slopes @ means
                condition = (singular[0] / singular[kept][-1]) ** (1 if self._fits_exactly else 2)
                errors = 64 * np.finfo(float).eps * condition * (1 + np.abs(slopes).sum(axis=1))
                return Polyhedra("probabilities", np.array(predictions), slopes, offsets, errors, exact_costs)
        return Polyhedra.from_exact("probabilities", *exact_costs(), predictions=predictions)

    @property
    def notes(self) -> tuple[str, ...]:
        if self._fits_exactly:
            return ()
        return (
            "The loss is not an affine function of the code, so plug-in fits its "
            f"{len(self.loss.essential_predictions)} essential predictions by least squares.",
        )

    @cached_property
    def _own_factors(self) -> FactorCode | None:
        return own_factors(self.surrogate, self.loss)

    @cached_property
    def _code_rank(self) -> int:
        return algebra.affine_rank(self._coded.code.positive)

    @cached_property
    def _fits_exactly(self) -> bool:
        if self._own_factors is not None or self._code_rank == self.loss.labels - 1:
            return True
        return algebra.affine_rank(self._coded.code.positive, self.loss.exact) == self._code_rank
