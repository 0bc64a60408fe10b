"""Results as tables and plots, and the comparison of two runs."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

Results = dict[str, Any]
_TOLERATED = 0.2
"""Slower by more than this, and by more than both runs' spreads together, is a regression."""


def label(row: dict[str, Any]) -> str:
    return f"{row['group']}/{row['name']} batch {row['batch']} {row['dtype']} on {row['devices']}"


def tables(results: Results) -> str:
    """Markdown."""
    ceilings = {(row["dtype"], row["devices"]): row["ceiling"] for row in results["cases"]}
    fast = {row["name"]: row for row in results["commands"] if row["tool"] == "fast"}
    parts = [
        _table(
            ("ceiling", "devices", "GFLOP/s", "GB/s"),
            ((*key, top["flops_per_second"] / 1e9, top["bytes_per_second"] / 1e9) for key, top in ceilings.items()),
        ),
        _table(
            (
                "case",
                "batch",
                "dtype",
                "devices",
                "compile s",
                "ms",
                "spread %",
                "items/s",
                "GFLOP/s",
                "%",
                "GB/s",
                "%",
                "loops",
            ),
            (
                (
                    *(f"{r['group']}/{r['name']}", r["batch"], r["dtype"], r["devices"], r["compile_seconds"]),
                    *(1e3 * r["seconds"], 100 * r["spread"], r["items_per_second"]),
                    *(r["flops_per_second"] / 1e9, 100 * r["flops_share"]),
                    *(r["bytes_per_second"] / 1e9, 100 * r["bytes_share"], "yes" * r["has_loops"]),
                )
                for r in results["cases"]
            ),
        ),
        _table(
            ("work", "batch", "ms", "peer", "its ms", "times faster"),
            (
                (r["name"], r["batch"], 1e3 * ours, r["peer"], 1e3 * theirs, theirs / ours)
                for r in results["rivals"]
                for ours, theirs in [(r["ours"]["seconds"], r["theirs"]["seconds"])]
            ),
        ),
        _table(
            (
                "input",
                "tool",
                "items",
                "with a face",
                "ms each",
                "spread %",
                "CPU ms",
                "fast over it",
                "whole s",
                "fast over it",
                "MB, a tenth",
                "MB",
            ),
            (
                (
                    *(r["name"], r["tool"], r["items"], r["items_with_a_face"], 1e3 * r["seconds"], 100 * r["spread"]),
                    *(1e3 * r["cpu_seconds"], fast[r["name"]]["seconds"] / r["seconds"]),
                    *(r["whole_seconds"], fast[r["name"]]["whole_seconds"] / r["whole_seconds"]),
                    *(r["peak_mb_for_a_tenth"], r["peak_mb"]),
                )
                for r in results["commands"]
            ),
        ),
        _table(
            ("growth in", "from", "to", "times the time"),
            ((r["name"], *r["items"], r["ratio"]) for r in results["growth"]),
        ),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    def text(cell: Any) -> str:
        return (f"{cell:,.0f}" if cell >= 100 else f"{cell:.3g}") if isinstance(cell, float) else str(cell)

    cells = [list(map(text, row)) for row in rows]
    lines = [header, ["---"] * len(header), *cells] if cells else []
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)


def plot(results: Results, folder: Path) -> None:
    """`GROUP.png`: each case's items a second, and its share of whichever ceiling it comes nearer to."""
    for group in dict.fromkeys(row["group"] for row in results["cases"]):
        rows = [row for row in results["cases"] if row["group"] == group]
        names = list(dict.fromkeys(row["name"] for row in rows))
        figure = Figure(figsize=(11, 1.8 + 0.25 * len(names)), layout="constrained")
        rate, share = figure.subplots(1, 2, sharey=True)
        largest = max(row["batch"] for row in rows)
        for dtype, devices in dict.fromkeys((row["dtype"], row["devices"]) for row in rows):
            some = [row for row in rows if (row["dtype"], row["devices"]) == (dtype, devices)]
            heights, sizes = (
                [names.index(r["name"]) for r in some],
                [12 + 50 * np.log(r["batch"]) / np.log(largest + 1) for r in some],
            )
            rate.scatter(
                [r["items_per_second"] for r in some], heights, sizes, alpha=0.7, label=f"{dtype} on {devices}"
            )
            share.scatter(
                [np.nan if r["has_loops"] else 100 * max(r["flops_share"], r["bytes_share"]) for r in some],
                heights,
                sizes,
                alpha=0.7,
            )
        rate.set(xscale="log", xlabel="items a second; larger dots are larger batches", ylim=(len(names), -1))
        rate.set_yticks(range(len(names)), names)
        share.set(xlabel="% of the nearer ceiling, for programs without loops", xlim=(0, None))
        for axes in (rate, share):
            axes.grid(alpha=0.3)
        figure.suptitle(f"{group}: {results['machine']['device']}")
        figure.legend(loc="outside lower center", ncols=4)
        figure.savefig(folder / f"{group}.png", dpi=100)


def compare(before: Results, after: Results) -> tuple[str, int]:
    """A table of jaxface's times in both, and the number of regressions."""
    old, new = _times(before), _times(after)
    rows = []
    for name in (name for name in old if name in new):
        ratio, noise = new[name]["seconds"] / old[name]["seconds"], old[name]["spread"] + new[name]["spread"]
        flag = "REGRESSION" * (ratio > 1 + max(_TOLERATED, noise))
        rows.append((name, 1e3 * old[name]["seconds"], 1e3 * new[name]["seconds"], ratio, flag))
    if not rows:
        raise ValueError("the two results have no measurement in common")
    notes = [
        f"{len(only)} only {when}" for when, only in (("before", old.keys() - new), ("after", new.keys() - old)) if only
    ]
    notes += [
        f"{key} was {value}, is {after['machine'].get(key)}"
        for key, value in before["machine"].items()
        if after["machine"].get(key) != value
    ]
    return "\n".join([_table(("", "ms before", "ms after", "ratio", ""), rows), *notes]), sum(
        bool(row[-1]) for row in rows
    )


def _times(results: Results) -> dict[str, dict[str, float]]:
    ours = [row for row in results["commands"] if row["tool"] in ("fast", "accurate")]
    return (
        {label(row): row for row in results["cases"]}
        | {f"rival/{row['name']} batch {row['batch']}": row["ours"] for row in results["rivals"]}
        | {f"command/{row['name']} {row['tool']} {row['items']}": row for row in ours}
    )
