"""Streaming results to CSV or JSON Lines, so that what is on disk is always whole rows."""

import csv
import io
import json
import os
import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from jaxface.io.inputs import refuse_overwriting
from jaxface.io.results import FrameRecord, Layout

TABLE_SUFFIXES = (".csv", ".jsonl")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n", " ")


class TableWriter:
    """Writes each frame's rows as they come.

    An earlier file at `path` is replaced only once something has been analysed and its rows are on
    disk. Until then, error rows wait in memory. With `keep`, that many bytes of it stay and the rows follow them.
    `starting` is entered around the first write.
    """

    def __init__(
        self,
        path: Path,
        head_columns: Sequence[str],
        *,
        keep: int = 0,
        starting: Callable[[], AbstractContextManager[None]] | None = None,
    ) -> None:
        self._path, self._layout = path.resolve(), Layout(head_columns)
        self._texts = [place for place, name in enumerate(self._layout.columns) if name in ("error", *head_columns)]
        self._is_csv = path.suffix.lower() == ".csv"
        self._waiting = csv_header(self._layout.columns) if self._is_csv and not keep else ""
        self._file: io.FileIO | None = None
        self._size, self._starting = keep, starting or nullcontext

    @property
    def started(self) -> bool:
        """Whether the file at `path` is this run's."""
        return self._file is not None

    def write(self, record: FrameRecord) -> None:
        table = list(self._layout.rows(record))
        if self._is_csv:
            for row in table:
                row[0] = _as_path(record.source)
                for place in self._texts:
                    row[place] = _as_text(row[place])
            text = _csv(table)
        else:
            text = "".join(json.dumps(dict(zip(self._layout.columns, row, strict=True))) + "\n" for row in table)
        if self._file:
            self._append(self._file, text)
        elif record.error and not self._size and self._path.is_file():
            self._waiting += text
        else:
            with self._starting():
                self._start(self._waiting + text)

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _start(self, text: str) -> None:
        if is_stream(self._path):
            self._file = io.FileIO(self._path, "w")
            self._append(self._file, text)
        elif self._size:
            self._file = io.FileIO(self._path, "a")
            self._file.truncate(self._size)
            self._append(self._file, text)
        else:
            self._size = replace_whole(self._path, text)
            self._file = io.FileIO(self._path, "a")

    def _append(self, file: io.FileIO, text: str) -> None:
        data = text.encode(errors="backslashreplace")
        try:
            done = 0
            while done < len(data):
                done += file.write(data[done:])
        except BaseException:
            if self._path.is_file():
                file.truncate(self._size)
            raise
        self._size += len(data)


def is_stream(path: Path) -> bool:
    """Whether it is a pipe or a device."""
    return path.exists() and not path.is_file()


def csv_header(columns: Sequence[str]) -> str:
    return _csv([map(_as_text, columns)])


def as_in_csv(source: str) -> str:
    """A source as it reads back from a CSV file."""
    return _as_path(source).encode(errors="backslashreplace").decode()


def check_table_path(path: Path, inputs: Sequence[str | Path]) -> None:
    """Raise `ValueError` unless a table may be written there."""
    refuse_overwriting(inputs, [path])
    if path.suffix.lower() not in TABLE_SUFFIXES or path.is_dir():
        raise ValueError(f"--output must be a file that ends in {' or '.join(TABLE_SUFFIXES)}, got {path}")
    if path.exists() and not os.access(path, os.W_OK):
        raise ValueError(f"{path} is read-only")


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    """A whole table whose first column is the source. A cell that a row lacks is empty."""
    table = ([row.get(name) for name in columns] for row in rows)
    if path.suffix.lower() == ".csv":
        text = _csv([columns, *([_as_path(source), *map(_as_text, rest)] for source, *rest in table)])
    else:
        text = "".join(json.dumps(dict(zip(columns, row, strict=True))) + "\n" for row in table)
    if is_stream(path):
        path.write_bytes(text.encode(errors="backslashreplace"))
    else:
        replace_whole(path.resolve(), text)


def replace_whole(path: Path, text: str) -> int:
    """An earlier file stays until the new one is whole. Returns the size in bytes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".jaxface-{os.getpid()}.partial")
    try:
        with partial.open("xb") as file:
            if path.exists():
                shutil.copymode(path, partial)
            size = file.write(text.encode(errors="backslashreplace"))
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    return size


def _as_path(source: Any) -> str:
    """A spreadsheet would run some names as formulas. After "./" they are text, and the same path."""
    return "./" * source.startswith(_FORMULA_STARTS) + source


def _as_text(cell: Any) -> Any:
    """A user's class name, too, must not become a formula."""
    return "'" + cell if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell


def _csv(table: Iterable[Iterable[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(table)
    return text.getvalue()
