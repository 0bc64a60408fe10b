"""The landmark cascade, under the mouth-state constraint (Shi et al.)."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, cast

import jax
import jax.numpy as jnp
import numpy as np

from jaxface import ops
from jaxface.models.eyes import EYE, OTHER_EYE, EyeConfig, EyeStage
from jaxface.models.landmarks import STRIDE, LandmarkStage, StageConfig
from jaxface.pipeline.patch import Patch

CONSTRAINT = ops.MouthConstraint(closed_below=0.15, sure_from=0.6)
"""What `train/mouth_constraint.py` chooses on validation faces."""


class Opinion(NamedTuple):
    """What a stage makes of one crop."""

    points: jax.Array
    variance: jax.Array
    """Of each point's map. Both are in the crop's pixels."""
    face_logit: jax.Array
    mouth_logits: jax.Array


def _opinions(stage: LandmarkStage, crops: jax.Array) -> list[Opinion]:
    points, face_logits, mouth_logits, maps = stage(crops)
    return list(map(Opinion, points, STRIDE**2 * jax.vmap(ops.heatmap_variance)(maps), face_logits, mouth_logits))


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class SecondOpinion:
    """A stage that sees its crop mirrored too, and moves the shape only `trust` of the way to its own."""

    stage: LandmarkStage
    trust: float = field(metadata={"static": True})

    @property
    def config(self) -> StageConfig:
        return self.stage.config

    def __call__(self, crop: jax.Array) -> Opinion:
        """The mean of both opinions. Their disagreement adds to the variance."""
        plain, mirrored = _opinions(self.stage, jnp.stack([crop, crop[:, ::-1]]))
        order = (partners := ops.MIRROR[self.config.points]) - partners.min()
        points = _unmirror(mirrored.points[order], len(crop))
        mirrored = mirrored._replace(points=points, variance=mirrored.variance[order])
        mean = jax.tree.map(lambda a, b: (a + b) / 2, plain, mirrored)
        return mean._replace(variance=mean.variance + jnp.sum((plain.points - points) ** 2, axis=1) / 4)


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class BothEyes:
    """A close look at each eye and its brow, which moves their points `trust` of the way."""

    stage: EyeStage
    trust: float = field(metadata={"static": True})

    def __call__(self, patch: Patch, shape: jax.Array) -> jax.Array:
        config = cast(EyeConfig, self.stage.config)
        (one, from_one), (other, from_other) = (
            patch.crop(config.view(shape, eye), config.margin, config.size) for eye in (EYE, OTHER_EYE)
        )
        plain, mirrored = self.stage(jnp.stack([one, other[:, ::-1]])).points
        found = ops.transform_points(from_one, plain), ops.transform_points(from_other, _unmirror(mirrored, len(other)))
        both = np.r_[EYE, OTHER_EYE]
        return shape.at[both].set(_toward(shape[both], jnp.concatenate(found), self.trust))


Cascade = Sequence[LandmarkStage | SecondOpinion | BothEyes]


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
        if isinstance(stage, BothEyes):
            shape = stage(patch, shape)
            continue
        config = stage.config
        crop, to_patch = patch.crop(config.view(shape) if index else view, config.margin, config.size)
        second = isinstance(stage, SecondOpinion)
        opinion, trust = (stage(crop), stage.trust) if second else (_opinions(stage, crop[None])[0], 1.0)
        points = ops.transform_points(to_patch, opinion.points)
        shape = shape.at[config.points].set(_toward(shape[config.points], points, trust))
        shape = constraint.apply(shape, jax.nn.softmax(opinion.mouth_logits) if mouth_probs is None else mouth_probs)
        if config.whole_face:
            face_logits.append(opinion.face_logit)
            variance = _toward(variance, opinion.variance * (config.margin / config.size) ** 2, trust)
    return Fit(shape, jnp.stack(face_logits).mean(), jnp.sqrt(variance + 1e-8))


def _unmirror(points: jax.Array, size: int) -> jax.Array:
    return points * jnp.array([[-1, 1]]) + jnp.array([[size - 1, 0]])


def _toward(old: jax.Array, new: jax.Array, trust: float) -> jax.Array:
    """With full trust, XLA need not compute `old`."""
    return new if trust == 1 else old + trust * (new - old)
