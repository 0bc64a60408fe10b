"""The thirteen convolutions of VGG-16 (Simonyan and Zisserman, on very deep networks)."""

import jax
from flax import nnx

from jaxface.models.backbones.base import IMAGENET_COLOURS, Backbone, NamedConv
from jaxface.models.layers import max_pool


def vgg16(rngs: nnx.Rngs) -> Backbone:
    stages, inputs, position = [], 3, 0
    for width, depth in ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3)):
        layers = []
        for _ in range(depth):
            name = f"features.{position + len(layers)}"
            layers += [NamedConv(name, inputs, width, kernel=3, padding=(1, 1), rngs=rngs), jax.nn.relu]
            inputs = width
        stages.append(nnx.Sequential(*layers, max_pool))
        position += len(layers) + 1
    return Backbone(stages, 512, IMAGENET_COLOURS)
