"""One person's sparse 3D face from a frontal photo's landmarks (Niu, on pose from a sparse 3D model)."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
from flax import nnx

from jaxface.models.pose import PoseModel
from jaxface.ops.shape_regression import ShapeRegression

_FREEDOM = 0.8
"""How much of its freedom to deform the pose model keeps once it knows the person."""


@dataclass(frozen=True)
class PersonalShapeConfig:
    components: int


class PersonalShape(nnx.Module):
    """An `ops.ShapeRegression` of 68 points that can be stored."""

    def __init__(self, config: PersonalShapeConfig, *, rngs: nnx.Rngs | None = None) -> None:
        self.config, count = config, config.components
        shapes = (68, 2), (count, 136), (count, count), (count, 204), (68, 3)
        self.parts = nnx.List([nnx.Param(jnp.zeros(shape)) for shape in shapes])

    @property
    def regression(self) -> ShapeRegression:
        return ShapeRegression(*(part[...] for part in self.parts))

    def __call__(self, frontal: jax.Array) -> jax.Array:
        """The 3D shape (68, 3) for frontal landmarks (68, 2)."""
        return self.regression(frontal)

    def fitted(self, pose_model: PoseModel, frontal: jax.Array) -> PoseModel:
        """A pose model with this person's proportions.

        Depth is left to the model's own modes: the regression's guess at it makes real photos' poses worse.
        """
        personal = nnx.clone(pose_model)
        personal.mean = nnx.Param(pose_model.mean[...] + (self(frontal) - self.regression.solid_mean).at[:, 2].set(0))
        personal.modes = nnx.Param(_FREEDOM * pose_model.modes[...])
        return personal
