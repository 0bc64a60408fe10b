"""The cascade's own shapes for labelled faces, for the stages that are fitted after it."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np

from jaxface import ops
from jaxface.models.landmarks import LandmarkStage
from jaxface.pipeline.batching import Batched
from jaxface.pipeline.cascade import fit_shape
from jaxface.pipeline.patch import Patch, Window
from jaxface.pipeline.stages import cut_patch


def fit_shapes(cascade: Sequence[LandmarkStage], images: Sequence[np.ndarray], true: np.ndarray) -> np.ndarray:
    """Shapes (N, 68, 2), each started from the view of its `true` shape."""

    def fit(cascade: Sequence[LandmarkStage], patch: jax.Array, window: Window, view: ops.View) -> jax.Array:
        return window.to_photo(fit_shape(cascade, Patch(patch / 255), window.to_patch(view))[0])

    views = map(ops.View, *jax.device_get(jax.vmap(ops.face_view)(jnp.asarray(true))))
    examples = [cut_patch(image, view) for image, view in zip(images, views, strict=True)]
    return np.stack(Batched(fit, cascade)(examples, 4))
