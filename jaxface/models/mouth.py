"""The mouth-state classifiers of Shi et al.: their small network, and the colour rule that it replaces."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx

from jaxface import ops
from jaxface.models.layers import Conv, max_pool
from jaxface.models.storage import SHIPPED, load_model

CROP_SHAPE = 16, 32
_WIDTH = 0.56
"""The crop's width, as a share of the face's side."""


@dataclass(frozen=True)
class MouthConfig:
    """Empty: the paper's table fixes every size."""


class MouthClassifier(nnx.Module):
    """RGB crops (batch, 16, 32, 3) from 0 to 1 in; logits for closed, parted and open out."""

    def __init__(self, config: MouthConfig, *, rngs: nnx.Rngs) -> None:
        self.config = config
        self.first, self.second = Conv(3, 20, kernel=5, rngs=rngs), Conv(20, 50, kernel=3, rngs=rngs)
        self.hidden, self.output = nnx.Linear(2 * 6 * 50, 300, rngs=rngs), nnx.Linear(300, 3, rngs=rngs)

    def __call__(self, crops: jax.Array) -> jax.Array:
        x = max_pool(jax.nn.relu(self.first(crops)))
        x = max_pool(jax.nn.relu(self.second(x)))
        return self.output(jax.nn.relu(self.hidden(x.reshape(len(x), -1))))


def load_mouth_classifier() -> MouthClassifier:
    """The classifier, with the shipped weights.

    >>> from jaxface.papers.mouth_constraint import cut_mouth, load_mouth_classifier
    >>> mouth = cut_mouth(image / 255, jaxface.ops.mouth_view(faces.landmarks[0]))
    >>> int(load_mouth_classifier()(mouth[None]).argmax())
    2
    """
    return load_model(MouthClassifier, SHIPPED / "mouth-classifier.safetensors")


class ColourRule(NamedTuple):
    """Visible teeth are white: the more of the mouth is pale, the more open it is."""

    palest: float
    """A pixel is white below this share of the crop's median saturation, if it is not dark."""
    parted_from: float
    """The mouth is parted above this share of white pixels."""
    open_from: float
    """It is open above this share."""

    def __call__(self, crop: jax.Array) -> jax.Array:
        """The state of one crop."""
        share = self.white_share(crop)
        return (share > self.parted_from).astype(jnp.int32) + (share > self.open_from)

    def white_share(self, crop: jax.Array) -> jax.Array:
        value = crop.max(axis=-1)
        saturation = 1 - crop.min(axis=-1) / jnp.maximum(value, 1e-3)
        white = (saturation < self.palest * jnp.median(saturation)) & (value > 0.5 * jnp.median(value))
        return white[5:11, 9:23].mean()


def cut_mouth(image: jax.Array, view: ops.View) -> jax.Array:
    """The levelled mouth (16, 32, 3) of an RGB image at `ops.mouth_view(shape)`, in the image's range of values."""
    rows, columns = 2 * CROP_SHAPE[0], 2 * CROP_SHAPE[1]  # sampled twice as finely and averaged, against aliasing
    side = _WIDTH * view.side
    square = ops.View(view.centre + (1 - rows / columns) / 2 * side * view.down, side, view.down)
    return ops.shrink(ops.warp_affine(image, ops.view_transform(square, columns), (rows, columns)), 2)
