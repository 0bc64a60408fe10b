"""Pose, mouth and expression over time, from a table of results."""

import math
from array import array
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from jaxface.io.charts import plain_text
from jaxface.io.table_reader import read_table

_ANGLES = ("yaw_deg", "pitch_deg", "roll_deg")
_NUMBERS = ("frame", "time_s", *_ANGLES, "mouth_ratio")
_MOUTH_STATES = (("closed", 0.0), ("parted", 0.1), ("open", 0.35))


@dataclass
class Series:
    """One face of one video: a list of numbers for each column."""

    source: str
    face: int
    values: dict[str, array] = field(default_factory=dict)


def read_series(path: Path) -> list[Series]:
    """The tracked faces in a table. Photos have no time and are left out."""
    found: dict[tuple[str, int], Series] = {}
    for line, row in read_table(path, ("source", "status", "face", *_NUMBERS)):
        if row["status"].lower() not in ("ok", "no_face", "error"):
            raise ValueError(f"{path}, line {line}: the status {row['status']!r} is not ok, no_face or error")
        if row["status"].lower() != "ok" or not row["time_s"]:
            continue
        key = row["source"], int(_number(row, "face", path, line))
        series = found.setdefault(key, Series(*key))
        for name in (*_NUMBERS, *(name for name in row if name.startswith("p_"))):
            series.values.setdefault(name, array("d")).append(_number(row, name, path, line))
    if not found:
        raise ValueError(f"{path} holds no faces from a video, so there is nothing to draw over time")
    return list(found.values())


def _number(row: dict[str, str], name: str, path: Path, line: int) -> float:
    try:
        if math.isfinite(value := float(row[name].replace(",", "."))):
            return value
    except ValueError:
        pass
    raise ValueError(f"{path}, line {line}: {name} is {row[name]!r}, not a number")


def plot_series(series: Series) -> Figure:
    """Three panels over one time axis. Lines break where the face was not seen."""
    frames = np.array(series.values["frame"])
    order = np.argsort(frames)
    gaps = np.flatnonzero(np.diff(frames[order]) > 1) + 1
    values = {name: np.insert(np.array(column)[order], gaps, np.nan) for name, column in series.values.items()}
    figure = Figure(figsize=(10, 7), layout="constrained")
    figure.suptitle(f"{series.source}, face {series.face}", parse_math=False)
    pose, mouth, expression = figure.subplots(3, sharex=True)
    style = {"linewidth": 1.3, "marker": ".", "markersize": 2}
    for name in _ANGLES:
        pose.plot(values["time_s"], values[name], label=name.removesuffix("_deg"), **style)
    mouth.plot(values["time_s"], values["mouth_ratio"], color="black", **style)
    for state, start in _MOUTH_STATES:
        mouth.axhline(start, color="grey", linewidth=0.6, linestyle="--")
        mouth.text(1.015, start + 0.02, state, transform=mouth.get_yaxis_transform())
    for name in (name for name in values if name.startswith("p_")):
        expression.plot(values["time_s"], values[name], label=plain_text(name[2:]), **style)
    pose.set(ylabel="head pose (degrees)")
    mouth.set(ylabel="mouth ratio", ylim=(-0.02, max(0.6, 1.05 * np.nanmax(values["mouth_ratio"]))))
    expression.set(ylabel="expression probability", xlabel="time (s)", ylim=(-0.02, 1.02))
    for panel in (pose, expression):
        panel.grid(alpha=0.25)
        if panel.lines:
            panel.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    return figure
