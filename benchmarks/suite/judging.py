"""Whether a second set of results is worse than a first."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import stdtrit

from suite.results import Results, Row

Verdict = Literal["fine", "unsure", "REGRESSION"]

_CONFIDENCE = 0.99
_IN_ALTERNATION = {"seconds": (1.05, 1.15), "cpu_seconds": (1.05, 1.15), "compile_seconds": (1.25, 2.0)}
"""A regression if the ratio's whole interval lies above the first; otherwise fine if it lies below the second."""
_APART = {"seconds": (1.2, 1.8), "cpu_seconds": (1.2, 1.8), "compile_seconds": (1.5, 3.0), "peak_mb": (1.1, 1.5)}
"""The same for two separate runs, between which the machine's own speed drifts."""
_COUNTS, _MOST_GROWTH, _NEGLIGIBLE = ("flops", "bytes", "peak_bytes"), 1.05, 1024
_MOST_APART = {"float32": 0.01, "bfloat16": 0.1}
"""Between two results, over their size. Rounding alone flips a few ReLUs."""
_ROUNDING = 1e-6


class Finding(NamedTuple):
    row: str
    measure: str
    verdict: Verdict
    ratio: float | None = None
    """After over before. For `result`, the distance between the two over their size."""
    detail: str = ""


def judge(before: Results, after: Results) -> list[Finding]:
    """A finding for each measure of each row of jaxface's in `before`, and for each row that failed in `after`."""
    old, new = _own_rows(before), _own_rows(after)
    findings = [
        Finding(name, "missing", "REGRESSION", detail=after["failed"].get(name, ""))
        for name in old | after["failed"]
        if name not in new
    ]
    findings += [
        Finding(name, "failed before", "unsure", detail=message)
        for name, message in before["failed"].items()
        if name not in after["failed"]
    ]
    paired = before["run"] == after["run"]
    return findings + [f for name in old if name in new for f in _judge_row(name, old[name], new[name], paired=paired)]


def status(findings: Sequence[Finding]) -> int:
    """The exit status: 1 with a regression, otherwise 3 if something could not be decided."""
    verdicts = {finding.verdict for finding in findings}
    return 1 if "REGRESSION" in verdicts else 3 if "unsure" in verdicts else 0


def interval(before: Sequence[float], after: Sequence[float], *, paired: bool) -> tuple[float, float, float]:
    """The ratio, between the ends of its confidence interval: Student's on the logarithms, or Welch's if not paired."""
    if min(*before, *after) <= 0:  # a difference of two short runs can be
        return 0, np.nan, np.inf
    old, new = np.log(before), np.log(after)
    samples, centre = [new - old] if paired else [old, new], new.mean() - old.mean()
    if min(map(len, samples)) < 2:
        return 0, float(np.exp(centre)), np.inf
    variances = np.array([sample.var(ddof=1) / len(sample) for sample in samples]) + 1e-18
    freedom = variances.sum() ** 2 / np.sum(variances**2 / [len(sample) - 1 for sample in samples])
    half = stdtrit(freedom, (1 + _CONFIDENCE) / 2) * np.sqrt(variances.sum())
    return tuple(np.exp([centre - half, centre, centre + half]).tolist())


def _own_rows(results: Results) -> dict[str, Row]:
    return results["cases"] | {name: row for name, row in results["races"].items() if row["ours"]}


def _judge_row(name: str, old: Row, new: Row, *, paired: bool) -> Iterator[Finding]:
    for measure, (worse, fine) in (_IN_ALTERNATION if paired else _APART).items():
        if measure in old:
            low, ratio, high = interval(old[measure], new[measure], paired=paired)
            verdict = "REGRESSION" if low > worse else "fine" if high < fine else "unsure"
            yield Finding(name, measure, verdict, ratio, f"{low:.3g} to {high:.3g} in {len(new[measure])} rounds")
    for measure in (measure for measure in _COUNTS if measure in old):
        ratio = (new[measure] + _NEGLIGIBLE) / (old[measure] + _NEGLIGIBLE)
        verdict = "REGRESSION" if ratio > _MOST_GROWTH else "fine"
        yield Finding(name, measure, verdict, ratio, f"{old[measure]:,.0f} to {new[measure]:,.0f}")
    if "sketch" in old:
        apart = _distance(np.array(old["sketch"]), np.array(new["sketch"]))
        verdict = "REGRESSION" if apart > _MOST_APART[old["dtype"]] else "fine"
        yield Finding(name, "result", verdict, apart, "the distance between the results, over their size")


def _distance(old: np.ndarray, new: np.ndarray) -> float:
    """That of the parts that are furthest apart."""
    if old.shape != new.shape:
        return np.inf
    apart, size = (np.linalg.norm(sketches, axis=1) for sketches in (new - old, old))
    return float(np.max(np.maximum(apart - _ROUNDING, 0) / np.maximum(size, _ROUNDING)))
