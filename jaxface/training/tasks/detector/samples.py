"""Random crops for the detector, and what each of its cells should say about them."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from jaxface.models.detector import LARGEST_FACE, SMALLEST_FACE, STRIDES, cell_grid
from jaxface.training import augment
from jaxface.training.tasks.detector.scenes import LABELS, Scene

CROP_SIZE = 160
_CELLS, _STRIDES = cell_grid(CROP_SIZE, CROP_SIZE)
_FINE = _STRIDES.min() == _STRIDES
_SIZES = np.where(_FINE, [[SMALLEST_FACE], [44]], [[34], [1.15 * LARGEST_FACE]]).astype(np.float32)
"""The faces that each cell answers for. The ranges overlap, so no size falls between the grids."""
_TOLERATED = np.where(_FINE, [[0], [60]], [[24], [1.7 * LARGEST_FACE]]).astype(np.float32)
"""Faces that a cell may mark or not."""


def draw_sample(rng: np.random.Generator, scene: Scene) -> dict[str, np.ndarray]:
    """A crop of `scene` and its targets."""
    crop = _crop(rng, scene, CROP_SIZE)
    return {"image": crop.image, **_targets(crop)}


def draw_mosaic(rng: np.random.Generator, scenes: Sequence[Scene]) -> dict[str, np.ndarray]:
    """Small crops of four complete scenes side by side, so that a step sees more faces."""
    half = CROP_SIZE // 2
    crops = [_crop(rng, scene, half) for scene in scenes]
    crops = [replace(c, centres=c.centres + half * np.array([i % 2, i // 2])) for i, c in enumerate(crops)]
    image = np.vstack([np.hstack([crop.image for crop in row]) for row in (crops[:2], crops[2:])])
    labels = {name: np.concatenate([getattr(crop, name) for crop in crops]) for name in LABELS}
    return {"image": image, **_targets(Scene(image, **labels, complete=True))}


def on_one_sheet(samples: Sequence[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    """Four samples as one of twice the side. In a single crop every deep cell sees the padding; in a photo few do."""

    def joined(grids: Sequence[np.ndarray]) -> np.ndarray:
        return np.vstack([np.hstack(grids[:2]), np.hstack(grids[2:])])

    def cells(targets: list[np.ndarray]) -> np.ndarray:
        shape = targets[0].shape[1:]
        grids = [
            [t[stride == _STRIDES].reshape(CROP_SIZE // stride, -1, *shape) for t in targets] for stride in STRIDES
        ]
        return np.concatenate([joined(grid).reshape(-1, *shape) for grid in grids])

    corners = CROP_SIZE * np.array([[0, 0], [1, 0], [0, 1], [1, 1]], np.float32)
    samples = [sample | {"centre": sample["centre"] + corner} for sample, corner in zip(samples, corners, strict=True)]
    return {name: (joined if name == "image" else cells)([sample[name] for sample in samples]) for name in samples[0]}


def _crop(rng: np.random.Generator, scene: Scene, size: int) -> Scene:
    (centre, scale), angle = _choose_crop(rng, scene, size), _choose_angle(rng)
    matrix = augment.view_matrix(centre, size / scale, angle, size, mirror=rng.random() < 0.5)
    image = augment.warp(scene.image, matrix, size)
    centres, downs = augment.move_points(matrix, scene.centres), scene.downs @ matrix[:, :2].T / scale
    beyond = np.abs(centres - size / 2).max(axis=1) - size / 2
    moved = Scene(image, centres, scene.extents * scale, downs, scene.sure & (beyond < 0), scene.complete)
    moved = moved.with_only(beyond < 0.5 * moved.sizes) if scene.complete else moved
    if not scene.complete and abs(angle) < 0.3 and rng.random() < 0.3:
        side = 0.85 * moved.extents[0, 1]
        image = augment.hold_before(rng, image, moved.centres[0] + 0.1 * side * moved.downs[0], side)
    elif size == CROP_SIZE and rng.random() < 0.15:
        moved = _pass_before(rng, image, moved)
    if rng.random() < 0.06:  # stage light, paint and print
        image = cv2.transform(image, np.diag(np.exp(-rng.uniform(0, 1.2, 3)) * 1.4))
    if rng.random() < 0.6:  # large faces are blurred further: one that is out of focus is still a face
        blur = float(np.clip(moved.sizes.min(initial=99) / 25, 0.8, 3))
        image = augment.spoil(rng, augment.recolour(rng, image), max_blur=blur)
    if size == CROP_SIZE and rng.random() < (0.1 if scene.complete else 0.2):
        moved = _end_photo(rng, image, moved)
    return replace(moved, image=image)


def _choose_angle(rng: np.random.Generator) -> float:
    """Most photos are upright, and most of the others lie on a side."""
    if (kind := rng.random()) < 0.24:
        return rng.uniform(-np.pi, np.pi)
    return rng.normal(0, 0.1) + (rng.integers(1, 4) * np.pi / 2 if kind < 0.42 else 0)


def _choose_crop(rng: np.random.Generator, scene: Scene, size: int) -> tuple[np.ndarray, float]:
    if not scene.sure.any() or (scene.complete and rng.random() < 0.15):
        scale = size / min(scene.image.shape[:2]) * np.exp(rng.uniform(-0.3, 2.0 if len(scene.sure) else 1.1))
        return rng.uniform(0.2, 0.8, 2) * scene.image.shape[1::-1], float(scale)
    sizes = scene.sizes.astype(float)
    chances = np.minimum(sizes, 40) * scene.sure
    face = rng.choice(len(sizes), p=chances / chances.sum())
    if not scene.complete and rng.random() < 0.1:  # so close that eyes and mouths must not pass for faces
        return scene.centres[face] + rng.normal(0, 0.25 * sizes[face], 2), rng.uniform(220, 600) / sizes[face]
    largest = np.clip(1.5 * sizes[face], 14, 1.15 * LARGEST_FACE if size == CROP_SIZE else size / 2)
    # A photo that is shrunk far below the crop's size wastes it.
    smallest = max(0.6 * size * sizes[face] / min(scene.image.shape[:2]), (SMALLEST_FACE + 1) * size / 120)
    smallest = np.clip(smallest, SMALLEST_FACE + 1, largest)
    scale = np.exp(rng.uniform(np.log(smallest), np.log(largest))) / sizes[face]
    return scene.centres[face] + rng.uniform(-0.3, 0.3, 2) * size / scale, scale


def _pass_before(rng: np.random.Generator, image: np.ndarray, scene: Scene) -> Scene:
    """Hide one side of some faces behind an oval of the upturned crop, as a neighbour's head or shoulder would."""
    ovals, upturned = [], np.roll(image[::-1], rng.integers(CROP_SIZE, size=2), (0, 1))
    # Some ovals lie anywhere, or an oval alone would give a face away.
    centres = np.concatenate([scene.centres[scene.sure][:6], rng.uniform(0, CROP_SIZE, (2, 2))])
    for centre, size in zip(centres, [*scene.sizes[scene.sure][:6], *rng.uniform(15, 50, 2)], strict=True):
        turn = rng.uniform(-0.5, np.pi + 0.5)
        middle = centre + size * rng.uniform(0.6, 0.9) * np.array([np.cos(turn), np.sin(turn)])
        ovals.append((middle, size * rng.uniform(0.9, 1.3, 2)))
    image[:], hidden = augment.through_ovals(image, upturned, ovals)
    x, y = np.clip(scene.centres, 0, CROP_SIZE - 1).astype(int).T
    return replace(scene, sure=scene.sure & (hidden[y, x] < 0.5))


