"""What each set can teach about an eye. The cascade's own points fill the gaps, at a lower weight."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from jaxface.data.records import LabelledFace
from jaxface.models.eye_reader import BROW, IRIS, LIDS
from jaxface.models.eyes import EYE, OTHER_EYE
from jaxface.training.tasks.eyes.edits import iris_radius, shut_share
from jaxface.training.tasks.eyes.tiles import SIDE, Eye

Found = Sequence[tuple[LabelledFace, tuple[Eye, Eye]]]
"""Faces, each with its eyes as the cascade found them."""

_POINTS = slice(0, IRIS)
_LOST = 0.06 * SIDE
"""A cascade that is this far from the labels has found something else."""
_MEETING = 0.1
"""MERL-RAV draws a shut eye up to this high."""


def _each_eye(found: Found) -> Iterator[tuple[LabelledFace, Eye, int, np.ndarray]]:
    for face, eyes in found:
        for side, indices in enumerate((EYE, OTHER_EYE)):
            eye = eyes[side]
            if face.gaze_deg is not None:
                eye = replace(eye, gaze=eye.turn(direction(*face.gaze_deg)))
            yield face, eye, side, indices


def direction(yaw_deg: float, pitch_deg: float) -> np.ndarray:
    yaw, pitch = np.radians([yaw_deg, pitch_deg])
    return -np.array([np.sin(yaw) * np.cos(pitch), np.sin(pitch)])


def by_points(found: Found, weight: float = 1.0) -> list[Eye]:
    """For the sets whose points follow 300-W."""
    eyes = [eye.with_points(_POINTS, eye.place(f.points[indices]), weight) for f, eye, _, indices in _each_eye(found)]
    return [replace(eye, shut=shut_share(eye.aspect)) for eye in eyes]


def by_other_points(found: Found) -> list[Eye]:
    """For MERL-RAV and WFLW, whose habits differ from 300-W's by about the median of their offset from the cascade."""
    each = list(_each_eye(found))
    offsets = np.array([eye.place(face.points[indices]) - eye.points[_POINTS] for face, eye, _, indices in each])
    offsets -= np.nanmedian(offsets, axis=0)
    eyes = []
    for (face, eye, side, indices), offset in zip(each, offsets, strict=True):
        covered, away = (int(np.isin(indices[LIDS], hidden).sum()) for hidden in (face.covered, face.turned_away))
        if away == 6:
            eyes.append(replace(eye, visible=0.0))
        elif np.nanmean(np.linalg.norm(offset[LIDS], axis=1)) > _LOST:
            eyes.append(eye)
        else:
            labelled = eye.with_points(_POINTS, eye.points[_POINTS] + np.nan_to_num(offset), 0)
            eye = _settled(eye, labelled) if covered + away < 3 else eye.with_points(_POINTS, eye.points[_POINTS], 0.2)
            if face.pupils is not None:
                eye = eye.with_points(IRIS, eye.place(face.pupils[side]), 0.4 * (eye.aspect > 0.17))
            elif covered + away == 6 or (covered < 2 and away < 3):
                eye = replace(eye, visible=float(covered + away < 6))
            eyes.append(replace(eye, shut=np.nan) if away else eye)
    return eyes


def _settled(found: Eye, labelled: Eye) -> Eye:
    """The cascade places an open eye as well as the labels do, but only they know how far it is open."""
    share, aspect = np.r_[[0.25] * 5, [0.5 if labelled.aspect > 0.2 else 1] * 6][:, None], labelled.aspect
    points = found.points[_POINTS] + share * (labelled.points - found.points)[_POINTS]
    upper, lower = points[[6, 7]], points[[10, 9]]
    middle, gap = (upper + lower) / 2, (labelled.points[[10, 9]] - labelled.points[[6, 7]])
    gap = (gap + lower - upper) / 2 * np.clip((aspect - 0.8 * _MEETING) / (0.8 * _MEETING), 0, 1)
    points[[6, 7]], points[[10, 9]] = middle - gap / 2, middle + gap / 2
    eye = found.with_points(_POINTS, points, np.r_[[0.4] * 5, [0.6] * 6])
    return replace(eye, shut=1.0 if aspect < _MEETING else 0.0 if aspect > 0.16 else np.nan)


def as_shut(found: Found) -> list[Eye]:
    eyes = [eye.with_points(BROW, eye.points[BROW], 0.25) for _, eye, _, _ in _each_eye(found)]
    return [replace(eye, shut=1.0, visible=1.0) for eye in eyes]


def as_open(found: Found) -> list[Eye]:
    """Also takes the pupils and the gaze, in the sets that have them."""
    eyes = []
    for face, eye, side, _ in _each_eye(found):
        eye = replace(eye.with_points(_POINTS, eye.points[_POINTS], 0.3), shut=0.0, visible=1.0)
        if face.pupils is not None:
            eye = eye.with_points(IRIS, eye.place(face.pupils[side]), 1)
            eye = replace(eye, radius=iris_radius(eye))
        eyes.append(eye)
    return eyes
