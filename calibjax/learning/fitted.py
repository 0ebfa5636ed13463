"""A trained model, and how well it was trained."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibjax import losses
from calibjax._inputs import frames
from calibjax._types import Floats
from calibjax.conversions import LossChoice, as_loss
from calibjax.decoders import names as decoders
from calibjax.decoders.names import DecoderChoice
from calibjax.errors import InputError
from calibjax.learning import examples, kernels
from calibjax.learning.features import FeatureMap
from calibjax.learning.models import Network
from calibjax.solvers.precision import in_float64
from calibjax.surrogates import Surrogate
from calibjax.text import count, labelled


@dataclass(frozen=True)
class Convergence:
    """How well a fit was solved.

    ``error`` is the most by which an objective (one for each column, where they are solved apart) is above its
    least. It is a duality gap if ``certified``, and else an estimate. ``score_error`` is an estimate for the scores
    of the training examples, discounting those far out where the link is flat. It means little unless the fit
    ``converged``.
    """

    converged: bool
    solver: str
    steps: int
    error: float
    tolerance: float
    certified: bool
    score_error: float

    def __str__(self) -> str:
        state = "converged" if self.converged else "DID NOT CONVERGE"
        measure = "duality gap" if self.certified else "estimated error"
        measure = "share of the fall in the second half" if self.solver == "gradient steps" else measure
        steps = count(self.steps, "step")
        return f"{self.solver} {state} in {steps}: {measure} {self.error:.2g}, tolerance {self.tolerance:g}"


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """The result of :func:`fit`. A linear model's scores are ``features(x) @ weights + intercept``.

    Where a function has constraints, they are then moved to the nearest scores that meet them.

    Attributes:
        weights: A row for each feature, and a column for each score; or a network's parameters.
        intercept: One for each score.
        features: The feature map, with its settings fixed.
        surrogate: What it was trained on.
        regularisation: The value of lambda.
        objective: What was minimised, summed over the columns.
        convergence: The ``solver``, its ``steps``, and whether it ``converged``, which is when ``error`` is within
            ``tolerance``. The error is a duality gap if ``certified``, and else an estimate from the gradient.
        notes: Cautions, such as the labels that had no example.
    """

    surrogate: Surrogate
    features: FeatureMap
    weights: Any
    intercept: Floats
    regularisation: float
    objective: float
    convergence: Convergence
    inputs: int
    notes: tuple[str, ...] = ()
    network: Network | None = None
    input_names: tuple[str, ...] = ()

    def scores(self, x: Any) -> Floats:
        """A row of scores for each example, in NumPy float64. They are not clipped to a binary loss's domain.

        A frame with the columns that the model was trained on is read by name, and other inputs by position.
        """
        checked = examples.checked_inputs(frames.in_order(x, self.input_names))
        if checked.shape[1] != self.inputs:
            raise InputError(f"the model takes {count(self.inputs, 'input')} for each example, not {checked.shape[1]}.")
        if self.features.indicator and not self.network:
            return self._allowed(self.weights[self.features.function(checked)] + self.intercept)
        return self.of_features(self.features(checked))

    def predict(self, x: Any, loss: LossChoice | None = None, *, decoder: DecoderChoice = None) -> NDArray[np.int64]:
        """The index of the prediction for each example, for this target loss, which by default is the 0-1 loss.

        The ``decoder`` is as for :func:`verify`.
        """
        decode = decoders.bind(
            decoder, losses.zero_one(self.surrogate.labels) if loss is None else as_loss(loss), self.surrogate
        )
        return np.asarray(in_float64(decode, self.scores(x)), dtype=np.int64)

    def of_features(self, mapped: Floats) -> Floats:
        if self.network:
            return self._allowed(in_float64(partial(kernels.network_scores, self.network), self.weights, mapped))
        # With the examples last, as kernels take them.
        scores = self.weights.T @ mapped.T
        scores += self.intercept[:, None]
        return self._allowed(scores.T)

    def _allowed(self, scores: Floats) -> Floats:
        allowed = self.surrogate.form.allowed
        return in_float64(partial(kernels.nearest, allowed), scores) if allowed else scores

    def __repr__(self) -> str:
        summary = f"{self.surrogate.name}, on {count(self.features.count, 'feature')} ({self.features.name})"
        summary += f", with {self.network.name}" if self.network else ""
        fitted = f"{self.convergence}. The objective is {self.objective:.9g}, at lambda = {self.regularisation:.3g}."
        return "\n".join(labelled("Model", [summary]) + labelled("Fit", [fitted]) + labelled("Notes", self.notes))
