"""Random crops for the detector, and what each of its cells should say about them."""

from dataclasses import dataclass, replace

import cv2
import jax
import numpy as np

from jaxface import ops
from jaxface.data.records import LabelledFace, LabelledPhoto
from jaxface.io.photos import read_photo
from jaxface.models.detector import LARGEST_FACE, SMALLEST_FACE, cell_grid
from jaxface.training import augment

CROP_SIZE = 160
_CELLS, _STRIDES = cell_grid(CROP_SIZE, CROP_SIZE)
_FINE = _STRIDES.min() == _STRIDES
_SIZES = np.where(_FINE[:, None], [SMALLEST_FACE, 44], [34, 1.15 * LARGEST_FACE])
"""The faces that each cell answers for. The ranges overlap, so no size falls between the grids."""
_TOLERATED = np.where(_FINE[:, None], [0, 60], [24, 1.7 * LARGEST_FACE])
"""Faces that a cell may mark or not."""


@dataclass(frozen=True)
class Scene:
    """A decoded photo and its faces, each with a centre, an extent along its own axes and a roll."""

    image: np.ndarray
    centres: np.ndarray
    extents: np.ndarray
    downs: np.ndarray
    """Unit vectors, or zero where the roll is not known."""
    sure: np.ndarray
    complete: bool
    """Whether every face has a label, so that the rest is known to be background."""

    @property
    def sizes(self) -> np.ndarray:
        return np.sqrt(self.extents.prod(axis=1))


def photo_scene(photo: LabelledPhoto, image: np.ndarray) -> Scene:
    boxes = np.concatenate([photo.boxes, photo.doubtful])
    downs = np.zeros((len(boxes), 2))
    downs[: len(photo.points)] = np.nan_to_num(five_point_down(photo.points))
    centres, extents = (boxes[:, :2] + boxes[:, 2:]) / 2, np.maximum(boxes[:, 2:] - boxes[:, :2], 1)
    return Scene(image, centres, extents, downs, np.arange(len(boxes)) < len(photo.boxes), True)


def face_scene(face: LabelledFace) -> Scene:
    """A scene from a face with 68 points."""
    centre, extent, down = (np.asarray(part)[None] for part in _turned_box(face.points))
    return Scene(read_photo(face.path), centre, extent, down, np.ones(1, bool), False)


def five_point_down(points: np.ndarray) -> np.ndarray:
    """`ops.face_down` as nearly as five points (..., 5, 2) give it."""
    eyes = points[..., 1, :] - points[..., 0, :]
    midline = points[..., 3:, :].mean(axis=-2) - points[..., :2, :].mean(axis=-2)
    down = midline + 0.8 * eyes[..., ::-1] * [-1, 1]
    return down / np.linalg.norm(down, axis=-1, keepdims=True)


