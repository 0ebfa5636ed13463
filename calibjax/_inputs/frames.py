"""Data frames, read as their CSV would be. Only the frame's own methods are used, so pandas is never imported."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from calibjax._inputs import matrices
from calibjax._inputs.matrices import NamedMatrix
from calibjax.errors import InputError
from calibjax.files import axes, numbers, pairs

Names = Iterable[object] | None


def is_frame(given: Any) -> bool:
    return hasattr(given, "columns") and hasattr(given, "index")


def names_of_columns(given: Any) -> tuple[str, ...]:
    return tuple(map(str, given.columns)) if is_frame(given) else ()


def in_order(given: Any, names: tuple[str, ...]) -> Any:
    """A frame that has just these columns, put in this order. Anything else stays as it is."""
    own = names_of_columns(given)
    if own == names or sorted(own) != sorted(names):
        return given
    # Unlike matrices.positions, this takes only exact names, and lets them repeat.
    ranks = np.argsort(np.argsort(names, kind="stable"))
    return given.iloc[:, np.argsort(own, kind="stable")[ranks]]


def as_table(frame: Any, *, code: bool = False) -> tuple[Any, tuple[str, ...]]:
    """The frame with a row for each true label and its names in the index, and notes on what that took."""
    if frame.index.nlevels == 2 and axes.long_columns([*frame.index.names, *frame.columns]):
        frame = frame.reset_index()
    if long := axes.long_columns(list(frame.columns)):
        return _pivoted(frame, long)
    notes: tuple[str, ...] = ()
    # A pivot that is not told which column holds the values puts that column's name above all the others.
    if frame.columns.nlevels == 2 and len(set(frame.columns.get_level_values(0))) == 1:
        frame = frame.droplevel(0, axis=1)
    if _starts_with_names(frame):
        frame = frame.set_index(frame.columns[0])
        notes += ("The frame's first column was read as names.",)
    said = axes.of_corner(str(frame.index.name))
    if axes.role(frame.columns.name):
        named = axes.of_names(frame.index.name, frame.columns.name)
        said = named._replace(rows=named.rows or said.rows)
    if said.truth == "columns" and (said.columns == "true" or not code):
        return frame.T, (*notes, "The frame's axes say that its columns are the true labels, so it was transposed.")
    return frame, notes


def named_matrix(given: Any, row_names: Names = None, column_names: Names = None, *, code: bool = False) -> NamedMatrix:
    """The matrix in an array or a frame. Names that are given replace a frame's own, by position."""
    if not is_frame(given):
        return matrices.from_array(given, row_names, column_names)
    frame, notes = as_table(given, code=code)
    own_rows, own_columns = _names(frame.index, frame.columns), _names(frame.columns, frame.index)
    if code:
        own_rows, own_columns = _names(frame.index), _names(frame.columns)
    rows, columns = (None if names is None else tuple(map(str, names)) for names in (row_names, column_names))
    if any(new and own and new != own for new, own in ((rows, own_rows), (columns, own_columns))):
        notes += ("The names that were given replace the frame's own, by position.",)
    table = matrices.from_array(
        frame,
        _renamed(own_rows, own_columns, columns) if rows is None else rows,
        _renamed(own_columns, own_rows, rows) if columns is None else columns,
    )
    return table._replace(notes=notes + table.notes)


def _is_automatic(axis: Any) -> bool:
    return type(axis).__name__ == "RangeIndex" and (axis.start, axis.step, axis.name) == (0, 1, None)


def _names(axis: Any, opposite: Any = None) -> matrices.ClassNames:
    """The numbers that pandas gives an unnamed axis are names only if the axis opposite lists the same classes."""
    names = tuple(map(str, axis))
    if not _is_automatic(axis):
        return names
    others = _names(opposite) if opposite is not None else None
    shared = others and (matrices.positions(names, others) or 0 in (matrices.positions(others, names) or ()))
    return names if shared else None


def _renamed(names: matrices.ClassNames, old: matrices.ClassNames, new: matrices.ClassNames) -> matrices.ClassNames:
    """One axis's names after the axis opposite is renamed, so that the two still match."""
    if not (names and old and new):
        return names
    if (found := matrices.positions(old, names)) is not None:
        replacements = dict(zip(found, new, strict=False))
    else:
        replacements = dict(enumerate(new[at] for at in matrices.positions(names, old) or () if at < len(new)))
    return tuple(replacements.get(at, name) for at, name in enumerate(names))


def _starts_with_names(frame: Any) -> bool:
    """Whether the rows' names are in the first column, as after ``read_csv`` without ``index_col``."""
    if not _is_automatic(frame.index) or len(frame.columns) < 2 or not len(frame):
        return False
    corner, side = str(frame.columns[0]), frame.iloc[:, 0].tolist()
    if all(isinstance(name, str) and not numbers.is_numeric(name) for name in side):
        return True
    is_corner = axes.is_axis_name(corner) or axes.of_corner(corner).truth is not None
    same_classes = matrices.positions(tuple(map(str, side)), tuple(map(str, frame.columns[1:]))) is not None
    return corner == "Unnamed: 0" or (is_corner and same_classes)


def _pivoted(frame: Any, long: axes.LongColumns) -> tuple[Any, tuple[str, ...]]:
    keys = (long.first, long.second) if long.axes.truth == "rows" else (long.second, long.first)
    truths, predictions, costs = (frame.iloc[:, at] for at in (*keys, long.cost))
    for column in (truths, predictions, costs):
        if column.isna().any():
            raise InputError(f"row {column.isna().argmax()} of the frame has no {column.name!r}. Fill it in.")
    order = list(truths.cat.categories) if getattr(truths.dtype, "ordered", False) else []
    found = pairs.arrange(truths.tolist(), predictions.tolist(), lambda at: f"row {at} of the frame", order)
    values = np.asarray(costs)
    values = np.append(values, np.zeros(1, values.dtype))
    return type(frame)(values[found.sources], index=found.rows, columns=found.columns), found.notes
