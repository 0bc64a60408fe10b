"""Reading a table, also after a person or a spreadsheet has saved it again."""

import csv
import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 100
"""Lines."""
_NOT_TEXT = re.compile(r"[\0\udc80-\udcff]")
_NOT_UTF8 = "not UTF-8 text (it may be UTF-16, a Windows code page or a workbook); save it as CSV UTF-8"

Rows = Iterator[tuple[int, dict[str, str]]]
Wanted = Callable[[str], bool]


def read_table(path: Path, required: Sequence[str], wanted: Wanted = lambda name: True) -> Rows:
    """The line number and the cells of each row of a CSV or JSON Lines file, by lower-case column name.

    The header is the first line that names every `required` column; it also tells the separator. Of the other
    columns, only the `wanted` ones are read, which is much faster on a wide table.
    """
    with path.open(encoding="utf-8-sig", errors="surrogateescape", newline="") as file:
        read = _read_json_lines if path.suffix.lower() == ".jsonl" else _read_csv
        yield from read(path, _text_lines(path, file), required, lambda name: name in required or wanted(name))


def _text_lines(path: Path, file: Iterator[str]) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(file, 1):
        if "\0" in line or (not line.isascii() and _NOT_TEXT.search(line)):
            raise ValueError(f"{path}, line {number}: {_NOT_UTF8}")
        yield number, line


def _read_csv(path: Path, lines: Iterator[tuple[int, str]], required: Sequence[str], wanted: Wanted) -> Rows:
    top = list(islice(lines, _HEADER_WITHIN))
    separator, header = _find_header(path, [line for _, line in top], required)
    if repeated := [name for name, times in Counter(header).items() if name and times > 1]:
        raise ValueError(f"{path}: the column {repeated[0]} appears twice")
    places = {name: place for place, name in enumerate(header) if wanted(name)}
    lines, started, key = chain(top, lines), False, header.index(required[0])
    for number, line in lines:
        if quoted := '"' in line:
            row = _quoted_row(f"{path}, line {number}", chain([line], (more for _, more in lines)), separator)
        else:
            row = line.split(separator)
        if len(row) > key and row[key].strip().lower() == required[0] and _names(row) == header:
            started = True  # again where two tables were joined
        elif started and any(map(str.strip, row)):
            if quoted and any(_holds_rows(cell, separator, len(header)) for cell in row if separator in cell):
                raise ValueError(f"{path}, line {number}: a quotation mark is not closed, and swallows the next rows")
            if any(map(str.strip, row[len(header) :])):
                raise ValueError(f"{path}, line {number}: more cells than the header has columns")
            row += [""] * (len(header) - len(row))
            yield number, {name: row[place].strip() for name, place in places.items()}


def _quoted_row(where: str, lines: Iterator[str], separator: str) -> list[str]:
    """Takes as many lines as the row has."""
    try:
        return next(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    except csv.Error as error:
        raise ValueError(f"{where}: {error}; is a quotation mark not closed?") from error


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


def _read_json_lines(path: Path, lines: Iterator[tuple[int, str]], required: Sequence[str], wanted: Wanted) -> Rows:
    keys, names = None, {}
    for number, line in lines:
        if line.isspace():
            continue
        try:
            row = json.loads(line)
            if row.keys() != keys:
                keys, names = row.keys(), {key.lower(): key for key in row if wanted(key.lower())}
        except (ValueError, AttributeError):
            raise ValueError(f"{path}, line {number}: not a JSON object in UTF-8") from None
        if missing := [name for name in required if name not in names]:
            raise ValueError(f"{path}, line {number}: no {', '.join(missing)}")
        yield number, {name: "" if row[key] is None else str(row[key]) for name, key in names.items()}
