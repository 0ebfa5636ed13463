"""The loss as a scorer, for cross-validation and searches."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils import column_or_1d

from calibjax.estimator import matching
from calibjax.learning.examples import checked_weights


@dataclass(frozen=True, eq=False)
class _Scorer:
    loss: Any
    predictions: Any

    def __call__(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        labels = column_or_1d(y)
        classes = np.union1d(estimator.classes_, labels)
        costs = matching.costs_for(self.loss, classes, self.predictions)
        paid = costs.loss.matrix[costs.rows[np.searchsorted(classes, labels)], costs.columns_of(estimator.predict(X))]
        return -float(np.average(paid, weights=checked_weights(sample_weight, len(labels))))


def loss_scorer(loss: Any = None, *, predictions: Any = None) -> _Scorer:
    """A ``scoring`` for any classifier: minus its mean loss, since scikit-learn maximises.

    ``loss`` and ``predictions`` are read as by ``CodeClassifier``.

    >>> from sklearn.dummy import DummyClassifier
    >>> X, y = [[0]] * 4, [0, 0, 0, 1]
    >>> loss_scorer([[0, 1], [10, 0]])(DummyClassifier().fit(X, y), X, y)
    -2.5
    """
    return _Scorer(loss, predictions)
