"""Expression from grey and LBP, by a residual network with a capsule head (Huang et al., on LBP and capsules)."""

from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp
from flax import nnx

from jaxface import ops
from jaxface.models.layers import ConvNorm, Down, Residual
from jaxface.ops import safe

CROP_SIZE = 48
_PRIMARY_DIM, _CLASS_DIM = 8, 16


@dataclass(frozen=True)
class ExpressionConfig:
    classes: tuple[str, ...]
    widths: tuple[int, int, int] = (32, 64, 128)
    routing_iterations: int = 3


def lbp_channel(grey: jax.Array) -> jax.Array:
    """The local binary patterns of grey crops (batch, H, W), both from 0 to 1."""
    # LBP reads whole grey levels, as in the training files; otherwise rounding noise sets its bits.
    return jax.vmap(ops.lbp)(jnp.round(255 * grey).astype(jnp.int32)) / 255


class ExpressionNet(nnx.Module):
    """Grey crops (batch, 48, 48) from 0 to 1 in, class logits out."""

    def __init__(self, config: ExpressionConfig, *, rngs: nnx.Rngs) -> None:
        self.config = config
        narrow, middle, wide = config.widths
        self.trunk = nnx.Sequential(
            ConvNorm(2, narrow, kernel=4, stride=2, rngs=rngs),
            Residual(narrow, rngs=rngs),
            Down(narrow, middle, 2, rngs=rngs),
            Down(middle, wide, 2, rngs=rngs),
            ConvNorm(wide, wide, stride=2, linear=True, rngs=rngs),
        )
        capsules = (CROP_SIZE // 16) ** 2 * wide // _PRIMARY_DIM
        shape = (capsules, _PRIMARY_DIM, len(config.classes) * _CLASS_DIM)
        self.vote_weights = nnx.Param(0.1 * jax.random.normal(rngs.params(), shape))
        self.log_sharpness = nnx.Param(jnp.log(jnp.float32(10)))

    @property
    def crop_shape(self) -> tuple[int, ...]:
        return CROP_SIZE, CROP_SIZE

    @property
    def shared_width(self) -> int:
        return self.config.widths[-1] * (CROP_SIZE // 16) ** 2

    def __call__(self, grey: jax.Array) -> jax.Array:
        return self.late(grey)[0]

    def scale_logits(self, factor: float) -> None:
        self.log_sharpness[...] += jnp.log(factor)

    def early(self, grey: jax.Array) -> jax.Array:
        """No part of this network is frozen."""
        return grey

    def late(self, grey: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The logits, and the features (batch, `shared_width`) that another task may share."""
        batch = grey.shape[0]
        pattern = lbp_channel(grey)
        grey = jax.nn.standardize(grey, axis=(1, 2), epsilon=1e-3)
        features = self.trunk(jnp.stack([grey, pattern - 0.5], axis=-1))
        primary = ops.squash(features.reshape(batch, -1, _PRIMARY_DIM))
        votes = jnp.einsum("bip,ipo->ibo", primary, self.vote_weights[...])
        votes = votes.reshape(-1, batch, len(self.config.classes), _CLASS_DIM)
        route = partial(ops.dynamic_routing, iterations=self.config.routing_iterations)
        outputs = jax.vmap(route, in_axes=1)(votes)
        return jnp.exp(self.log_sharpness[...]) * safe.norm(outputs), features.reshape(batch, -1)
