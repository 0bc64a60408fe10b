"""Putting an actor's expression on another person's resting face (Liu, Shan and Zhang, on expression ratio images).

The points move as the actor's moved from rest, and the skin darkens where the actor's did, which brings the furrows.
So twelve actors' expressions are seen on thousands of faces, and a network cannot learn the actors in their place.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import jax
import numpy as np
from scipy.interpolate import LinearNDInterpolator
from scipy.special import expit, logit

from jaxface import ops
from jaxface.training import augment
from jaxface.training.tasks.eyes.framing import similarity

SIZE, _MARGIN, _RISE = 112, 1.5, 0.1
_STEADY = np.r_[0:2, 15:17, 27:31, 33, 36, 39, 42, 45]
"""The points that an expression hardly moves."""
_CHEEKS, _LOWER = np.r_[0:5, 12:17], np.r_[0:17, 31:36, 48:68]
_GRID = np.mgrid[:SIZE, :SIZE][::-1].transpose(1, 2, 0).astype(np.float32)
_BORDER = np.array([(x, y) for x in (-0.2, 0.5, 1.2) for y in (-0.2, 0.5, 1.2) if (x, y) != (0.5, 0.5)]) * SIZE
_DARK = 12
"""Grey levels added at both ends of the scale, so that noise in shadows and highlights does not count."""
_face_view = jax.jit(ops.face_view)


class Portrait(NamedTuple):
    image: np.ndarray
    """(SIZE, SIZE) grey, levelled."""
    points: np.ndarray
    """(68, 2), in `image`."""

    @classmethod
    def cut(cls, photo: np.ndarray, points: np.ndarray) -> "Portrait":
        """From a grey or RGB photo and a face's points in it."""
        centre, side, down = jax.device_get(_face_view(points))
        matrix = augment.view_matrix(centre - _RISE * side * down, _MARGIN * side, augment.angle_of(down), SIZE)
        image = augment.warp(photo, matrix, SIZE, border=cv2.BORDER_REPLICATE)
        return cls(
            cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) if image.ndim == 3 else image, augment.move_points(matrix, points)
        )

    @property
    def gap(self) -> float:
        """Between the lips, over the mouth's width."""
        return float((self.points[66, 1] - self.points[62, 1]) / np.linalg.norm(self.points[54] - self.points[48]))

    @property
    def turn(self) -> float:
        """0 from the front, and 1 where the nose hides a cheek."""
        left, nose, right = self.points[[1, 29, 15], 0]
        return float(abs(left + right - 2 * nose) / abs(right - left))

    def mirrored(self) -> "Portrait":
        return Portrait(self.image[:, ::-1].copy(), np.array([[SIZE - 1, 0]]) + self.points[ops.MIRROR] * [[-1, 1]])


def resting_face(frames: Sequence[Portrait]) -> Portrait:
    """The mean of the half of a person's neutral frames whose lips are closest."""
    frames = sorted(frames, key=lambda frame: frame.gap)[: (len(frames) + 1) // 2]
    points = np.mean([_laid_on(frame.points, frames[0].points) for frame in frames], axis=0)
    return Portrait(np.mean(_reshaped(frames, points), axis=0), points)


def transfer(
    acted: Portrait, rest: Portrait, face: Portrait, strength: float, lower: np.ndarray | None = None
) -> Portrait:
    """`face` with the change from `rest` to `acted`.

    With `lower`, two shapes (2, 68, 2), the mouth and the jaw move as from the first to the second instead.
    """
    moved = strength * (_laid_on(acted.points, face.points) - _laid_on(rest.points, face.points))
    if lower is not None:
        moved[_LOWER] = (_laid_on(lower[1], face.points) - _laid_on(lower[0], face.points))[_LOWER]
    points = face.points + moved
    points[65:68, 1] = np.maximum(points[65:68, 1], points[63:60:-1, 1])  # lips do not pass through each other
    own, after, before = ((image + _DARK) / (255 + 2 * _DARK) for image in _reshaped([face, acted, rest], points))
    # Not the chin: the actors' frames often end above it.
    down = np.array([[0, SIZE]])
    outline = np.vstack([points[_CHEEKS], points[17:27] - 0.09 * down, points[48:60] + 0.04 * down])
    skin, mouth = _inside(cv2.convexHull(outline.astype(np.float32))[:, 0], 2), _inside(points[60:68], 0)
    if lower is not None:
        skin, mouth = skin * np.clip((points[30, 1] - _GRID[..., 1]) / (0.06 * SIZE), 0, 1), 0 * mouth
    shading = logit(after) - logit(before)
    shading -= _local_mean(shading, skin * (1 - mouth))  # the light changes when the actor's head turns
    image = expit(logit(own) + strength * skin * shading)
    image += mouth * (after * _local_mean(own, skin) / _local_mean(after, skin) - image)
    return Portrait(np.clip(image * (255 + 2 * _DARK) - _DARK + 0.5, 0, 255).astype(np.uint8), points)


def _laid_on(source: np.ndarray, target: np.ndarray, points: np.ndarray | None = None) -> np.ndarray:
    """`source`, or else `points`, under the shift, turn and scale that lay its steady points on those of `target`."""
    return augment.move_points(similarity(source[_STEADY], target[_STEADY]), source if points is None else points)


def _reshaped(faces: Sequence[Portrait], points: np.ndarray) -> list[np.ndarray]:
    """Each face's image as floats, warped triangle by triangle so that its points lie at `points`."""
    sources = np.stack([np.vstack([face.points, _laid_on(points, face.points, _BORDER)]) for face in faces], axis=1)
    maps = LinearNDInterpolator(np.vstack([points, _BORDER]), sources)(_GRID).astype(np.float32)
    return [
        cv2.remap(
            face.image.astype(np.float32), maps[:, :, index], None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
        )
        for index, face in enumerate(faces)
    ]


def _inside(outline: np.ndarray, inset: int) -> np.ndarray:
    """1 within the outline and 0 outside it, with a soft edge."""
    mask = cv2.fillPoly(np.zeros((SIZE, SIZE), np.uint8), [(8 * outline).astype(np.int32)], (255,), cv2.LINE_AA, 3)
    mask = cv2.erode(mask, np.ones((1 + 2 * inset,) * 2, np.uint8))
    return cv2.GaussianBlur(mask / np.float32(255), (0, 0), 0.7 + inset)


def _local_mean(image: np.ndarray, weights: np.ndarray) -> np.ndarray:
    window = (SIZE // 4, SIZE // 4)
    return (cv2.blur(image * weights, window) + 1e-3 * image) / (cv2.blur(weights, window) + 1e-3)
