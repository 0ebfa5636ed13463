"""The loss as a scorer, for cross-validation and searches."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.utils import check_consistent_length, column_or_1d
from sklearn.utils.metadata_routing import MetadataRequest

from calibjax.estimator import matching
from calibjax.learning.examples import checked_weights


@dataclass(eq=False)
class _Scorer:
    loss: Any
    predictions: Any
    weight_request: bool | str | None = None

    def __call__(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        labels, predicted = column_or_1d(y), estimator.predict(X)
        check_consistent_length(labels, predicted)
        classes = np.union1d(estimator.classes_, labels)
        costs = matching.costs_for(self.loss, classes, self.predictions)
        paid = costs.loss.matrix[costs.rows[np.searchsorted(classes, labels)], costs.columns_of(predicted)]
        return -float(np.average(paid, weights=checked_weights(sample_weight, len(labels))))

    def set_score_request(self, *, sample_weight: bool | str | None) -> Self:
        """Say whether metadata routing should pass weights, as for scikit-learn's own scorers."""
        self.weight_request = sample_weight
        return self

    def get_metadata_routing(self) -> Any:
        request = MetadataRequest(owner="loss_scorer")
        request.score.add_request(param="sample_weight", alias=self.weight_request)
        return request

    def _accept_sample_weight(self) -> bool:
        # A search with several scorers asks each of them this.
        return True


def loss_scorer(loss: Any = None, *, predictions: Any = None) -> _Scorer:
    """A ``scoring`` for any classifier: minus its mean loss, since scikit-learn maximises.

    ``loss`` and ``predictions`` are read as by ``CodeClassifier``.

    >>> from sklearn.dummy import DummyClassifier
    >>> X, y = [[0]] * 4, [0, 0, 0, 1]
    >>> loss_scorer([[0, 1], [10, 0]])(DummyClassifier().fit(X, y), X, y)
    -2.5
    """
    return _Scorer(loss, predictions)
