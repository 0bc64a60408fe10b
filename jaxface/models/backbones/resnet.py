"""ResNet-18 and ResNet-34 (He et al., on residual learning)."""

from functools import partial

import jax
import jax.numpy as jnp
from flax import nnx

from jaxface.models.backbones.base import IMAGENET_COLOURS, Backbone, NamedConvNorm
from jaxface.models.layers import overlapping_max_pool


class Block(nnx.Module):
    """Two 3x3 convolutions around a shortcut. A block that widens its input also halves its resolution."""

    def __init__(self, name: str, inputs: int, outputs: int, *, rngs: nnx.Rngs) -> None:
        def layer(conv: str, norm: str, inputs: int, kernel: int, stride: int, linear: bool) -> NamedConvNorm:
            options = {"kernel": kernel, "stride": stride, "padding": (kernel // 2,) * 2, "linear": linear}
            return NamedConvNorm(f"{name}.{conv}", f"{name}.{norm}", inputs, outputs, **options, rngs=rngs)

        stride = outputs // inputs
        self.first = layer("conv1", "bn1", inputs, 3, stride, linear=False)
        self.second = layer("conv2", "bn2", outputs, 3, 1, linear=True)
        self.shortcut = layer("downsample.0", "downsample.1", inputs, 1, stride, linear=True) if stride > 1 else None

    def __call__(self, x: jax.Array) -> jax.Array:
        return jax.nn.relu((self.shortcut(x) if self.shortcut else x) + self.second(self.first(x)))


def stem(inputs: int, rngs: nnx.Rngs) -> NamedConvNorm:
    return NamedConvNorm("conv1", "bn1", inputs, 64, kernel=7, stride=2, padding=(3, 3), rngs=rngs)


def residual_stages(depths: tuple[int, ...], rngs: nnx.Rngs) -> list[nnx.Sequential]:
    """Stages of 64, 128, 256 and 512 channels, as many as there are `depths`."""
    stages = []
    for level, depth in enumerate(depths):
        width = 64 * 2**level
        inputs = [max(64, width // 2), *[width] * (depth - 1)]
        blocks = [Block(f"layer{level + 1}.{index}", inputs[index], width, rngs=rngs) for index in range(depth)]
        stages.append(nnx.Sequential(*blocks))
    return stages


def pool(x: jax.Array) -> jax.Array:
    """Of maps that have passed a ReLU, so that zeros may pad them."""
    return overlapping_max_pool(jnp.pad(x, ((0, 0), (1, 1), (1, 1), (0, 0))))


def _resnet(depths: tuple[int, ...], rngs: nnx.Rngs) -> Backbone:
    return Backbone([nnx.Sequential(stem(3, rngs), pool), *residual_stages(depths, rngs)], 512, IMAGENET_COLOURS)


resnet18 = partial(_resnet, (2, 2, 2, 2))
resnet34 = partial(_resnet, (3, 4, 6, 3))
