"""Random crops and damage for training images. Images are uint8, grey or RGB."""

from collections.abc import Iterable
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike


def view_matrix(centre: np.ndarray, side: float, angle: float, size: int, *, mirror: bool = False) -> np.ndarray:
    """The 2x3 map from image pixels to a crop of `size` pixels.

    The crop shows a square `side` pixels wide around `centre`, turned clockwise by `angle` radians.
    """
    cos, sin = np.cos(angle), np.sin(angle)
    linear = size / side * np.array([[cos, sin], [-sin, cos]]) * [[-1 if mirror else 1], [1]]
    return np.column_stack([linear, (size - 1) / 2 - linear @ centre])


def angle_of(down: np.ndarray) -> float:
    """The `angle` at which a crop is level with a view's `down`."""
    return np.arctan2(-down[0], down[1])


def move_points(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    return points @ matrix[:, :2].T + matrix[:, 2]


def warp(image: np.ndarray, matrix: np.ndarray, size: int, *, border: int = cv2.BORDER_CONSTANT) -> np.ndarray:
    """Apply `matrix`. A strong reduction is first done by halving, so that it does not alias."""
    if np.hypot(*matrix[0, :2]) < 0.55 and image.size > 12 * size**2:  # only the part that is seen is halved
        seen = move_points(
            cv2.invertAffineTransform(matrix), np.array([[0, 0], [0, 1], [1, 0], [1, 1]]) * (size + 4) - 2
        )
        left, top = np.clip(seen.min(axis=0), 0, np.array(image.shape[1::-1]) - 1).astype(int)
        right, bottom = np.maximum(seen.max(axis=0), [left, top]).astype(int) + 2
        image = image[top:bottom, left:right]
        matrix = np.column_stack([matrix[:, :2], move_points(matrix, np.array([left, top]))])
    while np.hypot(*matrix[0, :2]) < 0.55 and min(image.shape[:2]) >= 4:
        height, width = image.shape[0] // 2, image.shape[1] // 2
        image = cv2.resize(image[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)
        matrix = np.column_stack([2 * matrix[:, :2], move_points(matrix, np.array([0.5, 0.5]))])
    return cv2.warpAffine(image, matrix, (size, size), flags=cv2.INTER_LINEAR, borderMode=border)


def warp_crop(crop: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Apply `matrix` within a crop. Cubic, because the crops that a network will meet are as sharp as the files."""
    return cv2.warpAffine(crop, matrix, crop.shape[1::-1], flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)


def recolour(rng: np.random.Generator, image: np.ndarray) -> np.ndarray:
    """Random gamma, exposure and contrast; for RGB also saturation and a colour cast."""
    if image.ndim == 3:
        saturation = 0.0 if rng.random() < 0.12 else rng.uniform(0.6, 1.3)
        mix = saturation * np.eye(3) + (1 - saturation) * np.array([[0.299, 0.587, 0.114]])
        image = cv2.transform(image, mix * np.exp(rng.normal(0, 0.06, (3, 1))))
    gain = rng.uniform(0.25, 0.7) if rng.random() < 0.12 else rng.uniform(0.75, 1.2)
    lift = rng.uniform(0, 0.25) if rng.random() < 0.25 else 0.0
    curve = lift + (1 - lift) * gain * np.linspace(0, 1, 256) ** np.exp(rng.normal(0, 0.25))
    return cv2.LUT(image, np.clip(255 * curve + 0.5, 0, 255).astype(np.uint8))


def degrade(rng: np.random.Generator, image: np.ndarray, *, max_blur: float) -> np.ndarray:
    """Sometimes blur, by a sigma up to `max_blur` pixels, and sometimes add sensor noise."""
    if rng.random() < 0.25:
        image = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.4, max_blur))
    if rng.random() < 0.2:
        noise = rng.standard_normal(image.shape, np.float32) * np.float32(rng.uniform(1, 7))
        image = np.clip(image + noise + 0.5, 0, 255).astype(np.uint8)
    return image


def cover(rng: np.random.Generator, image: np.ndarray, source: np.ndarray, *, largest: float) -> np.ndarray:
    """Hide a random rectangle, up to `largest` of each side, behind an enlarged scrap of `source`."""
    height, width = (rng.uniform(0.15, largest, 2) * image.shape[:2]).astype(int)
    top, left = rng.integers(0, [image.shape[0] - height + 1, image.shape[1] - width + 1])
    side = rng.integers(1, min(source.shape[:2]) // 6 + 2)
    row, column = rng.integers(0, np.array(source.shape[:2]) - side + 1)
    image = image.copy()
    scrap = source[row : row + side, column : column + side]
    image[top : top + height, left : left + width] = cv2.resize(scrap, (int(width), int(height)))
    return image


def through_ovals(
    image: np.ndarray, source: np.ndarray, ovals: Iterable[tuple[Any, Any]]
) -> tuple[np.ndarray, np.ndarray]:
    """`source` in front of `image` within upright ovals, each a centre and a width and height; and its opacity."""
    shape = np.zeros(image.shape[:2], np.uint8)
    for centre, extent in ovals:
        cv2.ellipse(shape, (tuple(centre), tuple(extent), 0), (255,), -1, cv2.LINE_AA)
    opacity = cv2.GaussianBlur(shape, (0, 0), 0.7) / np.float32(255)
    return cv2.blendLinear(source, image, opacity, 1 - opacity), opacity


def spoil(rng: np.random.Generator, image: np.ndarray, *, max_blur: float) -> np.ndarray:
    """`degrade`, and sometimes what else a camera does: shake, too few pixels, and JPEG."""
    size = image.shape[1::-1]
    if rng.random() < 0.06:
        streak, (dx, dy) = np.zeros((15, 15), np.float32), np.clip(rng.normal(0, 1.2 * max_blur, 2), -7, 7)
        cv2.line(streak, (7 - round(dx), 7 - round(dy)), (7 + round(dx), 7 + round(dy)), (1.0,))
        image = cv2.filter2D(image, -1, streak / streak.sum())
    elif rng.random() < 0.1:
        scale = 1 / rng.uniform(1.3, 1.3 + 1.2 * max_blur)
        image = cv2.resize(cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA), size)
    image = degrade(rng, image, max_blur=max_blur)
    if rng.random() < 0.15:
        encoded = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(20, 80))])[1]
        image = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_UNCHANGED))
    return image


def hold_before(rng: np.random.Generator, image: np.ndarray, centre: np.ndarray, side: float) -> np.ndarray:
    """Draw a mask, dark glasses or a hand over the upright face of this `centre` and `side` in an RGB image."""
    kind, shape = rng.integers(3), np.zeros(image.shape[:2], np.uint8)

    def blob(offset: ArrayLike, axes: ArrayLike, degrees: float = 0.0) -> None:
        (x, y), (width, height) = centre + side * np.asarray(offset), side * np.asarray(axes)
        cv2.ellipse(shape, ((x, y), (width, height), degrees), (255,), -1, cv2.LINE_AA)

    if kind == 0:
        colour = rng.uniform(20, 240) + rng.normal(0, 25, 3)
        blob(rng.normal([0, 0.24], 0.03), rng.uniform([0.75, 0.5], [1.0, 0.65]), rng.normal(0, 6))
    elif kind == 1:
        colour, lens, row = rng.uniform(0, 50, 3), rng.uniform([0.28, 0.18], [0.4, 0.3]), rng.normal(-0.27, 0.02)
        blob([-0.21, row], lens)
        blob([0.21, row], lens)
    else:  # in the face's own colour
        colour = cv2.getRectSubPix(image, (3, 3), (float(centre[0]), float(centre[1]))).mean(axis=(0, 1))
        colour, turn = colour * rng.uniform(0.75, 1.15), rng.uniform(0, 2 * np.pi)
        along, across = np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]])
        palm = -rng.uniform(0.4, 0.75) * along + rng.normal(0, 0.15) * across
        blob(palm, [0.55, 0.45], np.degrees(turn))
        for finger in np.linspace(-0.17, 0.17, 4):
            blob(palm + 0.36 * along + finger * across, [rng.uniform(0.35, 0.55), 0.11], np.degrees(turn + finger))
    # Darker toward its edges, as a solid is.
    shade = 0.45 + 0.55 * cv2.GaussianBlur(shape, (0, 0), 0.5 + 0.02 * side)[..., None] / np.float32(255)
    opacity = shape[..., None] / np.float32(255)
    return np.clip(image + opacity * (shade * colour.astype(np.float32) - image), 0, 255).astype(np.uint8)
