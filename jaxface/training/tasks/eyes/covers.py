"""Things drawn before an eye: some hide it, and some, like clear glasses or a strand of hair, do not."""

from collections.abc import Sequence

import cv2
import numpy as np

Layer = tuple[np.ndarray, np.ndarray | float]
"""Opacity from 0 to 255, and grey values."""


def cover_eye(
    rng: np.random.Generator, image: np.ndarray, lids: np.ndarray, scraps: Sequence[np.ndarray]
) -> tuple[np.ndarray, float]:
    """The crop with something before it; and 1 if that hides the eye, 0 if not, and NaN if it hides a part."""
    centre, size = lids.mean(axis=0), len(image)
    scrap = scraps[int(rng.integers(len(scraps)))]
    side = int(rng.integers(4, min(scrap.shape) // 2))
    row, column = rng.integers(0, np.array(scrap.shape) - side)
    texture = cv2.resize(scrap[row : row + side, column : column + side], (size, size)).astype(np.float32)
    draw = (_glasses, _glasses, _glasses, _thing, _thing, _fingers, _hair, _edge)[rng.integers(8)]
    shape, grey = draw(rng, centre, texture, float(image.mean()))
    opacity = cv2.GaussianBlur(shape, (0, 0), rng.uniform(0.4, 1.0)) / np.float32(255)
    share = cv2.getRectSubPix(opacity, (size // 4, size // 12), (float(centre[0]), float(centre[1]))).mean()
    clear = 0.65 if draw is _glasses else 0.25
    hidden = 1.0 if share > 0.88 else 0.0 if share < clear else np.nan
    return np.clip(image + opacity * (grey - image), 0, 255).astype(np.uint8), hidden


def _glasses(rng: np.random.Generator, centre: np.ndarray, texture: np.ndarray, skin: float) -> Layer:
    size, dark = len(texture), rng.random() < 0.45
    x, y = (np.arange(size)[:, None] - (centre + size * rng.normal([-0.02, 0.04], 0.05))[None]).T
    half, power = size * rng.uniform([0.32, 0.16], [0.45, 0.36]), rng.uniform(2, 4)
    distance = (np.abs(x / half[0])[None] ** power + np.abs(y / half[1])[:, None] ** power) ** (1 / power)
    frame = (np.abs(distance - 1) < rng.uniform(0.02, 0.14)) | ((distance > 1) & (np.abs(y + half[1] / 2) < 1)[:, None])
    glare = np.maximum(texture - np.float32(rng.uniform(80, 255)), 0)
    tint = rng.uniform(0.92, 1) if dark else rng.uniform(0, 0.45)
    lens = skin * rng.uniform(0.03, 0.45) + 0.6 * glare if dark else texture * rng.uniform(0, 1.2)
    shape = np.where(frame, 255, 255 * tint * (distance < 1)).astype(np.uint8)
    return shape, np.where(frame, skin * rng.uniform(0.1, 1.2) ** 2, lens)


def _thing(rng: np.random.Generator, centre: np.ndarray, texture: np.ndarray, _: float) -> Layer:
    shape, size = np.zeros(texture.shape, np.uint8), len(texture)
    place, axes = centre + size * rng.normal(0, 0.25, 2), size * rng.uniform(0.4, 1.6, 2)
    return cv2.ellipse(shape, (tuple(place), tuple(axes), rng.uniform(0, 180)), (255,), -1), texture


def _fingers(rng: np.random.Generator, centre: np.ndarray, texture: np.ndarray, skin: float) -> Layer:
    size, turn = len(texture), rng.uniform(0, 2 * np.pi)
    x, y = (np.arange(size)[:, None] - (centre + size * rng.normal(0, 0.2, 2))[None]).T / size
    along, across = (x[None] * np.cos(t) + y[:, None] * np.sin(t) for t in (turn, turn + np.pi / 2))
    across = across / rng.uniform(0.22, 0.34) + rng.normal(0, 0.3) * along**2
    roundness = np.abs(np.sin(np.pi * across))
    shape = (np.abs(across) < 2) & (along < rng.uniform(0.1, 0.9) + 0.12 * roundness)
    shade = 1 - rng.uniform(0.2, 0.7) * (1 - roundness) ** rng.uniform(1, 4)
    return 255 * shape.astype(np.uint8), skin * rng.uniform(0.85, 1.4) * shade + 0.2 * (texture - texture.mean())


def _hair(rng: np.random.Generator, centre: np.ndarray, texture: np.ndarray, skin: float) -> Layer:
    size, slant = len(texture), rng.normal(0, 0.5)
    strands = cv2.resize(rng.random((2, rng.integers(12, 40)), np.float32), (3 * size, size))
    strands = cv2.warpAffine(strands, np.array([[1, slant, -size], [0, 1, 0]]), (size, size))
    length = centre[1] + size * (rng.normal(-0.1, 0.25) + 0.35 * (strands - 0.5))
    shape = np.clip((length - np.arange(size)[:, None]) / 4, 0, 1)
    return (255 * shape).astype(np.uint8), skin * rng.uniform(0.1, 1.1) * (0.7 + 0.6 * strands)


def _edge(rng: np.random.Generator, _: np.ndarray, texture: np.ndarray, __: float) -> Layer:
    """The photo ends here."""
    shape = np.zeros(texture.shape, np.uint8)
    np.rot90(shape, int(rng.integers(4)))[: int(rng.uniform(0.05, 0.9) * len(shape))] = 255
    return shape, 0.0
