"""Reading the faces of videos back from a table of results."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from jaxface.io.table_reader import Wanted, read_table

_REQUIRED = ("source", "frame", "time_s", "status", "face")
_EMPTY = ("", "na", "nan")
"""R and NumPy write an empty cell as a word."""


class Clip:
    """What the rows so far tell of one video, with or without faces and in any order."""

    def __init__(self, source: str, frame: int, time_s: float) -> None:
        self.source = source
        self._first = self._last = frame, time_s
        self._stride = 0

    def add(self, frame: int, time_s: float) -> None:
        self._stride = math.gcd(self._stride, frame - self._first[0])
        self._first, self._last = min(self._first, (frame, time_s)), max(self._last, (frame, time_s))

    @property
    def stride(self) -> int:
        """Frames from one analysed frame to the next: more than 1 after `--every`."""
        return self._stride or 1

    @property
    def step_s(self) -> float:
        """The mean time from one analysed frame to the next."""
        return (self._last[1] - self._first[1]) * self.stride / max(self._last[0] - self._first[0], 1)


class TrackRow(NamedTuple):
    line: int
    clip: Clip
    face: int
    frame: int
    time_s: float
    values: dict[str, float]
    """The wanted columns that the table has, by lower-case name. An empty cell is NaN."""


def read_tracks(path: Path, wanted: Wanted) -> Iterator[TrackRow]:
    """The rows of faces in videos, in the table's order. Photos have no time and are left out."""
    clips: dict[str, Clip] = {}
    found = False
    for line, cells in read_table(path, _REQUIRED, wanted):
        source, status = cells.pop("source"), cells.pop("status")
        try:
            if status.lower() not in ("ok", "no_face", "error"):
                raise ValueError(f"the status {status!r} is not ok, no_face or error")
            values = {name: _number(name, cell) for name, cell in cells.items()}
            if status.lower() == "error" or math.isnan(time_s := values.pop("time_s")):
                continue
            frame = _whole("frame", values.pop("frame"), cells)
            clip = clips.get(source) or clips.setdefault(source, Clip(source, frame, time_s))
            clip.add(frame, time_s)
            if status.lower() == "ok":
                found = True
                yield TrackRow(line, clip, _whole("face", values.pop("face"), cells), frame, time_s, values)
        except ValueError as error:
            raise ValueError(f"{path}, line {line}: {error}") from None
    if not found:
        raise ValueError(f"{path} holds no faces from a video")


def _number(name: str, cell: str) -> float:
    if not cell:
        return math.nan
    try:
        if math.isfinite(value := float(cell.replace(",", "."))):
            return value
    except ValueError:
        pass
    if cell.lower() in _EMPTY:
        return math.nan
    raise ValueError(f"{name} is {cell!r}, not a number")


def _whole(name: str, value: float, cells: dict[str, str]) -> int:
    if not value.is_integer():
        raise ValueError(f"{name} is {cells[name]!r}, not a whole number")
    return int(value)
