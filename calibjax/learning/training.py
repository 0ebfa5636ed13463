"""``fit``: a model that minimises the mean surrogate loss plus ``lambda / 2`` times its squared weights."""

import warnings
from collections.abc import Sequence, Sized
from dataclasses import replace
from typing import Any

import numpy as np

from calibjax._inputs.frames import names_of_columns
from calibjax._inputs.specs import seed_number
from calibjax.conversions import SurrogateChoice, as_surrogate
from calibjax.errors import ConvergenceWarning, InputError
from calibjax.learning import examples, models, schedules
from calibjax.learning import features as feature_maps
from calibjax.learning.examples import Examples
from calibjax.learning.features import Box, FeatureChoice
from calibjax.learning.fitted import Model
from calibjax.learning.schedules import Schedule
from calibjax.learning.trainer import Intercept, Task, Trainer
from calibjax.surrogates import Surrogate
from calibjax.text import listed


def fit(
    psi: SurrogateChoice,
    x: Any,
    y: Any,
    *,
    features: FeatureChoice = "raw",
    regularisation: Schedule = "1/m",
    intercept: Intercept = "penalised",
    sample_weight: Any = None,
    model: Any = None,
    seed: int = 0,
    optimiser: Any = None,
    tolerance: float | None = None,
    steps: int | None = None,
) -> Model:
    r"""Train a linear model, or a small network, on a surrogate, in float64.

    .. math:: \min_{W, b} \; \frac{1}{m} \sum_i \psi(y_i, f(x_i) W + b) + \frac{\lambda}{2} \|W\|^2

    Hinges, sums of maxima and constraints go to an interior-point method, which gives a duality gap. A code with
    another convex loss goes to BFGS, and the rest to L-BFGS, which stalls at a kink. A class with no example is trained
    on its negative ones, with a note.

    Args:
        psi: The surrogate. A linear model meets its constraints on the examples. Elsewhere, and for a network, the
            scores are moved to the nearest that do. A name or a function is sized for the 0-1 loss on the labels up to
            the largest in ``y``.
        x: The inputs, a row for each of the :math:`m` examples.
        y: Their label indices, or rows of tags.
        features: The map :math:`f`, from :mod:`calibjax.features`, by name, or a function of a batch of rows. A grid
            covers the data's box.
        regularisation: :math:`\lambda`, as a number, text such as ``"2*m^-0.5"``, or a function of :math:`m`. The
            default is scikit-learn's ``C = 1``. It must be positive, so that separable data has a finite answer.
        intercept: Whether :math:`b` is ``"penalised"`` like a weight, ``"free"``, or ``"none"``.
        sample_weight: A weight for each example, which counts as that many copies, in :math:`m` too.
        model: A network in place of the linear model: from :mod:`calibjax.models`, a Flax module, or a pair of
            ``init(key, x)`` and ``apply(parameters, x)``. It takes all its steps, on batches of 256 rows, by default
            with Adam at a rate that falls from 0.003 to 0. All its parameters are penalised.
        seed: Decides a network's first parameters and its batches.
        optimiser: An optax optimiser, in place of the usual solver. A linear model runs it on the full batch.
        tolerance: How far the objective may be above its least: by default 1e-10 for the interior-point method, 1e-14
            for BFGS, and otherwise 1e-12. For a network, the share of its fall that may come in the second half: 0.1.
        steps: The most steps. By default 100 for the interior-point method, 400 for BFGS, 1,000 for L-BFGS, and 2,000
            for an optimiser or a network.

    Returns:
        The :class:`Model`.

    Warns:
        ConvergenceWarning: If the fit misses its tolerance.

    Examples:
        >>> import calibjax as cj
        >>> psi = cj.surrogates.from_code(cj.codes.all_pairs(2), cj.binary.squared)
        >>> model = cj.fit(psi, [0, 0, 0, 1], [0, 0, 0, 1], features=cj.features.one_hot(2), intercept="none")
        >>> model.scores([0, 1]).round(4).tolist(), model.convergence.converged
        ([[0.8571], [-0.6667]], True)
    """
    trainer = Trainer(_sized(psi, [y]), intercept, optimiser, tolerance, steps, models.chosen(model))
    return _fitted(trainer, [x], [y], [sample_weight], features, regularisation, seed)[0]


