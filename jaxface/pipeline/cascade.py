"""The landmark cascade, under the mouth-state constraint (Shi et al.)."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp

from jaxface import ops
from jaxface.models.landmarks import LandmarkStage
from jaxface.pipeline.patch import Patch

CONSTRAINT = ops.MouthConstraint(closed_below=0.15, sure_from=0.6)
"""What `train/mouth_constraint.py` chooses on validation faces."""


def fit_shape(
    stages: Sequence[LandmarkStage],
    patch: Patch,
    view: ops.View,
    constraint: ops.MouthConstraint = CONSTRAINT,
    mouth_probs: jax.Array | None = None,
) -> tuple[jax.Array, jax.Array]:
    """The shape (68, 2) in the patch's pixels, and the logit that there is a face.

    Each stage looks at a crop levelled by the shape so far, updates the shape and classifies the mouth.
    The updated shape is then constrained to that state, or to the one in `mouth_probs`.
    """
    shape, face_logits = jnp.zeros((68, 2)), []
    for index, stage in enumerate(stages):
        config = stage.config
        crop, to_patch = patch.crop(config.view(shape) if index else view, config.margin, config.size)
        points, face_logit, mouth_logits, _ = (output[0] for output in stage(crop[None]))
        shape = shape.at[config.points].set(ops.transform_points(to_patch, points))
        shape = constraint.apply(shape, jax.nn.softmax(mouth_logits) if mouth_probs is None else mouth_probs)
        if not config.mouth_only:
            face_logits.append(face_logit)
    return shape, jnp.stack(face_logits).mean()
