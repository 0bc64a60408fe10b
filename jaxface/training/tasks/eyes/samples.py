"""Random crops of an eye's tile, and their targets."""

from collections.abc import Sequence

import cv2
import numpy as np

from jaxface.models.eye_reader import BROW, IRIS, LIDS, EyeReaderConfig
from jaxface.training import augment
from jaxface.training.tasks.eyes.covers import cover_eye
from jaxface.training.tasks.eyes.tiles import COLUMNS, ROWS, TILE, TILE_MARGIN, Eye

_SMALLEST_FACE = 26
_GREYS = np.linspace(0, 1, 256, dtype=np.float32)


def plain_sample(eye: Eye, config: EyeReaderConfig) -> dict[str, np.ndarray]:
    """The crop that the pipeline would cut."""
    matrix = augment.view_matrix(np.full(2, (TILE - 1) / 2), TILE * config.margin / TILE_MARGIN, 0, config.size)
    return _sample(eye, augment.warp(eye.tile, matrix, config.size), matrix, eye.points, eye.visible, sharp=True)


def random_sample(
    rng: np.random.Generator, eye: Eye, config: EyeReaderConfig, scraps: Sequence[np.ndarray]
) -> dict[str, np.ndarray]:
    """A crop with a wrong view, a moved brow, covers and a camera's faults. `scraps` are grey photos of anything."""
    tile, points = _move_brow(rng, eye) if rng.random() < 0.45 else (eye.tile, eye.points)
    x, y, scale, angle, stretch, shear = rng.standard_normal(6) * (2.2 if rng.random() < 0.12 else 1)
    side = TILE * config.margin / TILE_MARGIN * np.exp(0.055 * scale)
    matrix = augment.view_matrix((TILE - 1) / 2 + np.array([1.5 * x, 1.8 * y]), side, 0.06 * angle, config.size)
    matrix[1] += 0.035 * stretch * (matrix[1] - [0, 0, config.size / 2])
    matrix[0] += 0.02 * shear * (matrix[1] - [0, 0, config.size / 2])
    image = cv2.warpAffine(tile, matrix, (config.size, config.size), borderMode=cv2.BORDER_REPLICATE)
    visible = eye.visible
    if rng.random() < 0.2:
        image, hidden = cover_eye(rng, image, augment.move_points(matrix, points[LIDS]), scraps)
        visible = 0.0 if hidden == 1 or visible == 0 else visible * (1 - hidden)
    face = np.exp(rng.uniform(np.log(_SMALLEST_FACE), np.log(100))) if rng.random() < 0.42 else np.inf
    image = _photograph(rng, _relight(rng, image), min(config.size, face * config.margin))
    return _sample(eye, image, matrix, points, visible, sharp=face > 70)


def _sample(
    eye: Eye, image: np.ndarray, matrix: np.ndarray, points: np.ndarray, visible: float, *, sharp: bool
) -> dict[str, np.ndarray]:
    (a, b, _), (c, d, _) = matrix
    seen = np.nan if visible == 0 else 1
    weights = eye.weights * (0.3 if visible == 0 else 1)
    weights[IRIS] *= visible != 0
    targets = {
        "points": augment.move_points(matrix, points),
        "weights": weights * (1 if sharp else 0.6),
        "to_tile": np.array([[d, -b], [-c, a]]) / (a * d - b * c),
        "steady": (visible != 0) * (1 if sharp else 0.4),
        "radius": seen * eye.radius * np.hypot(a, b),
        "shut": seen * eye.shut,
        "visible": visible,
        "gaze": seen * matrix[:, :2] @ eye.gaze / np.hypot(a, b),
    }
    return {"image": image[..., None], **{name: np.asarray(value, np.float32) for name, value in targets.items()}}


def _move_brow(rng: np.random.Generator, eye: Eye) -> tuple[np.ndarray, np.ndarray]:
    """Raise, lower or tilt the brow. The skin between it and the upper lid stretches."""
    points, brow = eye.points.copy(), eye.points[BROW]
    lid = points[6:8, 1].min() - 1.5
    lift = rng.normal(0.5, 2.6) + rng.normal(0, 1.2) * np.linspace(-1, 1, 5) + rng.normal(0, 0.8) * (np.arange(5) == 2)
    lift = np.maximum(lift, -0.4 * np.maximum(lid - brow[:, 1], 0))
    points[BROW, 1] -= lift
    order = np.argsort(brow[:, 0])
    rows, lifts = (np.interp(COLUMNS[0], brow[order, 0], v[order]).astype(np.float32) for v in (points[BROW, 1], lift))
    below = np.maximum(rows + 5, np.float32(lid))
    share = np.minimum((below - ROWS) / (below - rows - 1.5), (ROWS - rows + rng.uniform(12, 40)) / 8).clip(0, 1)
    return cv2.remap(eye.tile, COLUMNS, ROWS + lifts * share, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE), points


def _relight(rng: np.random.Generator, image: np.ndarray) -> np.ndarray:
    """Random exposure and gamma, and sometimes uneven light."""
    if rng.random() < 0.4:
        light = cv2.resize(np.exp(0.2 * rng.standard_normal((3, 3), np.float32)), image.shape)
        image = cv2.multiply(image, light, dtype=cv2.CV_8U)
    gain = rng.uniform(0.25, 0.7) if rng.random() < 0.12 else rng.uniform(0.75, 1.3)
    lift = rng.uniform(0, 0.25) if rng.random() < 0.25 else 0.0
    curve = lift + (1 - lift) * gain * _GREYS ** float(np.exp(rng.normal(0, 0.25)))
    return cv2.LUT(image, np.minimum(255 * curve + 0.5, 255).astype(np.uint8))


def _photograph(rng: np.random.Generator, image: np.ndarray, pixels: float) -> np.ndarray:
    """As a camera would show it that has only this many pixels across it."""
    size, small = image.shape, pixels < len(image)
    if small:
        image = cv2.resize(image, (round(pixels), round(pixels)), interpolation=cv2.INTER_AREA)
    blur, noise, coding = rng.random(3)
    if blur < 0.2:
        image = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.3, 0.8 if small else 1.3), sigmaY=rng.uniform(0.3, 0.8))
    elif blur > 0.88:
        image = cv2.addWeighted(image, 1.7, cv2.GaussianBlur(image, (0, 0), 1), -0.7, 0)
    if noise < 0.25:
        image = cv2.add(image, rng.standard_normal(image.shape, np.float32) * rng.uniform(1, 5), dtype=cv2.CV_8U)
    if coding < (0.5 if small else 0.12):
        encoded = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(30, 90))])[1]
        image = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_UNCHANGED))
    return cv2.resize(image, size) if small else image
