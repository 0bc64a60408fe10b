"""Results and findings as tables and plots."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from suite.judging import Finding
from suite.results import Results, Row, precision

_RACE_COLUMNS = {
    "ms": ("seconds", 1e3),
    "CPU ms": ("cpu_seconds", 1e3),
    "whole s": ("whole_seconds", 1),
    "MB, a tenth": ("peak_mb_for_a_tenth", 1),
    "MB": ("peak_mb", 1),
    "faces": ("faces", 1),
}


def table(rows: Iterable[dict[str, Any]]) -> str:
    """Markdown. Each row maps the headings to its cells."""

    rows = list(rows)
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(list(map(_text, row.values())) for row in rows)] if rows else []
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)


def _text(cell: Any) -> str:
    if isinstance(cell, float):
        return f"{cell:,.0f}" if cell >= 100 else f"{cell:.3g}"
    return "" if cell is None else str(cell)


def side_by_side(runs: Sequence[Results]) -> str:
    """A line for each compiled case of the usual grid. Each cell has every run's figure."""

    def cell(name: str, measure: str, unit: float) -> str:
        rows = (run["cases"].get(name) for run in runs)
        return " / ".join(_text(unit * np.median(row[measure])) if row else "none" for row in rows)

    lines: dict[str, dict[str, Any]] = {}
    for name, row in {name: row for run in runs for name, row in run["cases"].items()}.items():
        case, milliseconds = f"`{row['group']}/{row['name']}`", cell(name, "seconds", 1e3)
        if case not in lines:
            lines[case] = {"case": case, "batch": row["batch"], "compile s": cell(name, "compile_seconds", 1)}
            lines[case] |= {"ms": milliseconds} | dict.fromkeys(("small batch", "bfloat16", "more devices"))
        elif row["batch"] != lines[case]["batch"]:
            lines[case]["small batch"] = milliseconds
        else:
            lines[case]["more devices" if row["devices"] > 1 else "bfloat16"] = milliseconds
    return table(lines.values())


def page(*parts: str) -> str:
    return "\n\n".join(filter(None, parts)) + "\n"


def tables(results: Results) -> list[str]:
    return [
        table(
            {"ceiling": name, "GFLOP/s": top["flops_per_second"] / 1e9, "GB/s": top["bytes_per_second"] / 1e9}
            for name, top in results["ceilings"].items()
        ),
        table(_case_cells(row, results) for row in results["cases"].values()),
        table(_race_cells(row, results) for row in results["races"].values()),
        table({"failed": name, "because": message} for name, message in results["failed"].items()),
    ]


def _spread(row: Row) -> float | None:
    """The range of the rounds' times over their median, in percent."""
    return float(100 * np.ptp(row["seconds"]) / np.median(row["seconds"])) if len(row["seconds"]) > 1 else None


def _case_cells(row: Row, results: Results) -> dict[str, Any]:
    seconds, top = np.median(row["seconds"]), results["ceilings"][precision(row)]
    return {
        "case": f"{row['group']}/{row['name']}",
        **{name: row[name] for name in ("batch", "dtype", "devices")},
        "compile s": np.median(row["compile_seconds"]),
        "ms": 1e3 * seconds,
        "spread %": _spread(row),
        "CPU ms": 1e3 * np.median(row["cpu_seconds"]),
        "MB": row["peak_bytes"] / 1e6,
        "items/s": row["batch"] / seconds,
        "GFLOP/s": row["flops"] / seconds / 1e9,
        "FLOP %": 100 * row["flops"] / seconds / top["flops_per_second"],
        "GB/s": row["bytes"] / seconds / 1e9,
        "bytes %": 100 * row["bytes"] / seconds / top["bytes_per_second"],
        "loops": "yes" * row["has_loops"],
    }


def _race_cells(row: Row, results: Results) -> dict[str, Any]:
    first = next(other for other in results["races"].values() if other["name"] == row["name"])
    return {
        **{"work": row["name"], "tool": row["tool"], "items": row["items"]},
        **{name: unit * np.median(row[key]) if key in row else None for name, (key, unit) in _RACE_COLUMNS.items()},
        "spread %": _spread(row),
        "the first over it": np.median(first["seconds"]) / np.median(row["seconds"]),
    }


def comparison(before: Results, after: Results, findings: Sequence[Finding]) -> str:
    """Each row's ratios, then what is not fine, how the machines differ, and the count of each verdict."""
    ratios: dict[str, dict[str, float]] = {}
    for finding in findings:
        if finding.ratio is not None:
            ratios.setdefault(finding.row, {})[finding.measure] = finding.ratio
    measures = dict.fromkeys(measure for row in ratios.values() for measure in row)
    counts = Counter(finding.verdict for finding in findings)
    return page(
        table({"after over before": name} | {m: row.get(m) for m in measures} for name, row in ratios.items()),
        table(finding._asdict() for finding in findings if finding.verdict != "fine"),
        "\n".join(
            f"{key} was {value!r}, is {after['machine'].get(key)!r}"
            for key, value in before["machine"].items()
            if after["machine"].get(key) != value
        ),
        f"regressions: {counts['REGRESSION']}, unsure: {counts['unsure']}, fine: {counts['fine']}",
    )


def plot(results: Results, folder: Path) -> None:
    for group in dict.fromkeys(row["group"] for row in results["cases"].values()):
        figure_of(results, group).savefig(folder / f"{group}.png", dpi=100)


def figure_of(results: Results, group: str) -> Figure:
    """Each case's items a second and, if XLA's counts hold for any, its share of the nearer ceiling."""
    rows = [_case_cells(row, results) | row for row in results["cases"].values() if row["group"] == group]
    names, largest = list(dict.fromkeys(row["name"] for row in rows)), max(row["batch"] for row in rows)
    shares = [(row, max(row["FLOP %"], row["bytes %"])) for row in rows if not row["has_loops"]]
    panels = [("items a second; larger dots are larger batches", "log", [(row, row["items/s"]) for row in rows])]
    panels += [("% of the nearer ceiling, for programs without loops", "linear", shares)] * bool(shares)
    figure = Figure(figsize=(11, 1.8 + 0.25 * len(names)), layout="constrained")
    all_axes = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axes, (title, scale, dots) in zip(all_axes, panels, strict=True):
        for kind in dict.fromkeys(map(precision, rows)):
            some = [(row, value) for row, value in dots if precision(row) == kind]
            heights = [names.index(row["name"]) for row, _ in some]
            sizes = [12 + 50 * np.log(row["batch"]) / np.log(largest + 1) for row, _ in some]
            axes.scatter([value for _, value in some], heights, sizes, alpha=0.7, label=kind)
        axes.set(xscale=scale, xlabel=title, ylim=(len(names), -1))
        axes.set_xlim(left=0 if scale == "linear" else None)
        axes.grid(alpha=0.3)
    all_axes[0].set_yticks(range(len(names)), names)
    figure.suptitle(f"{group}: {results['machine']['device']}")
    figure.legend(*all_axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    return figure
