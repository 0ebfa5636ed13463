"""A user's own examples. The posterior is unknown, so models are judged on rows that were held out."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibjax._inputs import matrices
from calibjax._inputs.frames import in_order, is_frame, names_of_columns
from calibjax._inputs.matrices import ClassNames
from calibjax._inputs.specs import seed_number
from calibjax._types import Floats, Indices
from calibjax.errors import InputError, require_buildable
from calibjax.files import numbers, samples, tables
from calibjax.files.cells import Delimiter
from calibjax.files.headers import Names
from calibjax.files.numbers import DecimalMark
from calibjax.learning.distributions.distribution import Distribution, Nodes
from calibjax.learning.examples import checked_inputs, refuse_one_hot
from calibjax.learning.features import Box
from calibjax.losses import Loss
from calibjax.text import count, listed


@dataclass(frozen=True, eq=False, repr=False)
class Data(Distribution):
    """The last ``held_out`` rows are for judging. ``y`` indexes ``classes``, or the loss's labels once matched."""

    name: str
    x: Floats
    y: Indices
    held_out: int
    classes: tuple[str, ...]
    labels: int
    notes: tuple[str, ...] = ()
    is_ordered: bool = False
    """Whether the user declared the order of ``classes``."""
    tags: int = 0

    @property
    def box(self) -> Box:  # type: ignore[override]
        return Box.around(self.x[: -self.held_out])

    @property
    def largest_sample(self) -> int:
        return len(self.x) - self.held_out

    def require_size(self, size: int) -> None:
        if size > (most := self.largest_sample):
            raise InputError(
                f"{self.name} has {count(most, 'row')} for training, since {self.held_out:,} are held out. So a "
                f"sample cannot have {size:,}. Choose sizes up to {most}."
            )

    def nodes(self, count: int) -> Nodes:
        require_buildable("the table of the held-out labels", self.held_out, self.labels)
        seen = 1.0 * (self.y[-self.held_out :, None] == np.arange(self.labels))
        return Nodes(self.x[-self.held_out :], np.full(self.held_out, 1 / self.held_out), 1, seen)

    def matched_to(self, loss: Loss, names: ClassNames) -> "Data":
        if self.tags and 1 << self.tags != loss.labels:
            raise InputError(f"rows of {self.tags} tags do not match the labels of {loss.name}.")
        if len(self.classes) > loss.labels:
            raise InputError(
                f"{self.name} has {len(self.classes):,} classes, but the loss has {count(loss.labels, 'label')}."
            )
        order, notes = None if self.tags else matrices.positions(self.classes, names), self.notes
        indices = [numbers.whole(each) for each in self.classes]
        if order is None and not self.is_ordered and all(at is not None and 0 <= at < loss.labels for at in indices):
            order = [at or 0 for at in indices]
            notes += (
                ("The data's labels are numbers, and were read as the loss's rows, from 0.",)
                if names and not self.tags
                else ()
            )
        if order is None:
            order, notes = self._by_order(loss, names), (*notes, f"The labels, from 0, are {listed(self.classes)}.")
        if absent := sorted(set(range(min(loss.labels, 1000))) - set(order)):
            notes += (f"The data has no example of these labels, counted from 0: {listed(list(map(str, absent)))}.",)
        return replace(self, y=np.array(order)[self.y], labels=loss.labels, notes=notes)

    def _by_order(self, loss: Loss, names: ClassNames) -> list[int]:
        """Numbers have an order of their own. Words need a loss to which the order is nothing."""
        if names:
            unknown = next((each for each in self.classes if not matrices.positions((each,), names)), self.classes[0])
            raise InputError(f"the loss has no label {numbers.shown(unknown)}, which the data has. Name them alike.")
        if len(self.classes) < loss.labels:
            raise InputError(
                f"{self.name} has examples of {count(len(self.classes), 'label')}, but the loss has {loss.labels}. "
                "Number the classes from 0, or name the loss's labels."
            )
        treats_alike = np.array_equal(loss.relative_excess.floats, 1 - np.eye(loss.labels))
        if not (self.is_ordered or treats_alike or None not in map(numbers.whole, self.classes)):
            raise InputError(
                f"the data names its classes ({numbers.listing(list(self.classes))}), but the loss does not, so their "
                "order is unknown. Name the loss's labels, or number the classes from 0."
            )
        return list(range(loss.labels))

    def _draw(self, size: int, random: np.random.RandomState) -> tuple[Floats, NDArray[np.int64]]:
        self.require_size(size)
        rows = random.permutation(self.largest_sample)[:size]
        return self.x[rows], self.y[rows]

    def _posterior(self, x: Floats) -> Floats:
        raise InputError(f"{self.name} is a table of examples, so its posterior is unknown.")


