"""What a face did over time, as a picture, from a table of results."""

import re
from array import array
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxface.io.charts import plain_text
from jaxface.io.columns import SHOWN_FROM
from jaxface.io.tracks import read_tracks

_MOUTH_STATES = (("closed", 0.0), ("parted", 0.1), ("open", 0.35))
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999")
"""Okabe and Ito's, which people with colour blindness can tell apart."""
_SHAPES_SHOWN = 6
_WIDTH_IN, _PANEL_IN = 7.2, 1.25
"""The width is that of two columns of a journal."""
_STYLE: Any = {
    "font.size": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "legend.fontsize": 7,
    "lines.linewidth": 0.9,
    "pdf.fonttype": 42,  # text stays text, in fonts that publishers accept
    "svg.fonttype": "none",
    "agg.path.chunksize": 2000,
}

Values = Mapping[str, np.ndarray]


@dataclass
class Series:
    """One face of one video: a list of numbers for each column."""

    source: str
    face: int
    values: dict[str, array] = field(default_factory=dict)
    stride: int = 1


def _lines(axes: Axes, times: np.ndarray, lines: Values) -> None:
    for index, (label, line) in enumerate(lines.items()):
        known = np.pad(~np.isnan(line), 1)
        alone = np.flatnonzero(known[1:-1] & ~known[:-2] & ~known[2:])
        style = {"color": _COLOURS[index % len(_COLOURS)], "linestyle": "-" if index < len(_COLOURS) else ":"}
        dots = {"marker": ".", "markersize": 2, "markevery": alone.tolist()} if len(alone) else {}
        axes.plot(times, line, label=plain_text(label), **style, **dots)


def _angles(axes: Axes, times: np.ndarray, values: Values) -> None:
    _lines(axes, times, {name.removeprefix("gaze_").removesuffix("_deg"): line for name, line in values.items()})


def _eyes(axes: Axes, times: np.ndarray, values: Values) -> None:
    eyes = {name.split("_")[1]: line for name, line in values.items() if name != "blink"}
    _lines(axes, times, eyes)
    if "blink" in values:
        starts = times[np.diff(values["blink"] == 1, prepend=False) & (values["blink"] == 1)]
        marks = {"linestyle": "", "marker": "v", "markersize": 3, "color": "black", "clip_on": False}
        axes.plot(starts, np.ones(len(starts)), label="blink", transform=axes.get_xaxis_transform(), **marks)
    axes.set_ylim(-0.03, 1.1 * max([1.1, *map(np.nanmax, eyes.values())]))


def _mouth(axes: Axes, times: np.ndarray, values: Values) -> None:
    _lines(axes, times, {"_": values["mouth_ratio"]})
    for state, start in _MOUTH_STATES:
        axes.axhline(start, color="grey", linewidth=0.5, linestyle="--")
        axes.text(1.02, start + 0.01, state, transform=axes.get_yaxis_transform(), fontsize=7)
    axes.set_ylim(-0.02, max(0.6, 1.05 * np.nanmax(values["mouth_ratio"])))


def _blendshapes(axes: Axes, times: np.ndarray, values: Values) -> None:
    """Those that move most. The lids and the gaze have panels of their own."""
    moving = sorted(values, key=lambda name: (name.startswith(("bs_eyeblink", "bs_eyelook")), -np.nanstd(values[name])))
    _lines(axes, times, {_in_words(name): values[name] for name in sorted(moving[:_SHAPES_SHOWN])})
    axes.set_ylim(-0.02, 1.02)


def _in_words(column: str) -> str:
    """A table's letter case is not to be relied on: `bs_mouthsmileleft` becomes `mouth smile left`."""
    return " ".join(filter(None, re.split("(brow|cheek|eye|jaw|mouth|nose|left|right|down|up(?!per))", column[3:])))


def _expression(axes: Axes, times: np.ndarray, values: Values) -> None:
    _lines(axes, times, {name[2:]: line for name, line in values.items()})
    axes.set_ylim(-0.02, 1.02)


