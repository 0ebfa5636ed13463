"""Reading a matrix file into exact numbers and names."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from calibjax.errors import InputError, require_buildable
from calibjax.files import cells, layout, numbers, text
from calibjax.files.cells import Delimiter, Line
from calibjax.files.headers import Names
from calibjax.files.numbers import DecimalMark

_NPY_MAGIC = b"\x93NUMPY"
_WEKA_COMMENT = re.compile(r"^%\s*rows\s+columns", re.IGNORECASE | re.MULTILINE)
_SIGNS = {"+": "1", "-": "-1", "0": "0", "1": "1"}


@dataclass(frozen=True)
class Format:
    """What the user says about a file. Whatever is None is worked out from the file."""

    names: Names | None = None
    delimiter: Delimiter | None = None
    decimal: DecimalMark | None = None
    flag: str = "--"
    """How the options for this file start, for messages."""

    def __post_init__(self) -> None:
        for option, kind in (("names", Names), ("delimiter", Delimiter), ("decimal", DecimalMark)):
            if (value := getattr(self, option)) not in (None, *get_args(kind)):
                raise InputError(f"{option} must be one of {', '.join(get_args(kind))}, not {value!r}.")


@dataclass(frozen=True)
class Table:
    """A matrix of text, read exactly: its entries are ``values[index]``."""

    values: list[Fraction]
    index: NDArray[np.intp]
    row_names: tuple[str, ...] | None
    column_names: tuple[str, ...] | None
    notes: tuple[str, ...]


@contextmanager
def blaming(place: object) -> Iterator[None]:
    """Start the message of any input error with the place that caused it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def read(path: Path, form: Format, *, code: bool = False) -> Table | NDArray[Any]:
    """Read a text table, or the array in a ``.npy`` file. A code may give its rows as bit strings."""
    content = text.read_bytes(path)
    if content.startswith(_NPY_MAGIC):
        return _array(content)
    whole = text.decode(content)
    lines, delimiter = cells.split(_without_brackets(text.numbered_lines(whole)), form.delimiter)
    lines = _without_weka_shape(lines, path.suffix.lower() == ".cost" or bool(_WEKA_COMMENT.search(whole)))
    found = (code and _bit_strings(lines)) or layout.find(lines, form.names, form.flag + "names")
    return _numbers(found, form.decimal, delimiter, form.flag)


def _numbers(found: layout.Layout, decimal: DecimalMark | None, delimiter: Delimiter, flag: str) -> Table:
    body, skip = found.body, int(found.side)
    width = len(body[0].cells) - skip
    require_buildable("the table", len(body), width)
    seen: dict[str, int] = {}
    index = np.array([[seen.setdefault(cell, len(seen)) for cell in line.cells[skip:]] for line in body])
    decimal = decimal or cells.decimal_mark(seen, delimiter, flag + "decimal")
    values = []
    for position, cell in enumerate(seen):
        try:
            values.append(numbers.parse(cell, decimal))
        except InputError as error:
            row, column = np.argwhere(index == position)[0]
            hint = ""
            if cell and not numbers.is_numeric(cell) and (row == 0 or column + skip == 0):
                hint = f" If it is a name, pass {flag}names to say where the names are."
            raise InputError(f"line {body[row].number}, column {column + skip + 1}: {error}{hint}") from None
    row_names = _names([line.cells[0] for line in body], "the first column") if found.side else None
    header = found.header
    column_names = _names(header.cells[-width:], f"line {header.number}") if header else None
    return Table(values, index, row_names, column_names, tuple(found.notes))


def _names(names: list[str], place: str) -> tuple[str, ...]:
    seen = set()
    for name in names:
        if not name or name in seen:
            fault = f"holds {numbers.shown(name)} twice" if name else "has an empty cell"
            raise InputError(
                f"{place} was read as names, but {fault}. Give each class its own name or, if these are "
                "data, fill in the missing cell."
            )
        seen.add(name)
    return tuple(names)


def _without_brackets(lines: list[tuple[int, str]]) -> list[tuple[int, str]]:
    """Turn ``[[0, 1], [1, 0]]`` and ``[0 1; 1 0]`` into one row a line."""
    if not lines or not re.match(r"\s*\[[\s\[]*([-+.\d]|$)", lines[0][1]) or "]" not in lines[-1][1][-3:]:
        return lines
    rows = [(number, row) for number, line in lines for row in re.split(r"\]\s*,?|;", line.replace("[", " "))]
    return [(number, row) for number, row in rows if row.strip()]


