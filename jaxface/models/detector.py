"""The face detectors: feature pyramids that mark faces from 10 to 128 pixels, at any roll."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from jaxface.models.axes import fold_pixels
from jaxface.models.backbones import Backbone, resnet
from jaxface.models.folded_resnet import FrozenStart
from jaxface.models.layers import ConvNorm, Down, Up

STRIDES = (8, 16)
SMALLEST_FACE, LARGEST_FACE = 10, 128
"""In the network's pixels, as the root of the box's area."""


@dataclass(frozen=True)
class DetectorConfig:
    widths: tuple[int, int, int, int] = (24, 32, 64, 64)


class Cells(NamedTuple):
    """What each cell of both grids says about the face over it. Leading axes are (batch, cell)."""

    logit: jax.Array
    centre: jax.Array
    log_extent: jax.Array
    """Width and height, measured along the face's own axes."""
    down: jax.Array
    """From the eyes toward the mouth; shorter than one when unsure."""


def cell_grid(height: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """The centre (cells, 2) and the stride (cells,) of each cell, in the order of the network's output."""
    grids = [np.mgrid[: height // s, : width // s][::-1].reshape(2, -1).T * s + (s - 1) / 2 for s in STRIDES]
    strides = np.repeat(STRIDES, [len(grid) for grid in grids])
    return np.concatenate(grids).astype(np.float32), strides.astype(np.float32)


class DetectorNet(nnx.Module):
    """RGB images (batch, H, W, 3) from 0 to 1 in, with sides that are multiples of 32."""

    def __init__(self, config: DetectorConfig, *, rngs: nnx.Rngs) -> None:
        self.config = config
        at4, at8, at16, at32 = config.widths
        self.stem = ConvNorm(48, at4, kernel=1, rngs=rngs)
        self.down8 = Down(at4, at8, 1, rngs=rngs)
        self.down16 = Down(at8, at16, 1, rngs=rngs)
        self.down32 = Down(at16, at32, 4, rngs=rngs)
        self.up16 = Up(at32, at16, rngs=rngs)
        self.up8 = Up(at16, at8, rngs=rngs)
        self.heads = _heads((at8, at16), rngs)

    def features(self, images: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The maps at each of `STRIDES`."""
        at8 = self.down8(self.stem(fold_pixels(images, 4) - 0.5))
        at16 = self.down16(at8)
        at16 = self.up16(self.down32(at16), at16)
        return self.up8(at16, at8), at16

    def __call__(self, images: jax.Array) -> Cells:
        outputs = [
            head(x).reshape(len(images), -1, 7) for head, x in zip(self.heads, self.features(images), strict=True)
        ]
        raw = jnp.concatenate(outputs, axis=1)
        centres, strides = cell_grid(*images.shape[1:3])
        strides = strides[None, :, None]
        # The offsets make an untrained network say: no face, four cells large, upright.
        return Cells(
            logit=raw[..., 0] - 4,
            centre=raw[..., 1:3] * strides + centres[None],
            log_extent=raw[..., 3:5] + np.log(4 * strides),
            down=raw[..., 5:] + np.array([[[0, 1]]], np.float32),
        )


class ResNetDetector(DetectorNet):
    """The same on the first three levels of a ResNet-18, so that it can start from ImageNet weights.

    The last three `widths` are those of the pyramid on top of it.
    """

    def __init__(self, config: DetectorConfig, *, rngs: nnx.Rngs) -> None:
        self.config = config
        _, at8, at16, at32 = config.widths
        self.start = FrozenStart(rngs)
        self.levels = nnx.List(resnet.residual_stages((2, 2, 2), rngs)[1:])
        self.narrow8 = ConvNorm(128, at8, kernel=1, rngs=rngs)
        self.narrow16 = ConvNorm(256, at16, kernel=1, rngs=rngs)
        self.down32 = Down(at16, at32, 2, rngs=rngs)
        self.up16 = Up(at32, at16, rngs=rngs)
        self.up8 = Up(at16, at8, rngs=rngs)
        self.heads = _heads((at8, at16), rngs)

    def features(self, images: jax.Array) -> tuple[jax.Array, jax.Array]:
        at8 = self.levels[0](self.start(images))
        at16 = self.narrow16(self.levels[1](at8))
        at16 = self.up16(self.down32(at16), at16)
        return self.up8(at16, self.narrow8(at8)), at16

    def take_weights(self, trained: Backbone) -> None:
        """Start from a trained ResNet-18."""
        self.start.take_weights(trained)
        for level, stage in zip(self.levels, trained.stages[2:], strict=False):
            nnx.update(level, nnx.state(stage))


def _heads(widths: tuple[int, ...], rngs: nnx.Rngs) -> nnx.List:
    return nnx.List([nnx.Linear(width, 7, kernel_init=nnx.initializers.normal(0.01), rngs=rngs) for width in widths])
