"""The sparse 3D face that head pose is measured against."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
from flax import nnx

from jaxface import ops


@dataclass(frozen=True)
class PoseConfig:
    modes: int


class PoseModel(nnx.Module):
    """A mean shape in centimetres, the ways in which faces differ from it, and a weight for each point."""

    def __init__(self, config: PoseConfig, *, rngs: nnx.Rngs | None = None) -> None:
        self.config = config
        self.mean = nnx.Param(jnp.zeros((68, 3)))
        self.modes = nnx.Param(jnp.zeros((config.modes, 68, 3)))
        self.log_weights = nnx.Param(jnp.zeros(68))

    def rotation(self, shape: jax.Array) -> jax.Array:
        return ops.fit_morphable(shape, self.mean[...], self.modes[...], jnp.exp(self.log_weights[...]))

    def __call__(self, shape: jax.Array) -> ops.Pose:
        """The pose of one shape (68, 2)."""
        return ops.rotation_to_pose(self.rotation(shape))
