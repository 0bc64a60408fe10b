"""Drawing results onto a picture."""

import functools
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from jaxface.io.results import FaceRecord

CONTOURS = [np.r_[start:end] for start, end in ((0, 17), (17, 22), (22, 27), (27, 31), (31, 36))]
CONTOURS += [np.r_[start:end, start] for start, end in ((36, 42), (42, 48), (48, 60), (60, 68))]
_COLOURS = [(64, 224, 208), (255, 196, 61), (255, 128, 191), (163, 230, 53), (167, 156, 255), (255, 150, 90)]
_AXES = [(244, 67, 67), (60, 210, 90), (66, 140, 255)]
_WHITE, _PANEL = (255, 255, 255), (16, 20, 28, 200)
_GAZE, _SHUT_BELOW = (255, 240, 60), 0.25
_EYE_CELLS = ("iris_{}_x", "iris_{}_y", "iris_{}_radius", "eye_{}_open")
_SHIFT = 4
"""OpenCV takes coordinates in 1/16 pixels."""


def draw_faces(image: np.ndarray, faces: Sequence[FaceRecord]) -> np.ndarray:
    """A copy of a uint8 RGB image with each face's box, points, irises, gaze, pose axes and labels."""
    image = image.copy()
    for face in faces:
        _draw_geometry(image, face)
    picture = Image.fromarray(image)
    pen = ImageDraw.Draw(picture, "RGBA")
    for face in reversed(faces):
        _draw_label(pen, picture.size, face, crowded=len(faces) > 8)
    return np.asarray(picture)


def save_drawing(path: Path, image: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(image).save(path, quality=92, subsampling=0)


def _size(face: FaceRecord) -> float:
    return float(np.ptp(face.landmarks, axis=0).max())


def _fixed(points: np.ndarray) -> np.ndarray:
    return np.round(points * 2**_SHIFT).astype(np.int32)


def _draw_geometry(image: np.ndarray, face: FaceRecord) -> None:
    colour, size = _COLOURS[face.face % len(_COLOURS)], _size(face)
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


@functools.cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


def _draw_label(pen: ImageDraw.ImageDraw, picture: tuple[int, int], face: FaceRecord, crowded: bool) -> None:
    """A panel under the box, or above it where there is no room. Small faces get less text."""
    size, cells = _size(face), face.cells
    detailed = size >= 48 and not crowded
    text = f"{face.face}  {face.expression_text if detailed else cells.get('expression', '')}".strip()
    if detailed and "mouth_state" in cells:
        text += f"\nmouth {cells['mouth_state']}"
    if detailed and "yaw_deg" in cells:
        text += "\n" + "  ".join(f"{name} {round(cells[f'{name}_deg'])}°" for name in ("yaw", "pitch", "roll"))
    height = round(np.clip(size / 9, 10, max(10, max(picture) / 40)))
    pad, font = 0.4 * height, _font(height)
    _, _, wide, high = np.array(pen.multiline_textbbox((0, 0), text, font, spacing=height / 4)) + 2 * pad
    left = np.clip((face.box[0] + face.box[2] - wide) / 2, 0, max(0, picture[0] - wide))
    top = face.box[3] + pad if face.box[3] + pad + high <= picture[1] else max(0, face.box[1] - pad - high)
    pen.rounded_rectangle((left, top, left + wide, top + high), pad, _PANEL, _COLOURS[face.face % len(_COLOURS)])
    pen.multiline_text((left + pad, top + 0.8 * pad), text, _WHITE, font, spacing=height / 4)