def _end_photo(rng: np.random.Generator, image: np.ndarray, scene: Scene) -> Scene:
    """Black out the crop beyond some sides of a face, as where a photo ends there or cuts the face."""
    seen = np.flatnonzero((np.abs(scene.centres - CROP_SIZE / 2) < CROP_SIZE / 2).all(axis=1))
    centre, extent = rng.uniform(0.3, 0.7, 2) * CROP_SIZE, rng.uniform(24, CROP_SIZE, 2)
    if len(seen):  # background gets such frames too, or a frame alone would give a face away
        face = rng.choice(seen)
        centre, extent = scene.centres[face], scene.extents[face]
    reach = rng.uniform(0.3, 0.7, (2, 2)) if rng.random() < 0.3 else np.full((2, 2), 99.0)
    reach[rng.integers(2), rng.integers(2)] = rng.uniform(0.03, 0.5)
    low, high = centre + [[-1], [1]] * reach * extent
    (left, top), (right, bottom) = np.clip([low, high + 1], 0, CROP_SIZE).astype(int)
    image[:top] = image[bottom:] = image[:, :left] = image[:, right:] = 0
    return replace(scene, sure=scene.sure & ((scene.centres >= low) & (scene.centres <= high)).all(axis=1))


def _targets(scene: Scene) -> dict[str, np.ndarray]:
    """A cell marks a face of its size whose centre is near; around such cells lies a ring without loss."""
    if not len(scene.centres):
        scene = replace(
            scene,
            centres=np.full((1, 2), -1e4),
            extents=np.ones((1, 2)),
            downs=np.zeros((1, 2)),
            sure=np.zeros(1, bool),
        )
    sizes, (x, y) = scene.sizes[:, None].astype(np.float32), scene.centres.T[..., None].astype(np.float32)
    distance = np.sqrt((_CELLS[:, 0] - x) ** 2 + (_CELLS[:, 1] - y) ** 2)
    reach = distance / np.maximum(0.75 * _STRIDES, 0.2 * sizes)
    marks = (reach < 1) & (sizes >= _SIZES[0]) & (sizes <= _SIZES[1]) & scene.sure[:, None]
    either = ((reach < 1.5) & (sizes >= _TOLERATED[0]) & (sizes <= _TOLERATED[1])).any(axis=0)
    if not scene.complete:
        either |= distance[0] > 0.7 * sizes[0]
    positive, face = marks.any(axis=0), np.where(marks, reach, np.inf).argmin(axis=0)
    targets = {
        "positive": positive,
        "counted": positive | ~either,
        "centre": scene.centres[face],
        "log_extent": np.log(scene.extents)[face],
        "down": scene.downs[face],
    }
    return {name: target.astype(np.float32) for name, target in targets.items()}
