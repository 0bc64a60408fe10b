"""The first levels of a ResNet as an encoder of `fold_pixels(images, 2)`, so that it can start from ImageNet."""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
from flax import nnx

from jaxface.models.backbones import Backbone, resnet
from jaxface.models.layers import ConvNorm, freeze


def levels(depths: tuple[int, ...], rngs: nnx.Rngs) -> list[Any]:
    """At strides 4, 8 and so on. The 7x7 stem is frozen: its gradient costs much and brings little."""
    stem = ConvNorm(12, 64, kernel=4, rngs=rngs)
    freeze(stem)
    first, *rest = resnet.residual_stages(depths, rngs)
    return [nnx.Sequential(stem, resnet.pool, first), *rest]


def take_weights(encoder: Sequence[Any] | nnx.List, trained: Backbone) -> None:
    """Fill `levels` from a trained ResNet of the same depths."""
    stem, *stages = (nnx.to_pure_dict(nnx.state(stage)) for stage in trained.stages)
    stem = stem["layers"][0]
    taps = jnp.pad(stem["kernel"], ((0, 1), (0, 1), (0, 0), (0, 0))).reshape(4, 2, 4, 2, 3, 64)
    stem["kernel"] = taps.transpose(0, 2, 1, 3, 4, 5).reshape(4, 4, 12, 64)
    first, *rest = encoder
    for layers, weights in zip((first.layers[0], first.layers[2], *rest), (stem, *stages), strict=False):
        nnx.update(layers, weights)
