"""The results file. A figure that varies is a list, with a value from each round; a count is one number."""

import json
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

FORMAT_VERSION = 2

Results = dict[str, Any]
Row = dict[str, Any]


def new_results(machine: dict[str, Any], run: str) -> Results:
    """`cases` and `races` hold rows by their labels, and `failed` messages. Sides that took turns share their `run`."""
    date = datetime.now(UTC).isoformat(timespec="seconds")
    head = {"format_version": FORMAT_VERSION, "date": date, "run": run, "machine": machine}
    return head | {"cases": {}, "races": {}, "ceilings": {}, "failed": {}}


def read(path: Path) -> Results:
    results = json.loads(path.read_text())
    if not isinstance(results, dict) or results.get("format_version") != FORMAT_VERSION or "cases" not in results:
        raise ValueError(f"{path} is not a results file of this suite, in format version {FORMAT_VERSION}")
    return results


def write(results: Results, path: Path) -> None:
    path.write_text(json.dumps(results, indent=1))


def add_round(row: Row, figures: Mapping[str, float]) -> None:
    for name, value in figures.items():
        row.setdefault(name, []).append(float(value))


def label(row: Row) -> str:
    return f"{row['group']}/{row['name']} batch {row['batch']} {precision(row)}"


def precision(row: Row) -> str:
    return f"{row['dtype']} on {row['devices']}"


def matches(patterns: Sequence[str], *names: str) -> bool:
    return any(fnmatch(name, pattern) for name in names for pattern in patterns)


def may_match(patterns: Sequence[str], groups: Sequence[str]) -> bool:
    """Whether a name in one of these groups could match, so that the others need not be imported."""
    return matches([pattern.split("/")[0] if "/" in pattern else "*" for pattern in patterns], *groups)
