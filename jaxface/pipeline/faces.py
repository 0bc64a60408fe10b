"""The result for one image."""

from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

import jax
import numpy as np

from jaxface import ops
from jaxface.pipeline.face import Measurement

MOUTH_STATES = ("closed", "parted", "open")

Array = Any
"""A NumPy array from `analyze`, a JAX array from a `Model`."""


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class Faces:
    """A pytree with one entry for each face, best first. Coordinates are pixels of the upright image."""

    boxes: Array
    """(N, 4): x0, y0, x1, y1, within the image."""
    scores: Array
    """(N,): confidence from 0 to 1."""
    landmarks: Array
    """(N, 68, 2) in iBUG order. Points of a face that the border cuts may lie outside the image."""
    landmark_confidence: Array
    """(N, 68): the chance that each point lies within 4% of the face's side from where a person would mark it."""
    pose: ops.Pose
    """`yaw_deg`, `pitch_deg` and `roll_deg`, each (N,)."""
    mouth_state: Array
    """(N,): 0 closed, 1 parted, 2 open."""
    mouth_ratio: Array
    """(N,): the gap between the inner lips over that between the outer ones."""
    expression_probs: Array
    """(N, classes), in the order of `expression_classes`."""
    valid: Array
    """(N,): which of a `Model`'s slots hold a face; the others hold zeros. All true from `analyze`."""
    overflow: Array
    """(): true when a `Model` had more candidates than slots, so that faces may be missing."""
    expression_classes: tuple[str, ...] = field(metadata={"static": True})

    def __len__(self) -> int:
        return len(self.scores)

    @property
    def expression_names(self) -> list[str]:
        """The likeliest class of each valid face. Not for use under `jit`."""
        return [
            self.expression_classes[i] for i in np.asarray(self.expression_probs)[np.asarray(self.valid)].argmax(-1)
        ]

    @property
    def mouth_state_names(self) -> list[str]:
        """`closed`, `parted` or `open` for each valid face. Not for use under `jit`."""
        return [MOUTH_STATES[i] for i in np.asarray(self.mouth_state)[np.asarray(self.valid)]]


def assemble(
    measured: Measurement, scores: Array, classes: tuple[str, ...], size: tuple[int, ...], xp: ModuleType
) -> Faces:
    """Stacked measurements from an image of `size` (rows, columns) as `Faces`, in `numpy` or `jax.numpy`."""
    geometry, limits = measured.geometry, np.array([[size[1] - 1, size[0] - 1] * 2], np.float32)
    return Faces(
        boxes=xp.clip(geometry.box, 0, limits),
        scores=scores,
        landmarks=geometry.landmarks,
        landmark_confidence=measured.landmark_confidence,
        pose=geometry.pose,
        mouth_state=geometry.mouth_state,
        mouth_ratio=geometry.mouth_ratio,
        expression_probs=measured.expression_probs,
        valid=scores > 0,
        overflow=xp.zeros((), bool),
        expression_classes=classes,
    )
