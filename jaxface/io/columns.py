"""How the arrays that heads give become the columns of a table."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

SHOWN_FROM = 0.5
_FEW = 12
"""Python rounds fewer values than this faster than NumPy does."""


@dataclass(frozen=True)
class Column:
    """Puts one of a head's outputs into a table: a column for each of its values, or one column of words.

    An output without a `Column` gets its own name, or `NAME_0`, `NAME_1` and so on if it has several values.

    >>> corner = jaxface.Column("corner", ("corner_x", "corner_y"), digits=1)
    >>> side = jaxface.Column("side", ("side",), labels=("left", "right"))
    """

    output: str
    """The name of the head's array."""
    names: tuple[str, ...]
    """One for each of the array's values; with `labels`, just one."""
    digits: int | None = None
    """Decimals in a file. By default, all that the value has."""
    labels: tuple[str, ...] = ()
    """Words to write instead of a number: an integer or a boolean picks one, and so does the largest value of a vector
    with one for each word. An integer that picks none leaves the cell empty."""
    shown_if: str | None = None
    """Another output. Where the model gives it and it is below 0.5, the cells hold `otherwise`."""
    otherwise: str | None = None
    """A word, or None for an empty cell."""

    def __post_init__(self) -> None:
        for name in ("names", "labels"):  # a static part of a pytree must be hashable
            words = getattr(self, name)
            object.__setattr__(self, name, (words,) if isinstance(words, str) else tuple(words))

    def fits(self, shape: tuple[int, ...], dtype: Any) -> bool:
        """Whether it can show an output that has this shape for one face."""
        if not self.labels:
            return len(self.names) == math.prod(shape)
        return len(self.names) == 1 and (shape == (len(self.labels),) if shape else np.dtype(dtype).kind in "biu")

    def cells(self, outputs: Mapping[str, Any], *, rounded: bool = False) -> list[list[Any]]:
        """A row for each face, from outputs whose first axis is the face."""
        values = np.asarray(outputs[self.output])
        if self.labels:
            picks = (values.argmax(axis=1) if values.ndim > 1 else values.astype(int)).tolist()
            rows = [[self.labels[pick] if 0 <= pick < len(self.labels) else None] for pick in picks]
        else:
            cells, width = numbers(values, self.digits) if rounded else values.ravel().tolist(), len(self.names)
            rows = [cells[row * width : (row + 1) * width] for row in range(len(values))]
        if self.shown_if is None or self.shown_if not in outputs:
            return rows
        shown = zip(rows, np.ravel(outputs[self.shown_if]).tolist(), strict=True)
        return [row if chance >= SHOWN_FROM else [self.otherwise] * len(row) for row, chance in shown]


def cells_by_name(columns: Sequence[Column], outputs: Mapping[str, Any], *, rounded: bool = False) -> dict[str, list]:
    """The cells of each of the table's columns."""
    parts = [(column.names, column.cells(outputs, rounded=rounded)) for column in columns]
    return {name: [row[place] for row in rows] for names, rows in parts for place, name in enumerate(names)}


def numbers(values: np.ndarray, digits: int | None) -> list[Any]:
    """An array as a flat list for a file. A value that is not finite becomes None, which JSON can hold too."""
    if values.dtype.kind in "biu":
        return values.astype(int).ravel().tolist()
    if digits is None:  # by way of text, a float32 keeps its shortest form
        cells = values.astype(np.float32).astype(str).astype(float).ravel().tolist()
    elif values.size < _FEW:
        cells = [round(float(value), digits) for value in values.ravel().tolist()]
    else:
        cells = values.astype(float).round(digits).ravel().tolist()
    return cells if math.isfinite(sum(cells)) else [cell if math.isfinite(cell) else None for cell in cells]
