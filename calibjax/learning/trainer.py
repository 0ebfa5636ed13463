"""Choosing the solver for a surrogate and a model, and running it on several samples at once."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, get_args

import jax
import numpy as np
import optax

from calibjax._inputs.specs import whole_number
from calibjax._types import Floats
from calibjax.errors import InputError
from calibjax.learning import columns, kernels, kinked, schedules
from calibjax.learning.examples import Examples
from calibjax.learning.features import FeatureMap
from calibjax.learning.fitted import Convergence, Model
from calibjax.learning.models import Network
from calibjax.surrogates import Surrogate
from calibjax.surrogates.surrogate import require_surrogate

Intercept = Literal["penalised", "free", "none"]

_BATCH_ENTRIES, _BATCH_PARAMETERS = 2**20, 2**22
# For each solver: the default tolerance on the objective, and the default limit on steps.
_DEFAULTS = {
    "interior-point": (1e-10, 100),
    "BFGS": (1e-14, 400),
    "L-BFGS": (1e-12, 1000),
    "optax": (1e-12, 2000),
    "gradient steps": (0.1, 2000),
}


class Task(NamedTuple):
    data: Examples
    features: FeatureMap
    regularisation: float
    inputs: int
    seed: tuple[int, ...] = (0,)

    @property
    def kind(self) -> tuple[tuple[int, ...], float]:
        """Tasks that agree in this can be solved together."""
        return self.data.x.shape, self.regularisation


@dataclass(frozen=True)
class Trainer:
    """A surrogate, and how to minimise it."""

    psi: Surrogate
    intercept: Intercept = "penalised"
    optimiser: Any = field(default=None, repr=False)
    tolerance: float | None = None
    steps: int | None = None
    network: Network | None = None
    on_gradients: bool = False
    """Whether a function goes to L-BFGS even if it has kinks or inequalities."""

    def __post_init__(self) -> None:
        require_surrogate(self.psi)
        if self.intercept not in get_args(Intercept):
            raise InputError(f"intercept must be 'penalised', 'free' or 'none', not {self.intercept!r}.")
        if self.optimiser is not None and not isinstance(self.optimiser, optax.GradientTransformation):
            raise InputError(
                f"the optimiser must come from optax, as optax.adam(0.01) does, not be {self.optimiser!r}."
            )
        _ = self.limits

    @property
    def solver(self) -> str:
        form, allowed = self.psi.form, self.psi.form.allowed
        if self.network or self.optimiser is not None:
            return "gradient steps" if self.network else "optax"
        if form.columns and form.is_convex:
            return "interior-point" if form.is_piecewise else "BFGS"
        is_kinked = (form.kinks or (allowed and len(allowed.rows))) and (not allowed or len(allowed.basis))
        # An altered gradient is what the user trains with, and only a method on gradients follows it.
        return "interior-point" if is_kinked and not (self.on_gradients or form.gradient_notes) else "L-BFGS"

    @property
    def notes(self) -> tuple[str, ...]:
        if self.network:
            ties = " Its errors can rank scores that tie at the minimiser, unless tie_tolerance covers them."
            return (
                "A network counts as converged once its objective has stopped moving, which may be far from its least."
                + (ties if self.psi.is_piecewise else ""),
            )
        if self.psi.is_convex:
            return ()
        return (f"{self.psi.name} is not known to be convex, so a fit may be only a point with no gradient.",)

    @property
    def limits(self) -> tuple[float, int]:
        tolerance, steps = _DEFAULTS[self.solver]
        return (
            tolerance if self.tolerance is None else schedules.value(self.tolerance, 1, "the tolerance"),
            steps if self.steps is None else whole_number(self.steps, "the number of steps"),
        )

    def batch_size(self, rows: int, features: FeatureMap, samples: int) -> int:
        """How many samples to solve in one call: what fits the caches, and divides them so one shape is compiled."""
        width = features.count + 2 * (self.psi.dim if self.psi.form.columns else self.psi.labels)
        most = _BATCH_ENTRIES // ((features.count if features.indicator else rows) * width)
        if self.network:
            most = min(
                most, _BATCH_PARAMETERS // (self.network.size(features.count, self.psi.dim) * max(rows // 256, 1))
            )
        each = -(-samples // (devices := jax.device_count()))
        return devices * next(size for size in range(min(max(most, 1), each), 0, -1) if each % size == 0)

    def train(self, tasks: Sequence[Task]) -> list[Model]:
        """A model for each of several tasks of one kind, from one call of one compiled solver."""
        if self.network:
            return self._networks(self.network, tasks)
        sets, features, regularisation = [task.data for task in tasks], tasks[0].features, tasks[0].regularisation
        psi, constant, (tolerance, steps) = self.psi, self.intercept != "none", self.limits
        penalty = np.full(features.count + constant, regularisation)
        penalty[features.count :] *= self.intercept == "penalised"
        certified, origin = self.solver == "interior-point", np.zeros(psi.dim)
        if (coded := psi.form.columns) and self.solver in ("BFGS", "interior-point"):
            solved = columns.by_columns(coded.binary, sets, constant, penalty, tolerance, steps)
        elif self.solver != "interior-point":
            solved = kernels.jointly(psi.trainable, sets, constant, penalty, tolerance, steps, self.optimiser)
        elif self._kinked.fits(sets):
            solved, origin = self._kinked.solved(sets, constant, penalty, tolerance, steps), self._kinked.allowed.origin
            certified = psi.is_convex and bool(penalty.all()) and not len(self._kinked.allowed.rows)
        else:
            return [replace(each, notes=(kinked.TOO_LARGE,)) for each in replace(self, on_gradients=True).train(tasks)]

        models = []
        for task, weights, objectives, errors, taken, score_errors in zip(tasks, *solved, strict=True):
            self._require_finite(weights, objectives)
            error, score_error = float(np.nan_to_num(errors, nan=np.inf).max()), float(score_errors.max())
            record = Convergence(
                error <= tolerance, self.solver, int(taken.max()), error, tolerance, certified, score_error
            )
            intercept = origin + weights[:, -1] if constant else origin
            slopes, objective = weights[:, : features.count].T, float(objectives.sum())
            models.append(Model(psi, task.features, slopes, intercept, regularisation, objective, record, task.inputs))
        return models

    @cached_property
    def _kinked(self) -> kinked.Kinked:
        return kinked.Kinked(self.psi)

    def _networks(self, network: Network, tasks: Sequence[Task]) -> list[Model]:
        psi, penalty, (tolerance, steps) = self.psi, tasks[0].regularisation, self.limits
        sets, seeds = [task.data for task in tasks], [np.random.RandomState(task.seed).randint(2**31) for task in tasks]
        solved = kernels.by_steps(psi.trainable, network, sets, np.uint32(seeds), penalty, steps, self.optimiser)  # type: ignore[arg-type]
        models = []
        for task, parameters, objective, move in zip(tasks, *solved, strict=True):
            self._require_finite(objective)
            record = Convergence(bool(move <= tolerance), self.solver, steps, float(move), tolerance, False, 0.0)
            rest = penalty, float(objective), record, task.inputs
            models.append(Model(psi, task.features, parameters, np.zeros(psi.dim), *rest, network=network))
        return models

    def _require_finite(self, *found: Floats) -> None:
        if not all(np.isfinite(each).all() for each in found):
            raise InputError(
                f"training {self.psi.name} gave a loss that is NaN or infinite. The loss must be finite at scores of 0 "
                "and wherever a model may go, and an optimiser's steps must be small enough."
            )
