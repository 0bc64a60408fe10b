"""Reading a table, also after a person or a spreadsheet has saved it again."""

import csv
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 100
"""Lines."""
_NOT_TEXT = re.compile(r"[\0\udc80-\udcff]")
_NOT_UTF8 = "not UTF-8 text (it may be UTF-16, a Windows code page or a workbook); save it as CSV UTF-8"


def read_table(path: Path, required: Sequence[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """The line number and the cells of each row of a CSV or JSON Lines file, by lower-case column name.

    The header is the first line that names every `required` column; it also tells the separator.
    """
    with path.open(encoding="utf-8-sig", errors="surrogateescape", newline="") as file:
        read = _read_json_lines if path.suffix.lower() == ".jsonl" else _read_csv
        yield from read(path, _text_lines(path, file), required)


def _text_lines(path: Path, file: Iterator[str]) -> Iterator[str]:
    for number, line in enumerate(file, 1):
        if _NOT_TEXT.search(line):
            raise ValueError(f"{path}, line {number}: {_NOT_UTF8}")
        yield line


def _read_csv(path: Path, lines: Iterator[str], required: Sequence[str]) -> Iterator[tuple[int, dict[str, str]]]:
    top = list(islice(lines, _HEADER_WITHIN))
    separator, header = _find_header(path, top, required)
    if repeated := [name for name in header if name and header.count(name) > 1]:
        raise ValueError(f"{path}: the column {repeated[0]} appears twice")
    reader, started, line = csv.reader(chain(top, lines), delimiter=separator, skipinitialspace=True), False, 1
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if _names(row) == header:  # again where two tables were joined
                started = True
            elif started and any(cells):
                if any(_holds_rows(cell, separator, len(header)) for cell in row if separator in cell):
                    raise ValueError(f"{path}, line {line}: a quotation mark is not closed, and swallows the next rows")
                if any(cells[len(header) :]):
                    raise ValueError(f"{path}, line {line}: more cells than the header has columns")
                yield line, dict(zip(header, cells + [""] * len(header), strict=False))
            line = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"{path}, line {line}: {error}; is a quotation mark not closed?") from error


def _find_header(path: Path, top: Sequence[str], required: Sequence[str]) -> tuple[str, list[str]]:
    missing = list(required)
    for separator in _SEPARATORS:
        with suppress(csv.Error):
            for header in map(_names, csv.reader(top, delimiter=separator, skipinitialspace=True)):
                missing = min(missing, [name for name in required if name not in header], key=len)
                if not missing:
                    return separator, header
    raise ValueError(f"{path} has no header with the columns {', '.join(missing)}")


def _holds_rows(cell: str, separator: str, columns: int) -> bool:
    """Whether a quoted cell ran on to the end of the file, or over a line that is a whole row."""
    counts = [line.count(separator) for line in cell.splitlines()[1:]]
    return any(count >= columns - 1 or (count and cell[-1] in "\r\n") for count in counts)


def _names(row: Sequence[str]) -> list[str]:
    return [cell.strip().lower() for cell in row]


def _read_json_lines(path: Path, lines: Iterator[str], required: Sequence[str]) -> Iterator[tuple[int, dict[str, str]]]:
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            row = {name.lower(): "" if value is None else str(value) for name, value in json.loads(line).items()}
        except (ValueError, AttributeError):
            raise ValueError(f"{path}, line {number}: not a JSON object in UTF-8") from None
        if missing := [name for name in required if name not in row]:
            raise ValueError(f"{path}, line {number}: no {', '.join(missing)}")
        yield number, row
