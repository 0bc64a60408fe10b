"""From a canvas to the views of the faces on it."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxface import ops
from jaxface.models.detector import LARGEST_FACE, DetectorNet
from jaxface.ops import safe
from jaxface.pipeline.canvas import Placement

MIN_DETECTOR_SCORE = 0.4
"""A candidate below this is not worth the cascade's time."""

_PYRAMID_STEP = 4
_MAX_IOU = 0.3


class Candidates(NamedTuple):
    """Best first; empty slots have score 0."""

    views: ops.View
    scores: jax.Array


def detect(network: DetectorNet, canvas: jax.Array, *, count: int, min_score: float) -> Candidates:
    """Up to `count` candidates on a canvas (H, W, 3) of floats from 0 to 1."""
    # The network marks faces up to LARGEST_FACE, so larger ones are sought on reduced copies.
    levels, image, factor = [_level(network, canvas, 1)], canvas, 1
    while factor * LARGEST_FACE < 1.3 * min(canvas.shape[:2]):
        image, factor = ops.shrink(image, _PYRAMID_STEP), factor * _PYRAMID_STEP
        levels.append(_level(network, image, factor))
    scores, centres, extents, downs = (jnp.concatenate(parts) for parts in zip(*levels, strict=True))
    boxes = jnp.concatenate([centres - extents / 2, centres + extents / 2], axis=1)
    kept, scores = ops.suppress_boxes(boxes, scores, count=count, max_iou=_MAX_IOU, min_score=min_score)
    # The detector's box holds the forehead; a view holds the landmarks only.
    down, height = safe.unit(downs[kept], jnp.array([[0.0, 1.0]])), extents[kept, 1]
    return Candidates(ops.View(centres[kept] + 0.08 * height[:, None] * down, 0.85 * height, down), scores)


def to_photo(views: ops.View, placement: Placement) -> ops.View:
    """Views (N, ...) on a canvas, in the pixels of its photo. Works on NumPy arrays too."""
    scale = placement.scale
    return ops.View((views.centre + 0.5) * scale[None] - 0.5, views.side * scale.mean(), views.down)


def _level(network: DetectorNet, image: jax.Array, factor: int) -> tuple[jax.Array, ...]:
    image = jnp.pad(image, ((0, -image.shape[0] % 32), (0, -image.shape[1] % 32), (0, 0)))
    logit, centre, log_extent, down = (part[0] for part in network(image[None]))
    return jax.nn.sigmoid(logit), (centre + 0.5) * factor - 0.5, jnp.exp(log_extent) * factor, down