def from_data(x: Any, y: Any, *, held_out: Any = 0.25, seed: int = 0, name: str = "data") -> Distribution:
    """Your own examples. A curve trains on subsamples, and reports the risk on rows that are held out.

    The Bayes risk is unknown here, so the result has a ``risk``, and no ``excess``, ``limit`` or ``population``.

    Args:
        x: The inputs, a row for each example.
        y: Their labels: indices from 0, names that the loss knows, or rows of tags. Other numbers and ordered
            categories are taken in order, and so are other names for the 0-1 loss, with a note.
        held_out: The share of the rows to judge on, drawn at random; or a test set ``(x, y)`` of its own.
        seed: Decides which rows are held out.
        name: What results call it.

    Returns:
        The distribution.

    Examples:
        >>> import calibjax as cj
        >>> cj.distributions.from_data([0.1, 0.4, 0.6, 0.9], ["well", "well", "ill", "ill"])
        <distribution data: 2 labels, 1 input>
    """
    parts = [(x, y), *([held_out] if isinstance(held_out, tuple | list) else [])]
    if len(parts[-1]) != 2:
        raise InputError("held_out is a share of the rows, or a pair (x, y).")
    if len(parts) == 2 and is_frame(x) and is_frame(held := parts[1][0]):
        parts[1] = in_order(held, names_of_columns(x)), parts[1][1]
        if names_of_columns(parts[1][0]) != names_of_columns(x):
            raise InputError("x and the held-out rows name their columns differently. Name them alike.")
    inputs = [checked_inputs(each) for each, _ in parts]
    labels = [label for rows, (_, each) in zip(inputs, parts, strict=True) for label in _as_text(each, len(rows))]
    if inputs[0].shape[1] != inputs[-1].shape[1]:
        raise InputError(f"x has {inputs[0].shape[1]} columns, but the held-out rows have {inputs[1].shape[1]}.")
    widths = {np.shape(each)[1] for _, each in parts if np.ndim(each) == 2 and np.shape(each)[1] > 1}
    if len(widths) > 1:
        raise InputError("y and the held-out labels have different numbers of tags.")
    tags, order, size = max(widths, default=0), np.arange(len(labels)), len(inputs[-1])
    if len(parts) == 1:
        order = np.random.RandomState(seed_number(seed)).permutation(order)
        size = round(matrices.fraction(held_out, "the share that is held out") * len(order))
        if not 0 < size < len(order):
            raise InputError(f"holding out {held_out} of {count(len(order), 'row')} must leave some on each side.")
    classes = sorted(set(labels), key=lambda each: (numbers.whole(each) or 0, each))
    ordered = getattr(getattr(y, "dtype", None), "ordered", False)
    if ordered:
        categories = _as_text(y.dtype.categories, len(y.dtype.categories))
        classes = [*categories, *(each for each in classes if each not in categories)]
    place = {each: at for at, each in enumerate(classes)}
    indices = np.array([place[each] for each in labels])
    return Data(
        name, np.vstack(inputs)[order], indices[order], size, tuple(classes), len(classes), (), bool(ordered), tags
    )


def read_data(
    path: str | os.PathLike[str],
    *,
    label: str | None = None,
    held_out: Any = 0.25,
    seed: int = 0,
    names: Names | None = None,
    delimiter: Delimiter | None = None,
    decimal: DecimalMark | None = None,
) -> Distribution:
    r""":func:`from_data` for a file.

    Args:
        path: A table with a row for each example. A column called ``id`` or ``index``, or with no name, is left out.
        label: The name of the labels' column, or its number from 1. By default it is the one with a name such as
            ``label``, ``class`` or ``target``, or else the only one that holds text.
        held_out: As in :func:`from_data`.
        seed: As in :func:`from_data`.
        names: Whether the first line holds names: ``"top"`` or ``"none"``. This and the next two are needed only for
            an ambiguous file.
        delimiter: As in :func:`read`.
        decimal: As in :func:`read`.

    Returns:
        The distribution.

    Examples:
        >>> from pathlib import Path
        >>> import calibjax as cj
        >>> _ = Path("examples.csv").write_text("age,class\n31,well\n45,well\n62,ill\n80,ill\n")
        >>> cj.distributions.read_data("examples.csv")
        <distribution examples.csv: 2 labels, 1 input>
    """
    with tables.blaming(path):
        form = tables.Format(names, delimiter, decimal, flag="--data-")
        x, y, notes = samples.read(Path(path), label if label is None else str(label), form)
        data = from_data(x, y, held_out=held_out, seed=seed, name=Path(path).name)
    assert isinstance(data, Data)
    return replace(data, notes=notes)


def _as_text(y: Any, rows: int) -> list[str]:
    labels = matrices.as_array(y)
    labels = labels[:, 0] if labels.shape[1:] == (1,) else labels
    if labels.ndim not in (1, 2) or len(labels) != rows:
        raise InputError(f"there are {rows:,} examples, but y has shape {labels.shape}. Give one label for each.")
    if labels.ndim == 2:
        if labels.shape[1] > 20 or not np.isin(labels, (0, 1)).all():
            raise InputError("rows of tags may have at most 20 entries, each 0 or 1.")
        refuse_one_hot(labels)
        labels = labels.astype(int) @ 2 ** np.arange(labels.shape[1])[::-1]
    texts = [str(int(each) if isinstance(each, bool) else each) for each in labels.tolist()]
    for at in (at for at, each in enumerate(texts) if each in ("nan", "None", "<NA>", "")):
        if not (isinstance(labels[at], str) and labels[at]):
            raise InputError(f"y[{at}] is missing. Give it a label, or remove its row.")
    whole = {each: numbers.whole(each) for each in set(texts)}
    return [each if whole[each] is None else str(whole[each]) for each in texts]
