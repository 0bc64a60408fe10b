"""The measures of Emotrics (Guarin et al., on automated facial measurements in facial palsy), from points.

They are taken in a levelled frame: x along the line through the pupils, y down, 0 midway between the pupils, in
millimetres. The midline is x = 0. Left and right are the person's own, so the left side has positive x.
"""

from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline

SIDES = ("right", "left")
SIDED = {
    "brow_height": "mm",
    "mrd1": "mm",
    "mrd2": "mm",
    "palpebral_fissure_height": "mm",
    "commissure_excursion": "mm",
    "smile_angle": "deg",
    "dental_show": "mm",
}
"""The measures that each side has, with their units."""
HEIGHTS = ("commissure_height", "upper_lip_height", "lower_lip_height")
"""Those that are only a difference between the sides."""

_BROWS, _COMMISSURES = (np.r_[17:22], np.r_[22:27]), (48, 54)
_UPPER_LIDS, _LOWER_LIDS = (np.r_[36:40], np.r_[42:46]), ([36, 41, 40, 39], [42, 47, 46, 45])
_UPPER_LIP, _LOWER_LIP = np.r_[48:55], np.r_[48, 59:53:-1]
_INNER_UPPER_LIP, _INNER_LOWER_LIP = np.r_[60:65], np.r_[60, 67:63:-1]


class Levelled(NamedTuple):
    """A face in the levelled frame."""

    points: np.ndarray
    """(68, 2)."""
    pupils: np.ndarray
    """(2, 2): right, then left."""
    to_pixels: np.ndarray
    """(2, 3): the affine map back to the photo."""


class Span(NamedTuple):
    """A measure, and the two points between which it is taken."""

    value: float
    start: np.ndarray
    end: np.ndarray


def level(points: np.ndarray, pupils: np.ndarray, mm_per_pixel: float) -> Levelled:
    origin, across = pupils.mean(axis=0), pupils[1] - pupils[0]
    axes = np.array([across, [-across[1], across[0]]]) / np.linalg.norm(across)
    points, pupils = ((each - origin) @ axes.T * mm_per_pixel for each in (points, pupils))
    return Levelled(points, pupils, np.column_stack([axes.T / mm_per_pixel, origin]))


def spans(face: Levelled, side: str) -> dict[str, Span]:
    """One side's measures. For those in `HEIGHTS`, the value is the height above the pupils, which is negative."""
    points, which = face.points, SIDES.index(side)
    pupil, commissure = face.pupils[which], points[_COMMISSURES[which]]
    brow, upper_lid, lower_lid = (_at(points[part[which]], pupil[0]) for part in (_BROWS, _UPPER_LIDS, _LOWER_LIDS))

    lip_middle = _at(points[_LOWER_LIP], 0.0)
    reach = commissure - lip_middle
    # The lips are measured where the upper one is half as far from the commissure as the midline is.
    upper_lip = _curve(points[_UPPER_LIP])
    upper_lip = upper_lip[::-1] if side == "left" else upper_lip
    away = np.maximum.accumulate(np.linalg.norm(upper_lip - commissure, axis=1))
    x = float(np.interp(abs(commissure[0]) / 2, away, upper_lip[:, 0]))
    upper, inner_upper, inner_lower, lower = (
        _at(points[lip], x) for lip in (_UPPER_LIP, _INNER_UPPER_LIP, _INNER_LOWER_LIP, _LOWER_LIP)
    )
    heights = dict(zip(HEIGHTS, (commissure, upper, lower), strict=True))
    return {
        "brow_height": Span(pupil[1] - brow[1], pupil, brow),
        "mrd1": Span(pupil[1] - upper_lid[1], pupil, upper_lid),
        "mrd2": Span(lower_lid[1] - pupil[1], pupil, lower_lid),
        "palpebral_fissure_height": Span(max(lower_lid[1] - upper_lid[1], 0.0), upper_lid, lower_lid),
        "commissure_excursion": Span(float(np.linalg.norm(reach)), lip_middle, commissure),
        "smile_angle": Span(np.degrees(np.arctan2(abs(reach[0]), reach[1])), lip_middle, commissure),
        "dental_show": Span(max(inner_lower[1] - inner_upper[1], 0.0), inner_upper, inner_lower),
        **{name: Span(-point[1], point * [0, 1], point) for name, point in heights.items()},
    }


def movement(face: Levelled, rest: Levelled, side: str) -> Span:
    """How far a commissure is from its place at rest."""
    start, end = (each.points[_COMMISSURES[SIDES.index(side)]] for each in (rest, face))
    return Span(float(np.linalg.norm(end - start)), start, end)


def _curve(points: np.ndarray) -> np.ndarray:
    """A smooth line through the points, as many short steps."""
    along = np.r_[0, np.cumsum(np.linalg.norm(np.diff(points, axis=0), axis=1) + 1e-6)]
    return CubicSpline(along, points)(np.linspace(0, along[-1], 200))


def _at(points: np.ndarray, x: float) -> np.ndarray:
    """Where the line through the points, which run toward positive x, crosses the vertical at `x`."""
    curve = _curve(points)
    return np.array([x, np.interp(x, np.maximum.accumulate(curve[:, 0]), curve[:, 1])])
