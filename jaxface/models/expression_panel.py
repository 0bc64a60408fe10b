"""The two shipped expression networks as one."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp

from jaxface.models.capsule_nets import CapsuleNet
from jaxface.models.expression import ExpressionConfig, ExpressionNet


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class ExpressionPanel:
    """The mean of three sets of logits: both networks' for the crop, and the large one's for its mirror image."""

    large: CapsuleNet
    small: ExpressionNet

    @property
    def config(self) -> ExpressionConfig:
        return self.small.config

    @property
    def crop_shape(self) -> tuple[int, ...]:
        return self.small.crop_shape

    def __call__(self, grey: jax.Array) -> jax.Array:
        return self.late(grey)[0]

    def late(self, grey: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The logits, and the small network's features."""
        plain, mirrored = jnp.split(self.large(jnp.concatenate([grey, grey[..., ::-1]])), 2)
        logits, features = self.small.late(grey)
        return (plain + mirrored + logits) / 3, features
