"""Matching a loss and a code, by name or by position, to the classes in the data."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from calibjax import codes, losses
from calibjax._inputs import matrices
from calibjax.calibration.text import listed
from calibjax.codes import Code
from calibjax.codes.code import MatrixCode
from calibjax.errors import InputError
from calibjax.estimator import frames
from calibjax.losses import FactoredLoss, Loss
from calibjax.losses.loss import MatrixLoss

Values = NDArray[Any]


class Costs(NamedTuple):
    """A loss, the row of each class in it, and what ``predict`` returns for each of its columns."""

    loss: Loss
    rows: NDArray[np.intp]
    predictions: Values

    def columns_of(self, predicted: Values) -> NDArray[np.intp]:
        column = {value: at for at, value in enumerate(self.predictions.tolist())}
        try:
            return np.array([column[value] for value in predicted.tolist()], dtype=int)
        except KeyError as error:
            raise InputError(
                f"the loss has no column for the prediction {error}, only for {_shown(self.predictions)}. "
                "Name its columns, or pass predictions=."
            ) from None


def costs_for(given: Any, classes: Values, predictions: Any = None) -> Costs:
    """The loss may have rows for further classes, since a rare one can be missing from a training fold."""
    index, columns = frames.names_of(given, classes) if frames.is_frame(given) else (None, None)
    originals = [*(columns or ()), *(index or ())]
    if given is None:
        loss = losses.zero_one(len(classes))
    elif isinstance(given, str | Loss):
        loss = losses.from_name(given) if isinstance(given, str) else given
    else:
        entries = given.to_numpy() if frames.is_frame(given) else given
        loss = losses.from_matrix(entries, label_names=index, prediction_names=columns, name="costs")
        if index is None and len(classes) < loss.labels and _are_indices(classes, loss.labels):
            warnings.warn(
                f"The classes {_shown(classes)} are taken to number the loss's {loss.labels} rows.", stacklevel=2
            )

    # A structured loss names its labels by their bits, which must not be taken for decimal numbers.
    names = None if isinstance(loss, FactoredLoss) and classes.dtype.kind in "biuf" else loss.label_names
    rows = _rows_of(classes, names, loss.labels, must_match=bool(originals))
    by_name = names is not None and matrices.positions(_texts(classes), names) is not None
    labels: list[Any] = list(range(loss.labels)) if not by_name else _restored(names, originals, classes)
    for row, value in zip(rows, classes.tolist(), strict=True):
        labels[row] = value
    if predictions is None:
        returned = _predictions(loss, labels, originals, classes)
    else:
        returned = _listed(predictions, loss.predictions)
        # The loss has put the frame's columns in its rows' order.
        order = matrices.positions(loss.prediction_names, _texts(columns)) if columns else None
        returned = [returned[at] for at in order] if order else returned
    if len(set(returned)) != len(returned):
        raise InputError(f"two columns of the loss would predict the same: {_shown(returned)}. Pass predictions=.")
    if isinstance(loss, MatrixLoss) and not by_name and len(set(_texts(returned))) == len(returned):
        loss = replace(loss, row_names=_texts(labels), column_names=_texts(returned))
    return Costs(loss, rows, _as_array(returned, classes))


def code_for(given: Any, loss: Loss, seed: int) -> Code:
    """The code, with its rows in the order of the loss's."""
    if isinstance(given, str):
        code = codes.from_name(given, loss, seed=seed)
    elif isinstance(given, Code):
        code = given
    else:
        is_named = frames.is_frame(given) and (
            not frames.is_numbered(given.index) or matrices.positions(loss.label_names, _texts(given.index))
        )
        matrix = given.to_numpy() if frames.is_frame(given) else given
        code = codes.from_matrix(matrix, label_names=given.index if is_named else None)
    if code.labels != loss.labels:
        raise InputError(f"the code has {code.labels} rows, but there are {loss.labels} classes. Give a row for each.")
    if isinstance(code, MatrixCode) and code.label_names:
        order = matrices.positions(loss.label_names, code.label_names)
        if order is None and frames.is_frame(given):
            raise InputError(
                f"the code's rows are {_shown(code.label_names)}, but the classes are {_shown(loss.label_names)}."
            )
        return code.in_order(order) if order else code
    return code


def _rows_of(classes: Values, names: matrices.ClassNames, count: int, *, must_match: bool) -> NDArray[np.intp]:
    if (found := matrices.positions(_texts(classes), names)) is not None:
        return np.array(found)
    are_indices = _are_indices(classes, count)
    if names is not None and (must_match or not are_indices):
        absent = [name for name in _texts(classes) if matrices.positions((name,), names) is None]
        raise InputError(f"the loss has no row for {_shown(absent or classes)}. Its rows are {_shown(names)}.")
    if len(classes) == count:
        return np.arange(count)
    if not are_indices:
        raise InputError(
            f"the loss has {count} rows, but the classes are {_shown(classes)}. Give a row for each in that order, "
            "or a DataFrame whose index names them."
        )
    return classes.astype(int)


def _are_indices(classes: Values, count: int) -> bool:
    # Without a 0, whole numbers that leave some rows out could as well count from 1.
    return classes.dtype.kind in "biuf" and classes[0] == 0 and bool(np.isin(classes, np.arange(count)).all())


def _predictions(loss: Loss, labels: list[Any], originals: list[Any], classes: Values) -> list[Any]:
    names = loss.prediction_names
    if names is None and loss.predictions < loss.labels:
        raise InputError("the loss has fewer columns than classes. Name its columns, or pass predictions=.")
    own = matrices.positions(loss.label_names or _texts(range(loss.labels)), names)
    label_of = dict(zip(range(loss.labels) if names is None else own or (), labels, strict=False))
    if names is not None and own is None:
        places = (matrices.positions((name,), loss.label_names or _texts(range(loss.labels))) for name in names)
        label_of = {
            at: labels[place[0]] for at, place in enumerate(places) if place and not isinstance(loss, FactoredLoss)
        }
    extras = [at for at in range(loss.predictions) if at not in label_of]
    # Numbers stay numbers, which metrics need, unless the user has named the column.
    if classes.dtype.kind in "biuf" and label_of and not (originals and names):
        others: list[Any] = [max(labels) + 1 + at for at in range(len(extras))]
    else:
        others = _restored([names[at] if names else f"prediction {at}" for at in extras], originals, None)
    label_of |= zip(extras, others, strict=True)
    return [label_of[at] for at in range(loss.predictions)]


def _listed(predictions: Any, count: int) -> list[Any]:
    values = list(predictions) if isinstance(predictions, Iterable) else []
    if len(values) != count or len({each for each in values if np.isscalar(each) and each == each}) != count:
        raise InputError(f"predictions needs {count} distinct numbers or strings, one for each column of the loss.")
    return values


def _restored(names: Any, originals: list[Any], like: Values | None) -> list[Any]:
    """Names as the values that a DataFrame had, or as numbers if the classes are."""
    value = {str(each): each for each in originals}
    are_numbers = like is not None and like.dtype.kind in "iuf"
    return [value.get(name, int(name) if are_numbers and name.lstrip("-").isdecimal() else name) for name in names]


def _as_array(values: list[Any], classes: Values) -> Values:
    if values == classes.tolist():
        return classes
    is_mixed = len({isinstance(value, str) for value in values}) > 1 or classes.dtype == object
    return np.array(values, dtype=object if is_mixed else None)


def _texts(values: Any) -> tuple[str, ...]:
    return tuple(map(str, values))


def _shown(values: Sequence[Any] | Values | None) -> str:
    return listed(_texts(() if values is None else values))
