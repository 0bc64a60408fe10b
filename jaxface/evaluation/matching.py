"""Pairing the faces that were found with the labelled ones."""

from typing import Any

import jax
import numpy as np

from jaxface import ops

_match, _box = jax.jit(ops.match_by_centre), jax.jit(ops.face_box)


def match_boxes(found: Any, true: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`ops.match_by_centre`, padded with empty boxes so that it compiles once or twice."""
    hits, taken = _match(*(np.pad(boxes, ((0, 64 - len(boxes) % 64), (0, 0))) for boxes in (found, true)))
    return np.asarray(hits)[: len(found)], np.asarray(taken)[: len(true)]


def match_shape(found: Any, shape: np.ndarray) -> int | None:
    """Which of the found boxes is the face with this true shape."""
    hits, _ = match_boxes(found, np.asarray(_box(shape))[None])
    return int(hits.argmax()) if hits.any() else None
