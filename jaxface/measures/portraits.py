"""Finding the one face in a clinical photo, and refusing a photo that cannot be measured."""

import math
from typing import Any, NamedTuple

import numpy as np

from jaxface.io.columns import SHOWN_FROM, cells_by_name
from jaxface.measures.facial_metrics import SIDES
from jaxface.ops.shapes import mirror_shapes
from jaxface.runtime.photos import analyze
from jaxface.stages.faces import Faces

MOST_YAW_DEG, MOST_PITCH_DEG, MOST_GAZE_DEG = 10, 15, 20
LEAST_EYE_DISTANCE = 60
"""Pixels between the eyes' centres: about one a millimetre."""
_OPEN_FROM = 0.3


class Refusal(ValueError):
    """The photo was read, but measures from it would mislead."""


class Portrait(NamedTuple):
    """In pixels. What each eye has is in the order right, left, and NaN for an eye that is shut."""

    pixels: np.ndarray
    points: np.ndarray
    pupils: np.ndarray
    iris_radii: np.ndarray
    yaw_deg: float
    pitch_deg: float

    @property
    def shut(self) -> list[str]:
        return [side for side, radius in zip(SIDES, self.iris_radii, strict=True) if math.isnan(radius)]


def find_portrait(pixels: np.ndarray, choices: Any) -> Portrait:
    """The mean of the photo's and its mirror image's results, so that the networks favour neither side."""
    faces = analyze(pixels, **choices)
    if len(faces) != 1:
        raise Refusal(f"it shows {len(faces)} faces; crop it to one" if len(faces) else "it shows no face")
    mirrored = analyze(np.ascontiguousarray(pixels[:, ::-1]), **choices)
    width, points = pixels.shape[1], faces.landmarks[0].astype(float)
    others = mirror_shapes(np.asarray(mirrored.landmarks), width)
    apart = np.linalg.norm(others - points, axis=-1).mean(axis=-1)
    if not len(mirrored) or apart.min() > 0.1 * np.ptp(points, axis=0).max():
        raise Refusal("the face is not clear enough: its points are not found again in the mirror image")
    same = int(apart.argmin())
    own, other = _cells(faces, 0), _cells(mirrored, same)

    def mean(name: str, sign: int = 1) -> float:
        twin = name.replace("left", "right") if "left" in name else name.replace("right", "left")
        values = [value for value in (own[name], sign * other[twin]) if not math.isnan(value)]
        return sum(values) / len(values) if values else math.nan

    other |= {f"iris_{side}_x": other[f"iris_{side}_x"] - (width - 1) for side in SIDES}
    points, yaw, pitch = (points + others[same]) / 2, mean("yaw_deg", -1), mean("pitch_deg")
    _check_framing(points, pixels.shape, yaw, pitch)
    parts = {"mouth": "mouth_visible", **{f"{side} eye": f"eye_{side}_visible" for side in SIDES}}
    if covered := [part for part, name in parts.items() if mean(name) < SHOWN_FROM]:
        raise Refusal(f"the {' and the '.join(covered)} cannot be seen; take off whatever covers the face")
    irises = np.array([[mean(f"iris_{s}_x", -1), mean(f"iris_{s}_y"), mean(f"iris_{s}_radius")] for s in SIDES])
    irises[[not mean(f"eye_{side}_open") >= _OPEN_FROM for side in SIDES]] = np.nan
    away = math.hypot(mean("gaze_yaw_deg", -1), mean("gaze_pitch_deg"))
    if np.isfinite(irises).all() and away > MOST_GAZE_DEG:
        raise Refusal(
            f"the eyes look {away:.0f} degrees past the lens, which moves the pupils; the limit is {MOST_GAZE_DEG}"
        )
    return Portrait(pixels, points, irises[:, :2], irises[:, 2], yaw, pitch)


def _cells(faces: Faces, index: int) -> dict[str, float]:
    cells = {name: column[index] for name, column in cells_by_name(faces.columns, faces.outputs).items()}
    if missing := [name for name in ("yaw_deg", "iris_left_x", "gaze_yaw_deg", "mouth_visible") if name not in cells]:
        raise ValueError(f"symmetry needs a model that gives {', '.join(missing)}")
    return {name: math.nan if cell is None else cell for name, cell in cells.items()}


def _check_framing(points: np.ndarray, size: tuple[int, ...], yaw: float, pitch: float) -> None:
    if abs(yaw) > MOST_YAW_DEG or abs(pitch) > MOST_PITCH_DEG:
        raise Refusal(
            f"the head is too turned: its yaw is {yaw:.1f} and its pitch {pitch:.1f} degrees, "
            f"and they must be within {MOST_YAW_DEG} and {MOST_PITCH_DEG}"
        )
    if (eyes := np.linalg.norm(points[36:42].mean(axis=0) - points[42:48].mean(axis=0))) < LEAST_EYE_DISTANCE:
        raise Refusal(
            f"the face is too small: its eyes are {int(eyes)} pixels apart, and must be at least {LEAST_EYE_DISTANCE}"
        )
    if np.any((points[17:] < 0) | (points[17:] > [size[1] - 1, size[0] - 1])):
        raise Refusal("the photo's border cuts off a brow, an eye or the mouth")
