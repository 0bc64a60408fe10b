"""The shipped detector, and the verifier that gives its candidates a second look."""

from dataclasses import field
from typing import ClassVar

import jax
import jax.numpy as jnp

from jaxface import ops
from jaxface.models.detector import LARGEST_FACE, DetectorNet, ResNetDetector
from jaxface.models.verifier import SIZE, Verifier
from jaxface.ops import safe
from jaxface.ops.meshes import on_any_mesh
from jaxface.stages.protocols import Detections
from jaxface.stages.pytrees import STATIC, pytree

_PYRAMID_STEP = 4
_MAX_IOU = 0.3
_CLEAR_SCORE, _LARGE_SHARE = 0.5, 0.25
_SURE_OF_ROLL, _SURE_OF_SMALL_ROLL, _SMALL_FACE = 0.5, 0.95, 20
"""A shorter `down` is taken for upright, as most faces are. The network often takes a small face for upside down."""


@pytree
class NetworkVerifier:
    """Moves a candidate's score by what a network makes of it with hair, neck and shoulders. It may then pass 1."""

    network: Verifier
    weight: float = field(metadata=STATIC)
    even_logit: float = field(metadata=STATIC)
    """The logit that leaves the score as it is."""
    min_score: float = field(metadata=STATIC)
    size: ClassVar[int] = SIZE

    @on_any_mesh
    def __call__(self, patch: jax.Array, score: jax.Array) -> jax.Array:
        moved = score + self.weight * (self.network(patch[None])[0] - self.even_logit)
        return jnp.where(moved > self.min_score, moved, 0)


@pytree
class NetworkDetector:
    """A `DetectorNet` on a pyramid of the image."""

    network: DetectorNet | ResNetDetector
    min_score: float = field(metadata=STATIC)
    """A candidate below this is not worth the time of the later stages."""
    verifier: NetworkVerifier | None = None
    leniency: float = field(default=0.0, metadata=STATIC)
    """Where no candidate is clearly a face, large ones may score this much less, so that a hard portrait is found."""

    @on_any_mesh
    def __call__(self, image: jax.Array, *, count: int) -> Detections:
        # The network marks faces up to LARGEST_FACE, so larger ones are sought on reduced copies.
        levels, shorter, factor = [self._level(image, 1)], min(image.shape[:2]), 1
        while factor * LARGEST_FACE < 1.3 * shorter:
            image, factor = ops.shrink(_padded(image, _PYRAMID_STEP), _PYRAMID_STEP), factor * _PYRAMID_STEP
            levels.append(self._level(image, factor))
        scores, centres, extents, downs = (jnp.concatenate(parts) for parts in zip(*levels, strict=True))
        boxes = jnp.concatenate([centres - extents / 2, centres + extents / 2], axis=1)
        lenient = (scores.max() < _CLEAR_SCORE) & (extents.prod(axis=1) > (_LARGE_SHARE * shorter) ** 2)
        scores = jnp.where(scores > self.min_score - self.leniency * lenient, scores, 0)
        kept, scores = ops.suppress_boxes(boxes, scores, count=count, max_iou=_MAX_IOU)
        least = jnp.where(extents[kept].prod(axis=1) < _SMALL_FACE**2, _SURE_OF_SMALL_ROLL, _SURE_OF_ROLL)
        upright, sure = jnp.array([[0.0, 1.0]]), (safe.norm(downs[kept]) > least)[:, None]
        return Detections(boxes[kept], scores, jnp.where(sure, safe.unit(downs[kept], upright), upright))

    def _level(self, image: jax.Array, factor: int) -> tuple[jax.Array, ...]:
        logit, centre, log_extent, down = (part[0] for part in self.network(_padded(image, 32)[None]))
        return jax.nn.sigmoid(logit), (centre + 0.5) * factor - 0.5, jnp.exp(log_extent) * factor, down


def _padded(image: jax.Array, multiple: int) -> jax.Array:
    return jnp.pad(image, ((0, -image.shape[0] % multiple), (0, -image.shape[1] % multiple), (0, 0)))
