"""A model's own shapes for labelled faces, for the stages that are fitted after its refiners."""

from collections.abc import Sequence

import jax
import numpy as np

from jaxface import ops
from jaxface.runtime.cutting import cut_patch
from jaxface.runtime.hardware import current_hardware
from jaxface.runtime.programs import Program
from jaxface.stages.model import Model
from jaxface.stages.patch import Patch, Window
from jaxface.stages.steps import FaceStages, refine


class ShapeFitter:
    """Runs a model's refiners on faces, each started from the view of its `true` shape."""

    def __init__(self, model: Model) -> None:
        self._run, self._constraint = Program(_fit, model.only().face_stages), model.calibration.constraint

    def __call__(
        self,
        images: Sequence[np.ndarray] | np.ndarray,
        true: np.ndarray,
        mouth_probs: np.ndarray | None = None,
        constraint: ops.MouthConstraint | None = None,
    ) -> np.ndarray:
        """Shapes (N, 68, 2). Without `mouth_probs` (N, 3), each refiner classifies the mouth itself."""
        views, probs = (
            map(ops.View, *jax.device_get(_face_views(true))),
            [None] * len(true) if mouth_probs is None else mouth_probs,
        )
        rule = constraint or self._constraint
        faces = ((*cut_patch(image, view), rule, own) for image, view, own in zip(images, views, probs, strict=True))
        return self._run(faces, current_hardware().faces, pad=True)


_face_views = jax.jit(jax.vmap(ops.face_view))


def _fit(
    stages: FaceStages,
    pixels: jax.Array,
    window: Window,
    view: ops.View,
    rule: ops.MouthConstraint,
    probs: jax.Array | None,
) -> jax.Array:
    return window.to_photo(
        refine(stages.refiners.values(), Patch.of(pixels), window.to_patch(view), rule, probs).landmarks
    )
