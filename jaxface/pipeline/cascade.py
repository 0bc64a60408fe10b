"""The landmark cascade, under the mouth-state constraint (Shi et al.)."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxface import ops
from jaxface.models.landmarks import STRIDE, LandmarkStage, StageConfig
from jaxface.pipeline.patch import Patch

CONSTRAINT = ops.MouthConstraint(closed_below=0.15, sure_from=0.6)
"""What `train/mouth_constraint.py` chooses on validation faces."""


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class SecondOpinion:
    """A stage that sees its crop mirrored too, and moves the shape only `trust` of the way to its own."""

    stage: LandmarkStage
    trust: float = field(metadata={"static": True})

    @property
    def config(self) -> StageConfig:
        return self.stage.config


Cascade = Sequence[LandmarkStage | SecondOpinion]


class Fit(NamedTuple):
    shape: jax.Array
    """(68, 2), in the patch's pixels."""
    face_logit: jax.Array
    spread: jax.Array
    """(68,): how widely the whole-face maps scatter around each point, as a share of the face's side."""


def fit_shape(
    stages: Cascade,
    patch: Patch,
    view: ops.View,
    constraint: ops.MouthConstraint = CONSTRAINT,
    mouth_probs: jax.Array | None = None,
) -> Fit:
    """Each stage looks at a crop levelled by the shape so far, updates the shape and classifies the mouth.

    The updated shape is then constrained to that state, or to the one in `mouth_probs`.
    """
    shape, variance, face_logits = jnp.zeros((68, 2)), jnp.zeros(68), []
    for index, stage in enumerate(stages):
        config, trust = stage.config, stage.trust if isinstance(stage, SecondOpinion) else 1.0
        crop, to_patch = patch.crop(config.view(shape) if index else view, config.margin, config.size)
        points, scatter, face_logit, mouth_logits = _look(stage, crop)
        points = ops.transform_points(to_patch, points)
        shape = shape.at[config.points].set(trust * points + (1 - trust) * shape[config.points])
        shape = constraint.apply(shape, jax.nn.softmax(mouth_logits) if mouth_probs is None else mouth_probs)
        if not config.mouth_only:
            face_logits.append(face_logit)
            variance = trust * scatter * (config.margin / config.size) ** 2 + (1 - trust) * variance
    return Fit(shape, jnp.stack(face_logits).mean(), jnp.sqrt(variance + 1e-8))


def _look(stage: LandmarkStage | SecondOpinion, crop: jax.Array) -> tuple[jax.Array, ...]:
    """The points and the variance of their maps, in the crop's pixels; the face's logit and the mouth's."""
    mirrored = isinstance(stage, SecondOpinion)
    output = stage.stage(jnp.stack([crop, crop[:, ::-1]])) if mirrored else stage(crop[None])
    variances = STRIDE**2 * jax.vmap(ops.heatmap_variance)(output.maps)
    points, variance = output.points[0], variances[0]
    if mirrored:
        order = ops.MIRROR[stage.config.points] - stage.config.points.start
        other = output.points[1, order] * jnp.array([[-1, 1]]) + jnp.array([[len(crop) - 1, 0]])
        variance = (variance + variances[1, order]) / 2 + jnp.sum((points - other) ** 2, axis=1) / 4
        points = (points + other) / 2
    return points, variance, output.face_logit.mean(), output.mouth_logits.mean(axis=0)
