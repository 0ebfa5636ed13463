"""Which binary loss a scikit-learn classifier minimises, on the scale of the scores that its wrappers decode."""

from collections.abc import Iterator
from typing import Any

from sklearn import calibration, discriminant_analysis, ensemble, linear_model, model_selection, naive_bayes, svm
from sklearn.pipeline import Pipeline

from calibjax import binary
from calibjax.binary import BinaryLoss
from calibjax.errors import InputError

_BY_LOSS = {
    "log_loss": binary.logistic,
    "exponential": binary.exponential,
    "hinge": binary.hinge,
    "squared_hinge": binary.squared_hinge,
    "squared_error": binary.squared,
}
_NAME_THEIR_LOSS = (
    linear_model.SGDClassifier,
    svm.LinearSVC,
    ensemble.GradientBoostingClassifier,
    ensemble.HistGradientBoostingClassifier,
)
_BY_CLASS = (
    ((linear_model.LogisticRegression, linear_model.LogisticRegressionCV), binary.logistic),
    (
        (discriminant_analysis.LinearDiscriminantAnalysis, discriminant_analysis.QuadraticDiscriminantAnalysis),
        binary.logistic,
    ),
    ((linear_model.RidgeClassifier, linear_model.RidgeClassifierCV), binary.squared),
    ((svm.SVC,), binary.hinge),
)
_THRESHOLDED = (model_selection.FixedThresholdClassifier, model_selection.TunedThresholdClassifierCV)
_WEIGHTS = ("class_weight", "priors", "class_prior")
_MOVES = (
    "moves each column's minimiser away from the probability of its label, so no verdict here would hold for it. "
    "Fit without it, and put the costs in the loss."
)


def innermost(estimator: Any) -> Any:
    *_, learner = _layers(estimator)
    return learner


def require_unweighted(estimator: Any) -> None:
    learner = innermost(estimator)
    for name, value in learner.get_params().items():
        setting = name.rpartition("__")[2]
        if (setting in _WEIGHTS and value is not None) or (setting == "fit_prior" and not value):
            raise InputError(f"{name}={value!r} {_MOVES}")
    if any(isinstance(each, naive_bayes.ComplementNB) for each in (learner, *learner.get_params().values())):
        raise InputError(f"ComplementNB ignores the classes' frequencies, which {_MOVES}")


def require_plain_threshold(estimator: Any) -> None:
    if any(isinstance(each, _THRESHOLDED) for each in _layers(estimator)):
        raise InputError("one-vs-one votes by each column's own threshold, and a moved one cannot be audited.")


def known_loss(estimator: Any) -> BinaryLoss | None:
    learner = innermost(estimator)
    # What a recalibration recovers depends on the scores under it, and from a hinge's it recovers only the sign.
    if scores_are_probabilities(estimator) and not isinstance(learner, calibration.CalibratedClassifierCV):
        return binary.squared
    if isinstance(learner, _NAME_THEIR_LOSS) and getattr(learner, "multi_class", "ovr") == "ovr":
        return _BY_LOSS.get(learner.loss)
    return next((loss for kinds, loss in _BY_CLASS if isinstance(learner, kinds)), None)


def binary_loss(estimators: list[Any], given: str | BinaryLoss | None) -> BinaryLoss:
    """The loss of every column, which the user may have given."""
    if given is not None:
        loss = binary.from_name(given) if isinstance(given, str) else given
        return binary.squared if loss.link and all(map(scores_are_probabilities, estimators)) else loss
    first, *others = map(known_loss, estimators)
    if first is None:
        raise InputError(
            f"it is not known which binary loss {innermost(estimators[0])!r} minimises. Pass binary=, such as "
            "'logistic'."
        )
    if any(each is not first for each in others):
        raise InputError("the columns minimise different binary losses, as after a search. Fit them all with one.")
    return first


def scores_are_probabilities(estimator: Any) -> bool:
    """They are then compared with words of 0 and 1, as the squared loss's scores are with words of -1 and 1."""
    return not hasattr(estimator, "decision_function") and hasattr(estimator, "predict_proba")


def _layers(estimator: Any) -> Iterator[Any]:
    yield estimator
    if isinstance(estimator, Pipeline):
        yield from _layers(estimator.steps[-1][1])
    elif isinstance(estimator, _THRESHOLDED):
        yield from _layers(estimator.estimator_)
    elif hasattr(estimator, "best_estimator_"):
        yield from _layers(estimator.best_estimator_)