def _without_weka_shape(lines: list[Line], declared: bool) -> list[Line]:
    """Drop the line on which a Weka cost file gives its shape."""
    if len(lines) < 2 or len(lines[0].cells) != 2 or not all(map(str.isdecimal, lines[0].cells)):
        return lines
    rows, columns = len(lines) - 1, len(lines[1].cells)
    matches = lines[0].cells == [str(rows), str(columns)]
    if matches and (declared or columns != 2):
        return lines[1:]
    if matches and rows == 2:
        raise InputError(
            f"it is ambiguous whether line {lines[0].number} is data or the shape, as Weka writes it. "
            "Name the file .cost if it is the shape, or write it as 2.0 2.0 if it is data."
        )
    if declared and columns != 2:
        raise InputError(
            f"line {lines[0].number} gives the shape as {' x '.join(lines[0].cells)}, but the matrix "
            f"below is {rows} x {columns}. Correct one of them."
        )
    return lines


def _bit_strings(lines: list[Line]) -> layout.Layout | None:
    """The layout of a code whose words are strings of 0 and 1, or of +, - and 0."""
    is_word = [len(line.cells) <= 2 and bool(cells.CODE_WORD.fullmatch(line.cells[-1])) for line in lines]
    body = lines[is_word.index(True) :] if any(is_word) else []
    titles = lines[: len(lines) - len(body)]
    if not body or not all(is_word[len(titles) :]) or any(numbers.is_numeric(t.cells[-1]) for t in titles):
        return None
    longest = max(body, key=lambda line: len(line.cells[-1]))
    if len(longest.cells[-1]) < 2:
        return None
    for line in titles:
        if 2 * sum(symbol in _SIGNS for symbol in line.cells[-1]) >= len(line.cells[-1]):
            raise InputError(f"line {line.number} looks like a code word with a typo. Use 0 and 1, or +, - and 0.")
    for line in body:
        if len(line.cells[-1]) != len(longest.cells[-1]) or len(line.cells) != len(longest.cells):
            raise InputError(
                f"the code word on line {line.number} is not laid out as that on line {longest.number} is. "
                "If a spreadsheet dropped its leading zeros, restore them."
            )
    spread = [Line(line.number, line.cells[:-1] + [_SIGNS[bit] for bit in line.cells[-1]]) for line in body]
    return layout.Layout(spread, len(longest.cells) == 2, None, [])


def _array(content: bytes) -> NDArray[Any]:
    stream, npy = io.BytesIO(content), np.lib.format
    try:
        version = npy.read_magic(stream)
        shape, _, dtype = (npy.read_array_header_1_0 if version == (1, 0) else npy.read_array_header_2_0)(stream)
    except Exception as error:  # NumPy's header parser raises a wide range of types.
        raise InputError(f"the .npy header is damaged ({error}). Save the array again.") from None
    if dtype.kind not in "biuf" or len(shape) not in (1, 2):
        raise InputError(f"the array has shape {shape} and type {dtype}. Save a matrix of real numbers.")
    require_buildable("the array", shape[0], shape[1] if len(shape) == 2 else 1)
    try:
        array: NDArray[Any] = np.load(io.BytesIO(content), allow_pickle=False)
    except (ValueError, OverflowError) as error:
        raise InputError(f"the array is damaged ({error}). Save it again.") from None
    return array


def read_edges(path: Path) -> list[tuple[int, str, str]]:
    """Read a ``parent child`` pair a line, with the line's number."""
    lines = text.numbered_lines(text.decode(text.read_bytes(path)))
    splits = [cells.split(lines, delimiter)[0] for delimiter in cells.DELIMITERS]
    table = max(splits, key=lambda split: sum(len(line.cells) == 2 for line in split))
    if table and [cell.casefold() for cell in table[0].cells] == ["parent", "child"]:
        table = table[1:]
    if not table:
        raise InputError("the file holds no edges. Give a parent and a child on each line.")
    for line in table:
        if len(line.cells) != 2 or not all(line.cells):
            raise InputError(f"line {line.number} is not a pair of names. Give a parent and a child on each line.")
    return [(line.number, line.cells[0], line.cells[1]) for line in table]
