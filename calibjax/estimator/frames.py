"""Which axes of a DataFrame of costs are names. pandas numbers an unnamed axis, and classes can be numbers too."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibjax._inputs import matrices
from calibjax.errors import InputError

Names = list[Any] | None


def is_frame(given: Any) -> bool:
    return hasattr(given, "columns") and hasattr(given, "index")


def is_numbered(axis: Any) -> bool:
    return list(axis) == list(range(len(axis)))


def names_of(frame: Any, classes: NDArray[Any]) -> tuple[Names, Names]:
    """The names of the rows and of the columns, or None. One that equals a class, as True does 1.0, is that class."""
    known = {each: each for each in classes.tolist()}
    rows, columns = ([known.get(name, name) for name in axis] for axis in (frame.index, frame.columns))
    # Without a 0, classes that leave some rows out could as well count from 1.
    if is_numbered(rows) and not (known.keys() <= set(rows) and (0 in known or not _is_automatic(frame.index))):
        if is_numbered(columns):
            return None, None
        return _rows_from(frame, columns, list(known)), columns
    if not is_numbered(columns) or is_numbered(rows) or not set(rows) <= set(columns):
        return rows, None if is_numbered(columns) else columns
    if _is_automatic(frame.columns) and set(rows) != set(range(len(rows))):
        raise InputError(
            f"the loss's columns are numbered from 0 and its rows are {rows}, so the columns could be classes or be in "
            "the rows' order. Name them with a list, as in columns=[...]."
        )
    return rows, columns


def _rows_from(frame: Any, columns: list[Any], classes: list[Any]) -> Names:
    """Unnamed rows follow the columns that are classes, as in a file with a header, or else the sorted classes."""
    places = matrices.positions(tuple(map(str, classes)), tuple(map(str, columns)))
    if places is None or (len(places) != len(frame) and max(places) >= len(frame)):
        return classes if len(classes) == len(frame) else None
    own = sorted(places) if len(places) == len(frame) else list(range(min(len(frame), len(columns))))
    costs = matrices.from_array(frame.to_numpy()).entries.floats[:, own]
    if len(own) < len(frame) or (places != sorted(places) and (np.diagonal(costs) > costs.min(axis=1)).any()):
        raise InputError("the loss names its columns only, and its rows may be in another order. Give it an index.")
    return [columns[at] for at in own]


def _is_automatic(axis: Any) -> bool:
    return type(axis).__name__ == "RangeIndex"
