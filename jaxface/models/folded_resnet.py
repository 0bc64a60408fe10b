"""The first levels of a ResNet as an encoder of `fold_pixels(images, 2)`, so that it can start from ImageNet."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from jaxface.models.axes import fold_pixels
from jaxface.models.backbones import Backbone, resnet
from jaxface.models.backbones.base import IMAGENET_COLOURS
from jaxface.models.folding import fold_norms
from jaxface.models.layers import Conv, ConvNorm, freeze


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
    stem["kernel"] = _on_folded_pixels(stem["kernel"])
    first, *rest = encoder
    for layers, weights in zip((first.layers[0], first.layers[2], *rest), (stem, *stages), strict=False):
        nnx.update(layers, weights)


class FrozenStart(nnx.Module):
    """The stem and first level of a ResNet-18, never trained: RGB images from 0 to 1 in, maps at stride 4 out.

    The normalisations are folded in, since statistics of such large maps take as long as the convolutions.
    """

    def __init__(self, rngs: nnx.Rngs) -> None:
        self.stem = Conv(12, 64, kernel=4, padding=None, rngs=rngs)
        self.layers = nnx.List([Conv(64, 64, kernel=3, padding=None, rngs=rngs) for _ in range(4)])
        freeze(self)

    def __call__(self, images: jax.Array) -> jax.Array:
        mean, spread = np.array(IMAGENET_COLOURS, np.float32).reshape(2, 1, 1, 1, 3)
        x = jax.nn.relu(resnet.pool(self.stem(fold_pixels((images - mean) / spread, 2))))
        for first, second in zip(self.layers[::2], self.layers[1::2], strict=True):
            x = jax.nn.relu(x + second(jax.nn.relu(first(x))))
        return jax.lax.optimization_barrier(x)  # or XLA repeats the sums inside a transposition, ten times slower

    def take_weights(self, trained: Backbone) -> None:
        blocks: Any = trained.stages[1].layers
        stem, *rest = fold_norms([trained.stages[0].layers[0], *(c for b in blocks for c in (b.first, b.second))])
        nnx.update(self.stem, {"kernel": _on_folded_pixels(stem.kernel), "bias": jnp.asarray(stem.bias)})
        for layer, folded in zip(self.layers, rest, strict=True):
            nnx.update(layer, {"kernel": jnp.asarray(folded.kernel), "bias": jnp.asarray(folded.bias)})


def _on_folded_pixels(kernel: jax.Array) -> jax.Array:
    """The stem's 7x7 kernel of stride 2 as a 4x4 one of stride 1."""
    taps = jnp.pad(kernel, ((0, 1), (0, 1), (0, 0), (0, 0))).reshape(4, 2, 4, 2, 3, 64)
    return taps.transpose(0, 2, 1, 3, 4, 5).reshape(4, 4, 12, 64)
