"""The landmark cascade, under the mouth-state constraint (Shi et al.)."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp

from jaxface import ops
from jaxface.models.landmarks import LandmarkStage
from jaxface.pipeline.patch import Patch

_MOUTH_STEP = 0.6
"""The share of its update that a mouth stage applies: two stages together err less than either."""


def fit_shape(stages: Sequence[LandmarkStage], patch: Patch, view: ops.View) -> tuple[jax.Array, jax.Array]:
    """The shape (68, 2) in the patch's pixels, and the logit that there is a face.

    Each stage looks at a crop levelled by the shape so far, updates the shape and classifies the mouth.
    The updated shape is then constrained to that state.
    """
    shape, mouth, face_logits = jnp.zeros((68, 2)), jnp.zeros(3), []
    for index, stage in enumerate(stages):
        config = stage.config
        crop, to_patch = patch.crop(config.view(shape) if index else view, config.margin, config.size)
        points, face_logit, mouth_logits, _ = (output[0] for output in stage(crop[None]))
        step = _MOUTH_STEP if config.mouth_only else 1.0
        shape = shape.at[config.points].add(step * (ops.transform_points(to_patch, points) - shape[config.points]))
        mouth += step * (jax.nn.softmax(mouth_logits) - mouth)
        shape = ops.constrain_mouth(shape, mouth.argmax())
        if not config.mouth_only:
            face_logits.append(face_logit)
    return shape, jnp.stack(face_logits).mean()