def fit_many(
    psi: SurrogateChoice,
    x: Sequence[Any],
    y: Sequence[Any],
    *,
    features: FeatureChoice = "raw",
    regularisation: Schedule = "1/m",
    intercept: Intercept = "penalised",
    sample_weight: Sequence[Any] | None = None,
    model: Any = None,
    seed: int = 0,
    optimiser: Any = None,
    tolerance: float | None = None,
    steps: int | None = None,
) -> list[Model]:
    """:func:`fit` for several samples, such as one for each seed. Those of one size are solved in batches.

    Args:
        psi: As in :func:`fit`, with one size for all the samples.
        x: The inputs of each sample.
        y: The labels of each sample.
        features: As in :func:`fit`.
        regularisation: As in :func:`fit`, with each sample's own size.
        intercept: As in :func:`fit`.
        sample_weight: The weights of each sample's examples.
        model: As in :func:`fit`.
        seed: As in :func:`fit`. Each sample has a stream of its own.
        optimiser: As in :func:`fit`.
        tolerance: As in :func:`fit`.
        steps: As in :func:`fit`.

    Returns:
        A :class:`Model` for each sample, in order.

    Examples:
        >>> import calibjax as cj
        >>> psi = cj.surrogates.from_code(cj.codes.all_pairs(2), cj.binary.squared)
        >>> models = cj.fit_many(psi, [[-1, 1], [-1, 1]], [[0, 1], [1, 0]])
        >>> [model.weights.round(4).item() for model in models]
        [-0.8, 0.8]
    """
    if not all(isinstance(each, Sized) for each in (x, y, [] if sample_weight is None else sample_weight)):
        raise InputError("x, y and any sample_weight must be lists, or arrays with a first axis for the samples.")
    weights = [None] * len(x) if sample_weight is None else sample_weight
    if not len(x) == len(y) == len(weights):
        raise InputError("x, y and any sample_weight must each have one entry for each sample.")
    return _fitted(
        Trainer(_sized(psi, y), intercept, optimiser, tolerance, steps, models.chosen(model)),
        x,
        y,
        weights,
        features,
        regularisation,
        seed,
    )


def _sized(psi: SurrogateChoice, ys: Sequence[Any]) -> Surrogate:
    if isinstance(psi, Surrogate):
        return psi
    samples = [examples.real_numbers(y, "y") for y in ys]
    for y in samples:
        examples.refuse_one_hot(y)
    counts = (1 << y.shape[1] if y.ndim == 2 and y.shape[1] > 1 else int(y.max(initial=0)) + 1 for y in samples)
    return as_surrogate(psi, max(counts, default=1))


def _fitted(
    trainer: Trainer,
    xs: Sequence[Any],
    ys: Sequence[Any],
    sample_weights: Sequence[Any],
    features: FeatureChoice,
    regularisation: Schedule,
    seed: int,
) -> list[Model]:
    psi, family = trainer.psi, feature_maps.chosen(features)

    def prepared(at: int, x: Any, y: Any, given: Any) -> tuple[Task, tuple[str, ...]]:
        inputs = examples.checked_inputs(x)
        labels, weights = examples.checked_labels(y, psi, len(inputs)), examples.checked_weights(given, len(inputs))
        if not weights.all():
            inputs, labels, weights = inputs[weights > 0], labels[weights > 0], weights[weights > 0]
        size = float(weights.sum())
        mapping = family.at(size, Box.around(inputs))
        data = examples.from_labels(psi, mapping, inputs, labels, weights)
        penalty = schedules.value(regularisation, size, "the regularisation")
        task = Task(data, mapping, penalty, inputs.shape[1], (seed_number(seed), at))
        return task, _missing(psi, labels, data, trainer.intercept) + trainer.notes

    fitted: list[Model] = []
    batch: list[tuple[Task, tuple[str, ...]]] = []

    def solve_batch() -> None:
        tasks, notes = zip(*batch, strict=True)
        fitted.extend(
            replace(model, notes=(*model.notes, *note)) for model, note in zip(trainer.train(tasks), notes, strict=True)
        )
        batch.clear()

    for task, notes in map(prepared, range(len(xs)), xs, ys, sample_weights):
        if batch and task.kind != batch[0][0].kind:
            solve_batch()
        batch.append((task, notes))
        if len(batch) == trainer.batch_size(len(task.data.x), task.features, len(xs)):
            solve_batch()
    if batch:
        solve_batch()
    if failed := [model.convergence for model in fitted if not model.convergence.converged]:
        advice = "Raise steps, or rescale the features. On gradients alone, a loss with kinks cannot meet a tolerance."
        among = f" ({len(failed)} of {len(fitted)} fits)" * (len(fitted) > 1)
        warnings.warn(f"{failed[0]}{among}. {advice}", ConvergenceWarning, stacklevel=3)
    return [replace(model, input_names=names_of_columns(x)) for model, x in zip(fitted, xs, strict=True)]


def _missing(psi: Surrogate, labels: np.ndarray, data: Examples, intercept: Intercept) -> tuple[str, ...]:
    notes = []
    if labels.ndim == 1 and psi.labels <= 10**6:
        absent = np.flatnonzero(np.bincount(labels, minlength=psi.labels) == 0)
        notes += [f"These labels have no example: {listed(list(map(str, absent)))}."] * bool(absent.size)
    if intercept == "free" and psi.form.columns and not all(s.any(axis=0).all() for s in data.targets):
        notes.append("Some columns have examples on one side only, so their free intercepts have no one best value.")
    return tuple(notes)
