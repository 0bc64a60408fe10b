"""Reading the table of a run that was stopped, to find where it goes on."""

import csv
import json
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxface.io.results import BOX_COLUMNS, POINT_COLUMNS, FaceRecord, FrameRecord, Layout
from jaxface.io.runs.journal import cannot_resume
from jaxface.io.table_writer import as_in_csv, csv_header

_OVERLAP_S, _OVERLAP_FRAMES = 5.0, 20
"""Longer than the tracker remembers a hidden face."""

_FRAME, _TIME, _STATUS, _FACE = 1, 2, 3, 5


class _Row(NamedTuple):
    offset: int
    source: int
    """Its place among the run's sources."""
    frame: int
    time_s: float | None
    face: int | None
    cells: list[Any]


@dataclass
class Restart:
    """The table's last photo or frame may lack some of its rows, so the run goes on with that one."""

    size: int = 0
    """The bytes that are kept."""
    source: int = 0
    frame: int = 0
    records: int = 0
    faces: int = 0
    errors: int = 0
    """These three count what is kept."""
    next_id: int = 0
    """Above every id that the source's kept rows have."""
    overlap: list[FrameRecord] = field(default_factory=list)
    """The last seconds of those rows, if the source is a clip."""


class KeptRows:
    """A table that `TableWriter` wrote for these sources and columns. Anything else raises `ValueError`."""

    def __init__(self, path: Path, sources: Sequence[str], head_columns: Sequence[str]) -> None:
        self._path, self._sources, self._heads = path, sources, head_columns
        self._columns, self._is_csv = Layout(head_columns).columns, path.suffix.lower() == ".csv"
        self.has_errors = False
        self.restart = self._find_restart()

    def of_last_source(self) -> Generator[FrameRecord, None, None]:
        """The kept records of the source with which the run goes on."""
        for rows in self._frames():
            if rows[0].offset >= self.restart.size:
                return
            if rows[0].source == self.restart.source:
                yield self._record(rows)

    def _find_restart(self) -> Restart:
        restart, last = Restart(), None
        overlap: deque[list[_Row]] = deque()
        for rows in self._frames():
            if last:
                ids = [row.face for row in last if row.face is not None]
                restart.records += 1
                restart.faces += len(ids)
                restart.errors += last[0].cells[_STATUS] == "error"
                restart.next_id = max(restart.next_id, max(ids, default=-1) + 1)
                if (time_s := last[0].time_s) is not None:
                    overlap.append(last)
                    while len(overlap) > _OVERLAP_FRAMES and time_s - (overlap[0][0].time_s or 0) > _OVERLAP_S:
                        overlap.popleft()
            if rows[0].source != restart.source:
                restart.next_id = 0
                overlap.clear()
            restart.size, restart.source, restart.frame = rows[0].offset if last else 0, rows[0].source, rows[0].frame
            self.has_errors |= rows[0].cells[_STATUS] == "error"
            last = rows
        restart.overlap = [self._record(rows) for rows in overlap]
        return restart

    def _frames(self) -> Iterator[list[_Row]]:
        return (list(rows) for _, rows in groupby(self._rows(), lambda row: (row.source, row.frame)))

    def _rows(self) -> Iterator[_Row]:
        names = [as_in_csv(source) if self._is_csv else source for source in self._sources]
        source, frame = 0, 0
        for number, (offset, line) in enumerate(self._lines(), 1):
            try:
                if self._is_csv and number == 1:
                    if line.decode() != csv_header(self._columns):
                        raise ValueError
                    continue
                cells = self._cells(line.decode())
                if cells[0] != names[source]:
                    source, frame = source + 1, 0
                if cells[0] != names[source] or int(cells[_FRAME]) < frame:
                    raise ValueError
                frame, time_s, face = int(cells[_FRAME]), _typed(cells[_TIME]), _typed(cells[_FACE])
                row = _Row(offset, source, frame, time_s and float(time_s), face if face is None else int(face), cells)
            except (ValueError, LookupError, TypeError, csv.Error):
                raise cannot_resume(self._path, f"row {number:,} is not as the run wrote it") from None
            yield row

    def _cells(self, line: str) -> list[Any]:
        row: Any = next(csv.reader([line])) if self._is_csv else json.loads(line)
        if len(row) != len(self._columns):
            raise ValueError
        return row if self._is_csv else [row[name] for name in self._columns]

    def _lines(self) -> Iterator[tuple[int, bytes]]:
        """The whole rows, with their offsets. Inside a CSV file's quotes, a row goes on past a line's end."""
        offset, parts, quotes = 0, [], 0
        with self._path.open("rb") as file:
            for part in file:
                parts.append(part)
                quotes += self._is_csv and part.count(b'"')
                if part.endswith(b"\n") and not quotes % 2:
                    yield offset, (line := b"".join(parts))
                    offset, parts = offset + len(line), []

    def _record(self, rows: Sequence[_Row]) -> FrameRecord:
        faces = []
        for row in (row for row in rows if row.face is not None):
            cells = dict(zip(self._columns, row.cells, strict=True))
            face, score, *box = (float(cells[name]) for name in BOX_COLUMNS)
            points = np.array([cells[name] for name in POINT_COLUMNS], np.float32).reshape(3, -1)
            heads = {name: _typed(cells[name]) if self._is_csv else cells[name] for name in self._heads}
            faces.append(FaceRecord(int(face), score, np.array(box, np.float32), points[:2].T, points[2], heads))
        return FrameRecord(self._sources[rows[0].source], rows[0].frame, rows[0].time_s, faces)


def _typed(cell: Any) -> Any:
    """A CSV cell as the number, word or None that it stands for."""
    if isinstance(cell, str):
        with suppress(ValueError):
            return int(cell) if cell.isdecimal() else float(cell)
    return None if cell == "" else cell
