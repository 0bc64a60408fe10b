"""The network that reads one eye: its lids, brow and iris, whether it is shut or hidden, and where it looks."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx

from jaxface import ops
from jaxface.models.axes import fold_pixels
from jaxface.models.layers import ConvNorm, Down, Residual, Up
from jaxface.ops import safe

STRIDE = 4
BROW, LIDS, IRIS = slice(0, 5), slice(5, 11), 11
"""The network's points: those of `models.eyes.EYE`, then the centre of the iris."""
USUAL_RADIUS = 0.04
"""Of an iris, as a share of the face's side."""


@dataclass(frozen=True)
class EyeReaderConfig:
    size: int = 48
    """The crop's side in pixels, a multiple of 16."""
    margin: float = 0.44
    """The crop's side over the face's."""
    widths: tuple[int, int, int] = (32, 48, 80)
    window: tuple[int, int] = (16, 24)
    """The rows and columns around the iris that get a second look, multiples of 4."""
    window_widths: tuple[int, int] = (24, 40)
    hidden: int = 128


class EyeReading(NamedTuple):
    """Lengths are in the crop's pixels."""

    points: jax.Array
    radius: jax.Array
    shut_logit: jax.Array
    visible_logit: jax.Array
    gaze: jax.Array
    """The x and y of the line of sight, a unit vector: 0, 0 looks into the lens."""
    maps: jax.Array


class EyeReader(nnx.Module):
    """Grey crops (batch, size, size, 1) from 0 to 1 in, of a right eye or a mirrored left one."""

    def __init__(self, config: EyeReaderConfig, *, rngs: nnx.Rngs) -> None:
        self.config, (fine, middle, coarse), cells = config, config.widths, config.size // STRIDE
        self.stem, self.fine = ConvNorm(STRIDE**2, fine, rngs=rngs), Residual(fine, rngs=rngs)
        self.middle, self.coarse = Down(fine, middle, 2, rngs=rngs), Down(middle, coarse, 1, rngs=rngs)
        self.up_middle, self.up_fine = Up(coarse, middle, rngs=rngs), Up(middle, fine, rngs=rngs)
        self.maps = nnx.Linear(fine, IRIS + 1, use_bias=False, rngs=rngs)
        self.prior = nnx.Param(jnp.zeros((1, cells, cells, IRIS + 1)))
        first, second = config.window_widths
        self.close_stem, self.close = ConvNorm(4, first, rngs=rngs), Down(first, second, 1, rngs=rngs)
        inputs = (cells // 4) ** 2 * coarse + math.prod(config.window) // 16 * second + 2 * IRIS
        self.summary = ConvNorm(inputs, config.hidden, kernel=1, rngs=rngs)
        self.answers = nnx.Linear(config.hidden, 5 + 2 * 7, kernel_init=nnx.initializers.zeros, rngs=rngs)

    def __call__(self, crops: jax.Array) -> EyeReading:
        fine = self.fine(self.stem(_standardized(crops, STRIDE)))
        middle = self.middle(fine)
        coarse = self.coarse(middle)
        maps = self.maps(self.up_fine(self.up_middle(coarse, middle), fine)) + self.prior[...]
        points = STRIDE * (jax.vmap(ops.soft_argmax)(maps) + 0.5) - 0.5
        # The maps are too coarse for the iris, so the opening is seen again, centred on it and in its own contrast.
        # In training the maps must not learn to steer that look.
        rough = jax.lax.stop_gradient(points) if self.summary.training else points
        window = _window(crops, rough[:, IRIS], self.config.window)
        parts = coarse, self.close(self.close_stem(_standardized(window, 2))), (rough[:, :IRIS] - rough[:, IRIS:]) / 4
        joined = jnp.concatenate([part.reshape(len(crops), 1, 1, -1) for part in parts], axis=-1)
        answers = self.answers(self.summary(joined)[:, 0, 0])
        points = points.at[:, LIDS.start :].add(0.3 * answers[:, 5:].reshape(-1, 7, 2))
        radius = USUAL_RADIUS * self.config.size / self.config.margin * jnp.exp(0.5 * jnp.tanh(0.2 * answers[:, 0]))
        return EyeReading(points, radius, answers[:, 1], answers[:, 2], 0.2 * answers[:, 3:5], maps)


def _standardized(crops: jax.Array, block: int) -> jax.Array:
    return jax.nn.standardize(fold_pixels(crops, block), axis=(1, 2, 3), epsilon=3e-4)


def _window(crops: jax.Array, centres: jax.Array, shape: tuple[int, int]) -> jax.Array:
    """The rows and columns of `shape` around each crop's (x, y), by bilinear interpolation."""
    pixels = jnp.arange(crops.shape[1])[None, None]

    def shares(centre: jax.Array, count: int) -> jax.Array:
        places = jnp.clip(centre[:, None] + jnp.arange(count)[None] - (count - 1) / 2, 0, crops.shape[1] - 1)
        return jax.nn.relu(1 - jnp.abs(places[..., None] - pixels))

    rows, columns = shares(centres[:, 1], shape[0]), shares(centres[:, 0], shape[1])
    return safe.matmul(safe.matmul(rows, crops[..., 0]), columns.mT)[..., None]
