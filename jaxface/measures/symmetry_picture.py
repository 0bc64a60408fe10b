"""A picture of each measure of symmetry, on the levelled photo."""

import cv2
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.patches import Arc, Circle
from matplotlib.patheffects import withStroke

from jaxface.io.charts import plain_text
from jaxface.measures.facial_metrics import HEIGHTS, SIDED, SIDES, Span, movement, spans
from jaxface.measures.symmetry import Cells, Measured, cells

_TITLES = {
    "brow_height": "Brow height",
    "mrd1": "Marginal reflex distance 1",
    "mrd2": "Marginal reflex distance 2",
    "palpebral_fissure_height": "Palpebral fissure height",
    "commissure_excursion": "Commissure excursion",
    "smile_angle": "Smile angle",
    "dental_show": "Dental show",
    "commissure_height": "Commissure height",
    "upper_lip_height": "Upper lip height",
    "lower_lip_height": "Lower lip height",
    "commissure_movement": "Commissure movement from rest",
}
_OF_THE_EYES = ("brow_height", "mrd1", "mrd2", "palpebral_fissure_height")
_COLOURS = {"right": "#ffd23f", "left": "#4fd8ff"}
_OUTLINED = [withStroke(linewidth=2.6, foreground="black")]
_PIXELS, _REACH = 900, 1.6
"""The side of the levelled photo, and half of it in distances between the pupils."""


def rendered(figure: Figure) -> np.ndarray:
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., :3]


def picture(title: str, measured: Measured) -> Figure:
    face, values = measured.face, cells(measured)
    sides = {side: spans(face, side) for side in SIDES}
    if measured.rest:
        for side in SIDES:
            sides[side]["commissure_movement"] = movement(face, measured.rest.face, side)
    figure = Figure(figsize=(13, 12), dpi=110)
    figure.subplots_adjust(0.01, 0.035, 0.99, 0.925, wspace=0.04, hspace=0.24)
    figure.suptitle(plain_text(title[-110:]), y=0.992)
    note = "Yellow is the person's right. " + "Brackets hold the change from rest. " * bool(measured.rest)
    note += "These measures grade and diagnose nothing."
    figure.text(0.5, 0.012, note, ha="center")
    unit, (image, extent) = np.ptp(face.pupils[:, 0]), _levelled_photo(measured)
    for place, name in enumerate(["scale", *sides["left"]], 1):
        axes = figure.add_subplot(4, 3, place)
        axes.imshow(image, extent=extent)
        middle = -0.12 * unit if name in ("scale", *_OF_THE_EYES) else face.points[48:60, 1].mean()
        axes.set(xlim=(-0.95 * unit, 0.95 * unit), ylim=(middle + 0.52 * unit, middle - 0.52 * unit))
        axes.set_axis_off()
        axes.axvline(0, color="white", linewidth=0.6, linestyle="--")
        if name == "scale":
            _draw_scale(axes, measured)
            continue
        axes.set_title(f"{_TITLES[name]}\n{_caption(name, values)}", fontsize=10)
        for side in SIDES:
            if not (name.startswith("mrd") and side in measured.portrait.shut):
                _draw_span(axes, name, side, sides[side][name])
    return figure


def _levelled_photo(measured: Measured) -> tuple[np.ndarray, tuple[float, float, float, float]]:
    unit = np.ptp(measured.face.pupils[:, 0])
    step, left, top = 2 * _REACH * unit / _PIXELS, -_REACH * unit, (0.6 - _REACH) * unit
    to_photo = measured.face.to_pixels @ [[step, 0, left + step / 2], [0, step, top + step / 2], [0, 0, 1]]
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    image = cv2.warpAffine(measured.portrait.pixels, to_photo, (_PIXELS, _PIXELS), flags=flags)
    return image, (left, -left, top + _PIXELS * step, top)


def _draw_scale(axes: Axes, measured: Measured) -> None:
    face, radii = measured.face, measured.portrait.iris_radii * measured.mm_per_pixel
    axes.axhline(0, color="white", linewidth=0.6, linestyle="--")
    for side, pupil, radius in zip(SIDES, face.pupils, radii, strict=True):
        axes.plot(*pupil, "+", color=_COLOURS[side])
        if side not in measured.portrait.shut:
            axes.add_patch(Circle(pupil, radius, fill=False, color=_COLOURS[side]))
    whence = ", as at rest" if measured.portrait.shut else ""
    axes.set_title(f"Irises and midline\npupils {np.ptp(face.pupils[:, 0]):.1f} mm apart{whence}", fontsize=10)


def _draw_span(axes: Axes, name: str, side: str, span: Span) -> None:
    style = {"color": _COLOURS[side], "linewidth": 1.3, "path_effects": _OUTLINED}
    ends = np.column_stack([span.start, span.end])
    if name in (*HEIGHTS, "commissure_movement"):
        axes.plot(*ends, marker="o", markersize=3, markevery=[1], **style)
    else:
        axes.plot(*ends, marker="_" if ends[0, 0] == ends[0, 1] else ".", markersize=7, **style)
    if name == "smile_angle":
        side_mm = 0.8 * float(np.linalg.norm(span.end - span.start))
        turns = (90, 90 + span.value) if side == "right" else (90 - span.value, 90)
        axes.add_patch(Arc(tuple(span.start), side_mm, side_mm, theta1=turns[0], theta2=turns[1], **style))


def _caption(name: str, values: Cells) -> str:
    if name in HEIGHTS:
        difference = values[f"{name}_diff_mm"] or 0.0
        higher = "left" if difference > 0 else "right"
        return f"{higher} is {abs(difference):.1f} mm higher" if round(difference, 1) else "level"
    unit, parts = SIDED.get(name, "mm"), []
    for side in SIDES:
        value, change = values[f"{name}_{side}_{unit}"], values.get(f"{name}_{side}_change_{unit}")
        text = "shut" if value is None else f"{value:.1f}{'°' if unit == 'deg' else ' mm'}"
        parts.append(f"{side} {text}" + ("" if change is None else f" ({change:+.1f})"))
    return ", ".join(parts)