@jax.jit
def _turned_box(shape: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
    view = ops.face_view(shape)
    from_level = ops.view_transform(view._replace(side=jax.numpy.ones(())), 1)
    corners = ops.face_box(ops.transform_points(ops.invert_transform(from_level), shape)).reshape(2, 2)
    return ops.transform_points(from_level, corners.mean(axis=0)), corners[1] - corners[0], view.down


def draw_sample(rng: np.random.Generator, scene: Scene) -> dict[str, np.ndarray]:
    """A crop of `scene` and its targets."""
    centre, scale = _choose_crop(rng, scene)
    angle = rng.uniform(-1.15, 1.15) if rng.random() < 0.3 else rng.normal(0, 0.1)
    matrix = augment.view_matrix(centre, CROP_SIZE / scale, angle, CROP_SIZE, mirror=rng.random() < 0.5)
    image = augment.warp(scene.image, matrix, CROP_SIZE)
    moved = replace(
        scene,
        centres=augment.move_points(matrix, scene.centres),
        extents=scene.extents * scale,
        downs=scene.downs @ matrix[:, :2].T / scale,
    )
    if not scene.complete and abs(angle) < 0.3 and rng.random() < 0.3:
        side = 0.85 * moved.extents[0, 1]
        image = augment.hold_before(rng, image, moved.centres[0] + 0.1 * side * moved.downs[0], side)
    elif rng.random() < 0.25:
        moved = _pass_before(rng, image, moved)
    if rng.random() < 0.06:  # stage light, paint and print
        image = cv2.transform(image, np.diag(np.exp(-rng.uniform(0, 1.2, 3)) * 1.4))
    # Large faces are blurred further: one that is out of focus is still a face.
    image = augment.spoil(
        rng, augment.recolour(rng, image), max_blur=float(np.clip(moved.sizes.min(initial=99) / 25, 1.2, 3))
    )
    if rng.random() < 0.2:
        moved = _end_photo(rng, image, moved)
    return {"image": image, **_targets(moved)}


def _choose_crop(rng: np.random.Generator, scene: Scene) -> tuple[np.ndarray, float]:
    if not scene.sure.any() or (scene.complete and rng.random() < 0.22):
        return rng.uniform(0.2, 0.8, 2) * scene.image.shape[1::-1], float(np.exp(rng.uniform(-1.2, 0.7)))
    sizes = scene.sizes * scene.sure
    face = rng.choice(len(sizes), p=np.float64(sizes) / np.float64(sizes).sum())
    if not scene.complete and rng.random() < 0.1:  # so close that eyes and mouths must not pass for faces
        return scene.centres[face] + rng.normal(0, 0.25 * sizes[face], 2), rng.uniform(220, 600) / sizes[face]
    largest = np.clip(2.5 * sizes[face], 20, 1.15 * LARGEST_FACE)
    # A photo that is shrunk far below the crop's size wastes it.
    smallest = np.clip(0.6 * CROP_SIZE * sizes[face] / min(scene.image.shape[:2]), SMALLEST_FACE + 1, largest)
    scale = np.exp(rng.uniform(np.log(smallest), np.log(largest))) / sizes[face]
    return scene.centres[face] + rng.uniform(-0.3, 0.3, 2) * CROP_SIZE / scale, scale


def _pass_before(rng: np.random.Generator, image: np.ndarray, scene: Scene) -> Scene:
    """Hide one side of some faces behind an oval of the upturned crop, as a neighbour's head or shoulder would."""
    hidden, upturned = (
        np.zeros(image.shape[:2], np.uint8),
        np.roll(image[::-1], rng.integers(CROP_SIZE, size=2), (0, 1)),
    )
    # Some ovals lie anywhere, or an oval alone would give a face away.
    centres = np.concatenate([scene.centres[scene.sure][:6], rng.uniform(0, CROP_SIZE, (2, 2))])
    for centre, size in zip(centres, [*scene.sizes[scene.sure][:6], *rng.uniform(15, 50, 2)], strict=True):
        turn = rng.uniform(-0.5, np.pi + 0.5)
        x, y = centre + size * rng.uniform(0.6, 0.9) * np.array([np.cos(turn), np.sin(turn)])
        cv2.ellipse(hidden, ((x, y), tuple(size * rng.uniform(0.9, 1.3, 2)), 0), (255,), -1, cv2.LINE_AA)
    opacity = cv2.GaussianBlur(hidden, (0, 0), 0.7) / np.float32(255)
    image[:] = cv2.blendLinear(upturned, image, opacity, 1 - opacity)
    x, y = np.clip(scene.centres, 0, CROP_SIZE - 1).astype(int).T
    return replace(scene, sure=scene.sure & (hidden[y, x] == 0))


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
    sizes = scene.sizes[None]
    offsets = _CELLS[:, None] - scene.centres[None]
    distance = np.hypot(offsets[..., 0], offsets[..., 1])
    reach = distance / np.maximum(0.75 * _STRIDES[:, None], 0.2 * sizes)
    inside = (np.abs(scene.centres - CROP_SIZE / 2) < CROP_SIZE / 2).all(axis=1)
    marks = (reach < 1) & (sizes >= _SIZES[:, :1]) & (sizes <= _SIZES[:, 1:]) & (scene.sure & inside)[None]
    either = ((reach < 1.5) & (sizes >= _TOLERATED[:, :1]) & (sizes <= _TOLERATED[:, 1:])).any(axis=1)
    if not scene.complete:
        either |= distance[:, 0] > 0.7 * sizes[0, 0]
    positive, face = marks.any(axis=1), np.where(marks, reach, np.inf).argmin(axis=1)
    targets = {
        "positive": positive,
        "counted": positive | ~either,
        "centre": scene.centres[face],
        "log_extent": np.log(scene.extents[face]),
        "down": scene.downs[face],
    }
    return {name: target.astype(np.float32) for name, target in targets.items()}
