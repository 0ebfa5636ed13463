"""One probability estimate for each column of a code, from any scikit-learn classifier."""

from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
import sklearn
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import has_fit_parameter

from calibjax.binary import BinaryLoss
from calibjax.errors import InputError
from calibjax.solvers.precision import in_chunks

Floats = NDArray[np.float64]


class Constant(NamedTuple):
    """For a column that has examples on one side only, or none."""

    probability: float


class ThroughLink(NamedTuple):
    """For a fitted classifier that has scores but no probabilities."""

    estimator: Any
    binary: BinaryLoss


def fit_column(estimator: Any, X: Any, positive: Floats, negative: Floats) -> Any:
    """An example with weight on both sides becomes two weighted rows."""
    weights = np.column_stack([negative, positive])
    rows, y = np.nonzero(weights)
    if len(set(y)) < 2:
        return Constant(float(y[0]) if y.size else 0.5)
    options = {} if (weights[rows, y] == 1).all() else {_weight_parameter(estimator): weights[rows, y]}
    is_everything = np.array_equal(rows, np.arange(len(weights)))
    return clone(estimator).fit(X if is_everything else _safe_indexing(X, rows), y, **options)


def probabilities(column: Any, X: Any, count: int) -> Floats:
    if isinstance(column, Constant):
        return np.full(count, column.probability)
    if isinstance(column, ThroughLink):
        found = through_link(column.binary, np.ravel(column.estimator.decision_function(X)))
    else:
        found = column.predict_proba(X)[:, 1]
    if np.isnan(found).any():
        raise InputError(f"{type(column).__name__} gave a probability that is NaN, which cannot be decoded.")
    return np.asarray(found, dtype=float)


def through_link(binary: BinaryLoss, scores: Floats) -> Floats:
    return in_chunks(partial(_inverse_link, binary), [scores.ravel().astype(float)], 4096)[0].reshape(scores.shape)


@partial(jax.jit, static_argnums=0)
def _inverse_link(binary: BinaryLoss, scores: jax.Array) -> tuple[jax.Array]:
    assert binary.link is not None
    return (binary.link.inverse(scores),)


def _weight_parameter(estimator: Any) -> str:
    if isinstance(estimator, Pipeline) and not sklearn.get_config()["enable_metadata_routing"]:
        name, last = estimator.steps[-1]
        return f"{name}__{_weight_parameter(last)}"
    # A search or a routing pipeline takes any keyword, and passes it on.
    if has_fit_parameter(estimator, "sample_weight") or has_fit_parameter(estimator, "params"):
        return "sample_weight"
    raise InputError(
        f"{type(estimator).__name__} takes no sample_weight, which weighted examples and probabilistic codes need. "
        "Choose another estimator, or a code of -1, 0 and 1 with no weights."
    )
