"""Drawing results onto a picture."""

from collections.abc import Sequence

import cv2
import numpy as np

from jaxface.io.labels import draw_labels
from jaxface.io.results import FaceRecord

CONTOURS = [np.r_[start:end] for start, end in ((0, 17), (17, 22), (22, 27), (27, 31), (31, 36))]
CONTOURS += [np.r_[start:end, start] for start, end in ((36, 42), (42, 48), (48, 60), (60, 68))]
_COLOURS = [(64, 224, 208), (255, 196, 61), (255, 128, 191), (163, 230, 53), (167, 156, 255), (255, 150, 90)]
_AXES = [(244, 67, 67), (60, 210, 90), (66, 140, 255)]
_GAZE, _SHUT_BELOW = (255, 240, 60), 0.25
_EYE_CELLS = ("iris_{}_x", "iris_{}_y", "iris_{}_radius", "eye_{}_open")
_WHITE = (255, 255, 255)
_SHIFT = 4
"""OpenCV takes coordinates in 1/16 pixels."""


def draw_faces(image: np.ndarray, faces: Sequence[FaceRecord], caption: str = "") -> np.ndarray:
    """A copy of a uint8 RGB image with each face's box, points, irises, gaze, pose axes and labels."""
    image = image.copy()
    for face in faces:
        _draw_geometry(image, face)
    draw_labels(image, faces, [_COLOURS[face.face % len(_COLOURS)] for face in faces], caption)
    return image


def _fixed(points: np.ndarray) -> np.ndarray:
    return np.round(points * 2**_SHIFT).astype(np.int32)


def _draw_geometry(image: np.ndarray, face: FaceRecord) -> None:
    colour, size = _COLOURS[face.face % len(_COLOURS)], face.size
    thin, thick = max(1, round(size / 220)), max(1, round(size / 90))

    def lines(paths: Sequence[np.ndarray], colour: Sequence[int], width: int) -> None:
        cv2.polylines(image, [_fixed(path) for path in paths], False, colour, width, cv2.LINE_AA, _SHIFT)

    corners = face.box[[[0, 1], [2, 1], [2, 3], [0, 3]]]
    arms = [corner + 0.16 * (corners[[i - 1, i, i - 3]] - corner) for i, corner in enumerate(corners)]
    lines(arms, colour, thick)
    if size >= 40:
        lines([face.landmarks[contour] for contour in CONTOURS], colour, thin)
    radius = round(size / 130 * 2**_SHIFT)
    for point in _fixed(face.landmarks).tolist():
        cv2.circle(image, point, radius, _WHITE if size >= 40 else colour, -1, cv2.LINE_AA, _SHIFT)
    for side in ("left", "right") if size >= 40 else ():
        x, y, iris, opened = (face.cells.get(name.format(side)) for name in _EYE_CELLS)
        if iris is None or opened is None or opened < _SHUT_BELOW:
            continue
        centre = np.array([x, y])
        cv2.circle(image, _fixed(centre).tolist(), round(iris * 2**_SHIFT), _GAZE, thin, cv2.LINE_AA, _SHIFT)
        if face.cells.get("gaze_yaw_deg") is not None:
            yaw, pitch = np.radians([face.cells["gaze_yaw_deg"], face.cells["gaze_pitch_deg"]])
            tip = centre - 0.6 * size * np.array([np.sin(yaw) * np.cos(pitch), np.sin(pitch)])
            cv2.arrowedLine(
                image, _fixed(centre).tolist(), _fixed(tip).tolist(), _GAZE, thick, cv2.LINE_AA, _SHIFT, 0.25
            )
    if "yaw_deg" not in face.cells:
        return
    turns = np.diag(-np.radians([face.cells[name] for name in ("pitch_deg", "yaw_deg", "roll_deg")]))
    rotation = np.linalg.multi_dot([cv2.Rodrigues(turn)[0] for turn in turns])
    nose = face.landmarks[30]
    for axis, length, axis_colour in zip(rotation.T, (0.36, 0.36, 0.7), _AXES, strict=True):
        lines([np.array([nose, nose + length * size * axis[:2] * [1, -1]])], axis_colour, thick)
