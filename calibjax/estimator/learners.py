"""Which binary loss a scikit-learn classifier minimises, on the scale of the scores that its wrappers decode."""

from typing import Any

from sklearn import discriminant_analysis, ensemble, linear_model, svm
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


def innermost(estimator: Any) -> Any:
    if isinstance(estimator, Pipeline):
        return innermost(estimator.steps[-1][1])
    return innermost(estimator.best_estimator_) if hasattr(estimator, "best_estimator_") else estimator


def require_unweighted(estimator: Any) -> None:
    settings = innermost(estimator).get_params()
    for name, value in settings.items():
        if name.rpartition("__")[2] in ("class_weight", "priors", "class_prior") and value is not None:
            raise InputError(
                f"{name}={value!r} moves each column's minimiser away from the probability of its label, so no "
                "verdict here would hold for it. Fit without it, and put the costs in the loss."
            )


def binary_loss(estimator: Any) -> BinaryLoss:
    learner = innermost(estimator)
    if not hasattr(estimator, "decision_function") and hasattr(estimator, "predict_proba"):
        # Its scores are probabilities, compared with words of 0 and 1. Those of the squared loss are the same, doubled.
        return binary.squared
    if (
        isinstance(learner, _NAME_THEIR_LOSS)
        and learner.loss in _BY_LOSS
        and getattr(learner, "multi_class", "ovr") == "ovr"
    ):
        return _BY_LOSS[learner.loss]
    for kinds, loss in _BY_CLASS:
        if isinstance(learner, kinds):
            return loss
    raise InputError(f"it is not known which binary loss {learner!r} minimises. Pass binary=, such as 'logistic'.")
