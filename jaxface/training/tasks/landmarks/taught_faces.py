"""68 model-labelled points for faces that have only five, so that the small stages learn from the large one."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import jax
import numpy as np

from jaxface import ops
from jaxface.data.records import LabelledFace
from jaxface.runtime.loading import load
from jaxface.training.tasks.landmarks.shape_fitting import ShapeFitter

_SMALLEST_SIDE, _MOST_ERROR = 40, 0.045


def taught_faces(
    faces: Sequence[LabelledFace], guesses: np.ndarray, read: Callable[[Path], np.ndarray]
) -> list[LabelledFace]:
    """The `accurate` cascade's shapes, where the face is large enough and they agree with its five true points."""
    sides = np.asarray(jax.vmap(ops.face_view)(jax.numpy.asarray(guesses)).side)
    large = np.flatnonzero(sides >= _SMALLEST_SIDE).tolist()
    shapes = ShapeFitter(load("accurate"))([read(faces[i].path) for i in large], guesses[large])
    fives = np.asarray(jax.vmap(ops.five_points)(jax.numpy.asarray(shapes)))
    return [
        replace(faces[i], points=shape)
        for i, shape, five in zip(large, shapes, fives, strict=True)
        if np.linalg.norm(five - faces[i].points, axis=1).mean() < _MOST_ERROR * sides[i]
    ]
