"""Random crops for a stage of the landmark cascade, and their targets."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

from jaxface import ops
from jaxface.data.records import LabelledFace
from jaxface.models.eyes import EYE, OTHER_EYE, EyeConfig
from jaxface.models.landmarks import StageConfig
from jaxface.ops.shapes import MIRROR_FIVE
from jaxface.training import augment
from jaxface.training.tasks.detector.scenes import five_point_down

_SURROUNDINGS = 2.6
"""In sides of a view: as much as any network sees of it."""


@dataclass(frozen=True)
class Jitter:
    """How wrong a stage's view may be: standard deviations, the shift as a share of the face's side."""

    shift: float
    log_scale: float
    angle: float


@dataclass(frozen=True)
class Example:
    image: np.ndarray
    view: ops.View
    face: LabelledFace | None
    """None where the view holds no face. A face has 68 points, five or none."""
    mirror: bool | None = None
    """Whether its crops are mirrored; by default half of them are."""


def close_up(example: Example, largest: int = 96) -> Example:
    """The example without the rest of its photo, and with a view of at most `largest` pixels."""
    centre, side, _ = (np.asarray(part) for part in example.view)
    scale = min(1, largest / float(side))
    size = round(_SURROUNDINGS * scale * float(side)) + 2
    corner = np.round(centre - (size / scale - 1) / 2)  # whole pixels, so that a small face is not blurred
    matrix = np.column_stack([scale * np.eye(2), scale * (0.5 - corner) - 0.5])
    face = example.face and replace(example.face, points=augment.move_points(matrix, example.face.points))
    view = example.view._replace(centre=augment.move_points(matrix, centre), side=side * scale)
    return replace(example, image=augment.warp(example.image, matrix, size), view=view, face=face)


def upturned(example: Example, turns: int) -> Example:
    """A view that lies on a side or upside down on a face holds none."""
    down = np.asarray(example.view.down) @ np.linalg.matrix_power([[0, 1], [-1, 0]], turns)
    return Example(example.image, example.view._replace(down=down), None)


def face_examples(
    faces: Sequence[LabelledFace],
    config: StageConfig,
    shapes: np.ndarray,
    read: Callable[[Path], np.ndarray],
    keep: Callable[[Example], Example] = lambda example: example,
) -> list[Example]:
    """What `keep` leaves of an example for each face, viewed by its shape in `shapes` (N, 68, 2)."""
    views = jax.device_get(jax.jit(jax.vmap(config.view))(shapes))
    return [keep(Example(read(f.path), ops.View(*view), f)) for f, *view in zip(faces, *views, strict=True)]


def eye_examples(
    faces: Sequence[LabelledFace], config: EyeConfig, shapes: np.ndarray, read: Callable[[Path], np.ndarray]
) -> list[Example]:
    """Two examples for each face: one eye as it is, and the other mirrored."""
    examples = []
    for points, mirror in ((EYE, False), (OTHER_EYE, True)):
        views = jax.device_get(jax.vmap(config.view, (0, None))(jnp.asarray(shapes), points))
        examples += [Example(read(f.path), ops.View(*view), f, mirror) for f, *view in zip(faces, *views, strict=True)]
    return examples


def guess_shapes(five: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Rough shapes for faces with five points (N, 5, 2), by regression on `known` shapes. Only for framing."""

    def frame(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        down = five_point_down(points)
        height = np.linalg.norm(points[:, 3:].mean(axis=1) - points[:, :2].mean(axis=1), axis=1, keepdims=True)
        return as_complex(points).mean(axis=1, keepdims=True), as_complex(down * height)[:, None]

    def features(level: np.ndarray) -> np.ndarray:
        return np.column_stack([np.real(level), np.imag(level), np.abs(level[:, 1] - level[:, 0]), np.ones(len(level))])

    known_five = np.asarray(jax.vmap(ops.five_points)(jnp.asarray(known)))
    origin, axis = frame(known_five)
    inputs, outputs = features((as_complex(known_five) - origin) / axis), (as_complex(known) - origin) / axis
    weights = np.linalg.solve(inputs.T @ inputs + 1e-3 * len(known) * np.eye(12), inputs.T @ outputs)
    origin, axis = frame(five)
    shapes = features((as_complex(five) - origin) / axis) @ weights * axis + origin
    return np.stack([shapes.real, shapes.imag], axis=-1).astype(np.float32)


def as_complex(points: np.ndarray) -> np.ndarray:
    return points[..., 0] + 1j * points[..., 1]


def draw_sample(
    rng: np.random.Generator, example: Example, config: StageConfig, jitter: Jitter, other: Example | None
) -> dict[str, np.ndarray]:
    """A crop and its targets. With an `other` example to cut occluders from, the pixels are augmented too."""
    centre, side, down = (np.asarray(part) for part in example.view)
    wild = 2.2 if rng.random() < 0.15 else 1.0
    centre = centre + wild * side * rng.normal(0, jitter.shift, 2)
    angle = augment.angle_of(down) + wild * rng.normal(0, jitter.angle)
    side = config.margin * side * np.exp(wild * rng.normal(0, jitter.log_scale))
    mirror = rng.random() < 0.5 if example.mirror is None else example.mirror
    matrix = augment.view_matrix(centre, side, angle, config.size, mirror=mirror)
    if other is None:
        return {"image": augment.warp(example.image, matrix, config.size), **_targets(example.face, matrix, mirror)}
    # A slight stretch and shear makes new faces of the few that have labels.
    stretch = np.eye(2) + rng.normal(0, 0.035, (2, 2))
    matrix = stretch @ matrix
    matrix[:, 2] += (np.eye(2) - stretch).sum(axis=1) * (config.size - 1) / 2
    image = augment.warp(example.image, matrix, config.size)
    if rng.random() < 0.2:
        image = augment.cover(rng, image, other.image, largest=0.5)
    elif config.whole_face and other.face and rng.random() < 0.15:
        image = _behind(rng, image, other, config.size / config.margin)
    elif config.whole_face and rng.random() < 0.12:
        image = augment.hold_before(rng, image, np.full(2, config.size / 2), config.size / config.margin)
    image = augment.spoil(rng, augment.recolour(rng, image), max_blur=config.size / config.margin / 40)
    if rng.random() < (0.1 if example.face else 0.25):  # the photo ends here
        np.rot90(image, int(rng.integers(4)))[: int(rng.uniform(0.05, 0.45) * config.size)] = 0
    return {"image": image, **_targets(example.face, matrix, mirror)}


def _behind(rng: np.random.Generator, image: np.ndarray, other: Example, side: float) -> np.ndarray:
    """Put another person's head before one side of a face that is `side` pixels large."""
    size, turn, scale = len(image), rng.uniform(-0.4, np.pi + 0.4), rng.uniform(0.9, 1.3)
    shift = side * scale * rng.uniform(0.65, 0.95) * np.array([np.cos(turn), np.sin(turn)])
    centre, its_side, down = (np.asarray(part) for part in other.view)
    matrix = augment.view_matrix(centre, float(its_side) * size / side / scale, augment.angle_of(down), size)
    matrix[:, 2] += shift
    oval = size / 2 + shift - [0, 0.1 * side], side * scale * np.array([1.05, 1.35])
    return augment.through_ovals(image, augment.warp(other.image, matrix, size), [oval])[0]


def _targets(face: LabelledFace | None, matrix: np.ndarray, mirror: bool) -> dict[str, np.ndarray]:
    shape, weights, five = np.zeros((68, 2)), np.zeros(68), np.zeros((5, 2))
    if face and len(face.points) == 68:
        shape = augment.move_points(matrix, face.points)
        weights = ~np.isin(np.arange(68), face.unreliable)
    elif face and len(face.points):
        five = augment.move_points(matrix, face.points)
    if mirror:
        shape, weights, five = shape[ops.MIRROR], weights[ops.MIRROR], five[MIRROR_FIVE]
    targets = {"shape": shape, "weights": weights, "five": five, "has_five": five.any(), "is_face": face is not None}
    return {name: np.asarray(target, np.float32) for name, target in targets.items()}
