"""The cascade's own shapes for labelled faces, for the stages that are fitted after it."""

from collections.abc import Sequence

import jax
import numpy as np

from jaxface import ops
from jaxface.pipeline.batching import Batched
from jaxface.pipeline.cascade import CONSTRAINT, Cascade, fit_shape
from jaxface.pipeline.patch import Patch, Window
from jaxface.pipeline.stages import cut_patch

_BATCH = 4


class ShapeFitter:
    """Runs a cascade on faces, each started from the view of its `true` shape."""

    def __init__(self, cascade: Cascade) -> None:
        self._run = Batched(_fit, cascade)

    def __call__(
        self,
        images: Sequence[np.ndarray] | np.ndarray,
        true: np.ndarray,
        mouth_probs: np.ndarray | None = None,
        constraint: ops.MouthConstraint = CONSTRAINT,
    ) -> np.ndarray:
        """Shapes (N, 68, 2). Without `mouth_probs` (N, 3), each stage classifies the mouth itself."""
        views = map(ops.View, *jax.device_get(_face_views(true)))
        faces = [(*cut_patch(image, view), tuple(constraint)) for image, view in zip(images, views, strict=True)]
        if mouth_probs is not None:
            faces = [(*face, probs) for face, probs in zip(faces, mouth_probs, strict=True)]
        return np.stack(self._run(faces + faces[:1] * (-len(faces) % _BATCH), _BATCH))[: len(faces)]


_face_views = jax.jit(jax.vmap(ops.face_view))


def _fit(
    cascade: Cascade,
    patch: jax.Array,
    window: Window,
    view: ops.View,
    constraint: tuple,
    mouth_probs: jax.Array | None = None,
) -> jax.Array:
    rule = ops.MouthConstraint(*constraint)
    return window.to_photo(fit_shape(cascade, Patch(patch / 255), window.to_patch(view), rule, mouth_probs).shape)
