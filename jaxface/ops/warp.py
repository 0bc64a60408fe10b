"""Resampling of images. Everything outside an image is black."""

import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Real

from jaxface.ops.meshes import on_any_mesh
from jaxface.ops.similarity import Transform, transform_points


def sample_bilinear(image: Real[Array, "h w c"], points: Float[Array, "... 2"]) -> Float[Array, "... c"]:
    """The image's values at (x, y) points, differentiable in both."""
    height, width, channels = image.shape
    pixels = image.reshape(height * width, channels)
    x, y = points[..., 0], points[..., 1]
    left, top = jnp.floor(x), jnp.floor(y)
    total = jnp.zeros((*x.shape, channels))
    for row, row_weight in ((top, top + 1 - y), (top + 1, y - top)):
        for column, column_weight in ((left, left + 1 - x), (left + 1, x - left)):
            inside = (row >= 0) & (row < height) & (column >= 0) & (column < width)
            index = row.astype(jnp.int32) * width + column.astype(jnp.int32)
            weight = jnp.where(inside, row_weight * column_weight, 0)
            total += weight[..., None] * jnp.take(pixels, index, axis=0, mode="clip")
    return total


def warp_affine(image: Real[Array, "h w c"], transform: Transform, shape: tuple[int, int]) -> Float[Array, "y x c"]:
    """An image of `shape` (rows, columns) whose pixel p is `image` at `transform(p)`."""
    return sample_bilinear(image, transform_points(transform, pixel_grid(shape)))


def pixel_grid(shape: tuple[int, int]) -> Float[Array, "y x 2"]:
    """The (x, y) of each pixel of an image of `shape` (rows, columns)."""
    return jnp.stack(jnp.meshgrid(jnp.arange(shape[1]), jnp.arange(shape[0])), axis=-1).astype(jnp.float32)


@on_any_mesh
def resize_window(
    image: Float[Array, "h w c"], origin: Real[Array, " 2"], extent: Real[Array, " 2"], shape: tuple[int, int]
) -> Float[Array, "y x c"]:
    """Resize the window whose first pixel is `origin` (x, y) and that is `extent` (width, height) large.

    While the reduction is by more than two and both sides are even, the window is halved. What reduction by more
    than two remains averages each output pixel's footprint. Anything else is bilinear interpolation.
    """
    rows, columns = footprints(origin, extent, shape, image.shape)
    return jnp.einsum("yh,hwc,xw->yxc", rows, image, columns, precision=jax.lax.Precision.HIGHEST)


def footprints(origin: Any, extent: Any, shape: tuple[int, int], size: tuple[int, ...], xp: Any = jnp) -> list[Any]:
    """`resize_window` on an image of `size`, as a matrix (outputs, inputs) for rows and one for columns."""
    return [_weights(origin, extent, shape, axis, xp.arange(size[axis])[None], xp) for axis in range(2)]


def resize_whole(image: Any, shape: tuple[int, int], xp: Any = jnp) -> Any:
    """`resize_window` of a whole image, in a time that grows only with its pixels."""
    size = image.shape[:2]
    for axis in range(2):
        image = sum(
            xp.take(image, tap, axis, mode="clip") * np.expand_dims(weight, (1 - axis, 2))
            for tap, weight in zip(*_taps(size, shape, axis), strict=True)
        )
    return image


@functools.lru_cache(maxsize=32)
def _taps(size: tuple[int, int], shape: tuple[int, int], axis: int) -> tuple[np.ndarray, np.ndarray]:
    """The few rows (axis 0) or columns that make each one of a resized image, and their weights: (taps, outputs)."""
    step = size[axis] / shape[axis]
    reach = math.ceil(1.5 * max(step, 1))
    taps = ((np.arange(shape[axis]) + 0.5) * step).astype(int)[:, None] + np.arange(-reach, reach + 1)
    weights = _weights(np.zeros(2), np.array(size[::-1]), shape, axis, taps, np) * ((taps >= 0) & (taps < size[axis]))
    used = np.argsort(weights < 1e-9, axis=1, stable=True)[:, : (weights >= 1e-9).sum(axis=1).max()]
    return np.take_along_axis(taps, used, 1).T, np.take_along_axis(weights, used, 1).T.astype(np.float32)


def _weights(origin: Any, extent: Any, shape: tuple[int, int], axis: int, inputs: Any, xp: Any) -> Any:
    """What each output row (axis 0) or column takes from these `inputs` (outputs or 1, any number)."""
    steps, blocks = extent / xp.array(shape[::-1]), 2 ** xp.arange(1, 12)
    block = 2 ** xp.sum((steps.min() > blocks) & (extent[None] % blocks[:, None] == 0).all(axis=1))
    width = xp.where(steps.min() > 2 * block, steps[1 - axis], block)
    places = inputs + 0.5 - origin[1 - axis]
    places = xp.where(block > 1, (places // block + 0.5) * block, places)  # each counts as its block's centre
    distance = xp.abs(((xp.arange(shape[axis]) + 0.5) * steps[1 - axis])[:, None] - places)
    return xp.clip(((width + block) / 2 - distance) / block, 0, 1) / width


@on_any_mesh
def shrink(image: Real[Array, "h w c"], factor: int) -> Float[Array, "y x c"]:
    """The mean of each `factor` by `factor` block. Both sides must be multiples of `factor`."""
    height, width, channels = image.shape
    rows = image.reshape(height // factor, factor, width * channels)
    summed = sum((rows[:, i] for i in range(1, factor)), rows[:, 0].astype(jnp.float32))
    columns = summed.reshape(height // factor, width // factor, factor, channels)
    return sum((columns[:, :, i] for i in range(1, factor)), columns[:, :, 0]) / factor**2
