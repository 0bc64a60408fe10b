"""The pictures of an evaluation."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
from matplotlib.figure import Figure

_CASE_SIZE = 400


class Case(NamedTuple):
    """A small picture, with the labelled and the found points (N, 2) or box outlines (N, 5, 2)."""

    title: str
    image: np.ndarray
    true: np.ndarray | None = None
    found: np.ndarray | None = None


def case_around(title: str, photo: np.ndarray, true: np.ndarray, found: np.ndarray) -> Case:
    margin = 0.25 * np.ptp(true, axis=0).max()
    (left, top), (right, bottom) = np.maximum([true.min(axis=0) - margin, true.max(axis=0) + margin], 0).astype(int)
    return _small(Case(title, photo[top : bottom + 1, left : right + 1], true - [left, top], found - [left, top]))


def case_with_boxes(title: str, photo: np.ndarray, true: np.ndarray, found: np.ndarray) -> Case:
    outline = [[0, 1], [2, 1], [2, 3], [0, 3], [0, 1]]
    return _small(Case(title, photo, true[:, outline], found[:, outline]))


def _small(case: Case) -> Case:
    scale = _CASE_SIZE / max(case.image.shape)
    image = cv2.resize(case.image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return Case(case.title, image, *((np.asarray(marks) + 0.5) * scale - 0.5 for marks in case[2:]))


def cases(worst: Sequence[Case]) -> Figure:
    rows = -(-len(worst) // 4)
    figure = Figure(figsize=(12, 3.2 * rows + 0.4), layout="constrained")
    figure.suptitle("The worst cases" + ("" if worst[0].true is None else ": labelled in green, found in red"))
    for index, case in enumerate(worst):
        axes = figure.add_subplot(rows, 4, index + 1)
        axes.imshow(case.image, cmap="gray", vmin=0, vmax=255)
        axes.set_title(plain_text("\n".join(line[-44:] for line in case.title.splitlines())), fontsize=8)
        axes.set_axis_off()
        for marks, colour in ((case.true, "lime"), (case.found, "red")):
            if marks is not None and len(marks):
                axes.plot(*marks.T, "." if marks.ndim == 2 else "-", color=colour, markersize=3, linewidth=0.8)
    return figure


def confusion(counts: np.ndarray, classes: Sequence[str]) -> Figure:
    side = 3.5 + 0.45 * len(classes)
    figure = Figure(figsize=(side, side), layout="constrained")
    axes, shares = figure.add_subplot(), counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for row, column in np.argwhere(counts):
        colour = "white" if shares[row, column] > 0.5 else "black"
        axes.text(column, row, str(counts[row, column]), ha="center", va="center", color=colour)
    names = [plain_text(name) for name in classes]
    axes.set_xticks(range(len(names)), names, rotation=45, ha="right")
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel="predicted", ylabel="labelled")
    return figure


def curve(x: np.ndarray, percent: np.ndarray, x_label: str, y_label: str, x_limit: float | None = None) -> Figure:
    figure = Figure(figsize=(6, 4.5), layout="constrained")
    axes, end = figure.add_subplot(), x_limit or np.max(x, initial=0) + 1
    axes.step(np.r_[0, x, max(end, np.max(x, initial=0))], np.r_[0, percent, np.max(percent, initial=0)], where="post")
    axes.set(xlabel=x_label, ylabel=y_label, xlim=(0, end), ylim=(0, 101))
    axes.grid(alpha=0.25)
    return figure


def epoch_curves(runs: Mapping[str, Mapping[str, Sequence[float]]]) -> Figure:
    """A panel for each measure, with a line for each run."""
    measures = list(next(iter(runs.values())))
    figure = Figure(figsize=(5 * len(measures), 4), layout="constrained")
    for axes, measure in zip(figure.subplots(1, len(measures), squeeze=False)[0], measures, strict=True):
        for name, curves in runs.items():
            axes.plot(np.arange(len(curves[measure])) + 1, curves[measure], ".-", label=plain_text(name))
        axes.set(xlabel="epoch", ylabel=measure)
        axes.grid(alpha=0.25)
    figure.axes[0].legend()
    return figure


def gains(panels: Mapping[str, Mapping[str, Mapping[str, Any]]], label: str) -> Figure:
    """Panels with a row for each paired difference: a dot for each pair of runs, and the mean with its interval."""
    figure = Figure(figsize=(4.5 * len(panels), 2.8), layout="constrained")
    all_axes = figure.subplots(1, len(panels), sharex=True, sharey=True, squeeze=False)[0]
    for axes, (title, rows) in zip(all_axes, panels.items(), strict=True):
        for place, gain in enumerate(rows.values()):
            axes.plot(gain["values"], [place + 0.2] * len(gain["values"]), ".", color="grey")
            axes.plot(gain["mean"], place, "o", color="teal")
            if interval := gain.get("interval"):
                axes.hlines(place, *interval, color="teal")
        axes.axvline(0, color="black", linewidth=0.8)
        axes.set(title=title, xlabel=label, ylim=(len(rows) - 0.5, -0.5))
        axes.set_yticks(range(len(rows)), list(rows))
    return figure


def plain_text(text: str) -> str:
    """Between dollar signs, Matplotlib would read a formula."""
    return text.encode(errors="replace").decode().replace("$", r"\$")
