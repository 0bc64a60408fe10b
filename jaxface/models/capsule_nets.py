"""CapsNet, LBP-CapsNet and ResNet-CapsNet as published (Huang et al., on LBP and capsules)."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx

from jaxface import ops
from jaxface.models.backbones import Backbone, resnet
from jaxface.models.expression import CROP_SIZE, lbp_channel
from jaxface.models.layers import Conv
from jaxface.ops import safe

PRIMARY_CAPSULES, PRIMARY_DIM, CLASS_DIM = 1024, 8, 16

VOTE_SCALE = 0.03
"""The vote matrices are stored divided by this. An optimiser's step moves all 1,024 the same way, and
at their true scale one step would saturate the squash."""


@dataclass(frozen=True)
class CapsuleConfig:
    """Chooses a `CapsuleNet`: by default the paper's LBP-CapsNet."""

    classes: tuple[str, ...]
    lbp: bool = True
    """Stack the local binary patterns on the grey image."""
    resnet: bool = False
    """A ResNet-18 up to its 6x6x256 maps, instead of one 9x9 convolution."""
    routing_iterations: int = 3
    softmax: bool = False
    """Average the maps and classify them linearly, without capsules."""


class CapsuleNet(nnx.Module):
    """Grey crops (batch, 48, 48) from 0 to 1 in; each class capsule's length out, or logits with `softmax`."""

    def __init__(self, config: CapsuleConfig, *, rngs: nnx.Rngs) -> None:
        self.config, channels, classes = config, 1 + config.lbp, len(config.classes)
        if config.resnet:
            self.trunk = nnx.Sequential(resnet.stem(channels, rngs), *resnet.residual_stages((2, 2, 2), rngs))
        else:
            self.trunk = nnx.Sequential(Conv(channels, 32, kernel=9, rngs=rngs), jax.nn.relu)
        if config.softmax:
            self.classify = nnx.Linear(256 if config.resnet else 32, classes, rngs=rngs)
            return
        # 4x4x64 capsules, or 16x16x4.
        self.primary = (
            Conv(256, 64 * PRIMARY_DIM, kernel=3, rngs=rngs)
            if config.resnet
            else Conv(32, 4 * PRIMARY_DIM, kernel=9, stride=2, rngs=rngs)
        )
        shape = (classes, CLASS_DIM, PRIMARY_DIM * PRIMARY_CAPSULES)
        self.vote_weights = nnx.Param(jax.random.normal(rngs.params(), shape))

    def __call__(self, grey: jax.Array) -> jax.Array:
        if self.config.softmax:
            return self.classify(self.maps(grey).mean(axis=(1, 2)))
        return safe.norm(self.class_capsules(grey))

    @property
    def crop_shape(self) -> tuple[int, ...]:
        return CROP_SIZE, CROP_SIZE

    def scale_logits(self, factor: float) -> None:
        """Multiply the logits by `factor`, in place. Only the variant with `softmax` has logits."""
        for _, parameter in nnx.to_flat_state(nnx.state(self.classify)):
            parameter[...] *= factor

    def maps(self, grey: jax.Array) -> jax.Array:
        """The feature maps: (batch, 40, 40, 32), or (batch, 6, 6, 256) from the ResNet."""
        channels = [grey, lbp_channel(grey)] if self.config.lbp else [grey]
        return self.trunk(4 * (jnp.stack(channels, axis=-1) - 0.5))

    def primary_capsules(self, grey: jax.Array) -> jax.Array:
        """The primary capsules, (batch, 1024, 8)."""
        return ops.squash(self.primary(self.maps(grey)).reshape(len(grey), PRIMARY_CAPSULES, PRIMARY_DIM))

    def class_capsules(self, grey: jax.Array) -> jax.Array:
        """The capsules after routing, (batch, classes, 16)."""
        weights = VOTE_SCALE * self.vote_weights[...].reshape(-1, CLASS_DIM, PRIMARY_DIM, PRIMARY_CAPSULES)
        layer = partial(ops.capsule_layer, weights=weights, iterations=self.config.routing_iterations)
        return jax.vmap(layer)(self.primary_capsules(grey).transpose(0, 2, 1))

    def start_from(self, resnet18: Backbone) -> None:
        """Take the trunk from a trained ResNet-18. Grey gets the sum of its colour filters, and LBP zeros."""
        resnet18 = nnx.clone(resnet18)
        stem: Any = resnet18.stages[0].layers[0]
        grey = stem.kernel[...].sum(axis=2, keepdims=True)
        stem.kernel = nnx.Param(jnp.pad(grey, ((0, 0), (0, 0), (0, int(self.config.lbp)), (0, 0))))
        self.trunk = nnx.Sequential(stem, *resnet18.stages[1:4])
