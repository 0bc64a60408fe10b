"""Reading a table, also after a person or a spreadsheet has saved it again."""

import csv
import json
from collections.abc import Iterator, Sequence
from pathlib import Path

_SEPARATORS = ",;\t|"


def read_table(path: Path, required: Sequence[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """The line number and the cells of each row of a CSV or JSON Lines file, by lower-case column name.

    The header is the first line that names every `required` column; it also tells the separator.
    """
    with path.open(encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
        read = _read_json_lines if path.suffix.lower() == ".jsonl" else _read_csv
        yield from read(path, file, required)


def _read_csv(path: Path, lines: Iterator[str], required: Sequence[str]) -> Iterator[tuple[int, dict[str, str]]]:
    above, separator, header = _find_header(path, lines, required)
    if repeated := [name for name in header if name and header.count(name) > 1]:
        raise ValueError(f"{path}, line {above}: the column {repeated[0]} appears twice")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells[len(header) :]):
                raise ValueError(f"{path}, line {above + reader.line_num}: more cells than the header has columns")
            # A header again is where two tables were joined.
            if any(cells) and [cell.lower() for cell in cells] != header:
                yield above + reader.line_num, dict(zip(header, cells + [""] * len(header), strict=False))
    except csv.Error as error:
        raise ValueError(f"{path}, line {above + reader.line_num}: {error}") from error


def _find_header(path: Path, lines: Iterator[str], required: Sequence[str]) -> tuple[int, str, list[str]]:
    missing = list(required)
    for number, line in enumerate(lines, 1):
        if "\0" in line:
            raise ValueError(f"{path} is not UTF-8 text (it may be UTF-16 or a workbook); save it as CSV UTF-8")
        for separator in _SEPARATORS:
            header = [cell.strip().strip('"').strip().lower() for cell in line.split(separator)]
            missing = min(missing, [name for name in required if name not in header], key=len)
            if not missing:
                return number, separator, header
    raise ValueError(f"{path} has no header with the columns {', '.join(missing)}")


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