class _Panel(NamedTuple):
    columns: str
    """A regular expression."""
    label: str
    draw: Callable[[Axes, np.ndarray, Values], None]


PANELS = {
    "pose": _Panel("(yaw|pitch|roll)_deg", "head pose (°)", _angles),
    "gaze": _Panel("gaze_(yaw|pitch)_deg", "gaze (°)", _angles),
    "eyes": _Panel("eye_(left|right)_open|blink", "eye openness", _eyes),
    "mouth": _Panel("mouth_ratio", "mouth ratio", _mouth),
    "blendshapes": _Panel("bs_.+", "blendshapes", _blendshapes),
    "expression": _Panel("p_.+", "expression", _expression),
}


def read_series(path: Path, panels: Sequence[str] = tuple(PANELS)) -> list[Series]:
    """The tracked faces in a table, with those columns of `panels` that it has."""
    wanted = re.compile("|".join(["mouth_visible", *(PANELS[name].columns for name in panels)]))
    found: dict[tuple[str, int], Series] = {}
    clips = {}
    for row in read_tracks(path, lambda name: bool(wanted.fullmatch(name))):
        key, clips[row.clip.source] = (row.clip.source, row.face), row.clip
        if row.values.pop("mouth_visible", 1.0) < SHOWN_FROM:
            row.values.update({name: np.nan for name in row.values if name.startswith(("mouth_ratio", "p_"))})
        cells = {"frame": row.frame, "time_s": row.time_s, **row.values}
        series = found.get(key) or found.setdefault(key, Series(*key, {name: array("d") for name in cells}))
        for name, column in series.values.items():
            column.append(cells.get(name, np.nan))
    for series in found.values():
        series.stride = clips[series.source].stride
    if all(len(series.values) == 2 for series in found.values()):
        raise ValueError(f"{path} has no columns of {', '.join(panels)}, so there is nothing to draw over time")
    return list(found.values())


def plot_series(series: Series) -> Figure:
    """A panel for each kind of signal, over one time axis. Lines break where the face or the part was not seen."""
    frames = np.array(series.values["frame"])
    order = np.argsort(frames)
    gaps = np.flatnonzero(np.diff(frames[order]) > series.stride) + 1
    values = {name: np.insert(np.array(column)[order], gaps, np.nan) for name, column in series.values.items()}
    shown = {panel: [name for name in values if re.fullmatch(panel.columns, name)] for panel in PANELS.values()}
    shown = {panel: names for panel, names in shown.items() if names}
    height = _PANEL_IN * len(shown) + 0.65
    margins = {"left": 0.085, "right": 0.78, "top": 1 - 0.35 / height, "bottom": 0.42 / height, "hspace": 0.16}
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(_WIDTH_IN, height))
        source = series.source if len(series.source) <= 80 else "..." + series.source[-77:]
        figure.suptitle(plain_text(f"{source}, face {series.face}"), y=1 - 0.08 / height)
        column = figure.subplots(len(shown), sharex=True, squeeze=False, gridspec_kw=margins)[:, 0]
        for axes, (panel, names) in zip(column, shown.items(), strict=True):
            if known := {name: values[name] for name in names if not np.isnan(values[name]).all()}:
                panel.draw(axes, values["time_s"], known)
            else:
                axes.text(0.5, 0.5, "not seen", transform=axes.transAxes, ha="center", color="grey")
            axes.set_ylabel(panel.label)
            axes.yaxis.set_label_coords(-0.075, 0.5)
            if axes.get_legend_handles_labels()[0]:
                axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, labelspacing=0.25)
        column[-1].set_xlabel("time (s)")
    return figure


def save_plot(series: Series, path: Path) -> None:
    """As PNG, PDF or SVG, by the suffix."""
    with matplotlib.rc_context(_STYLE):
        plot_series(series).savefig(path, dpi=150)
