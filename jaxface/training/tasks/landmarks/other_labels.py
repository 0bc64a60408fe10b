"""Making another set's 68 points, such as MERL-RAV's, fit to train on beside 300-W's."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import jax
import numpy as np

from jaxface import ops
from jaxface.data.records import LabelledFace
from jaxface.ops.shapes import mirror_shapes
from jaxface.stages.model import Model
from jaxface.training.tasks.landmarks.samples import as_complex
from jaxface.training.tasks.landmarks.shape_fitting import ShapeFitter

_NEIGHBOURS, _COMPARED = 8, 800


def completed(faces: Sequence[LabelledFace], known: np.ndarray) -> list[LabelledFace]:
    """The points that the head hides are placed as in those `known` shapes (N, 68, 2) that fit the others best."""
    shapes = as_complex(np.concatenate([known, mirror_shapes(known)]))

    def whole(face: LabelledFace) -> LabelledFace:
        own = as_complex(face.points)
        seen = np.isfinite(own)
        centred, target = shapes - shapes[:, seen].mean(axis=1, keepdims=True), own[seen] - own[seen].mean()
        products, squares = centred[:, seen].conj() @ target, np.sum(np.abs(centred[:, seen]) ** 2, axis=1)
        best = np.argsort(-(np.abs(products) ** 2) / squares)[:_NEIGHBOURS]
        guess = np.mean((products / squares)[best, None] * centred[best], axis=0) + own[seen].mean()
        # A hidden point is as far off as the seen points near it.
        near = np.abs(guess[:, None] - guess[None, seen]) / np.abs(target).mean()
        guess += np.average(np.tile((own - guess)[seen], (68, 1)), axis=1, weights=1 / (near + 0.05) ** 3)
        points = np.where(seen, own, guess)
        return replace(face, points=np.column_stack([np.real(points), np.imag(points)]).astype(np.float32))

    return [whole(face) if face.turned_away else face for face in faces]


def in_habits_of(model: Model, faces: Sequence[LabelledFace], read: Callable[[Path], np.ndarray]) -> list[LabelledFace]:
    """Each point is moved by its median offset from the model's on clear faces; in a turned face only up or down."""
    shapes = np.stack([face.points for face in faces])
    _, sides, downs = jax.device_get(jax.vmap(ops.face_view)(jax.numpy.asarray(shapes)))
    axes = sides[:, None, None] * np.stack([downs[:, ::-1] * [1, -1], downs], axis=1)
    clear = np.argsort([len(face.covered + face.turned_away) for face in faces], stable=True)[:_COMPARED]
    own = ShapeFitter(model)([read(faces[index].path) for index in clear], shapes[clear])
    offsets = np.median((own - shapes[clear]) @ np.linalg.inv(axes[clear]), axis=0)
    offsets = (offsets + mirror_shapes(offsets)) / 2
    return [
        replace(face, points=(face.points + offsets * [not face.turned_away, 1] @ frame).astype(np.float32))
        for face, frame in zip(faces, axes, strict=True)
    ]
