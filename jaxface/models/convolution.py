"""The convolution of every layer."""

import math
from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from jaxface.models import fourier, winograd

Padding = tuple[int, int] | None
"""Zeros on each side of the rows and of the columns. None pads so that the output is H / stride high."""
_Method = Callable[[jax.Array, jax.Array], jax.Array]

_LARGE_BATCH, _LARGE_KERNEL = 32, 7
_WORTHWHILE_SHARE, _WORTHWHILE_IN_TRAINING = 0.5, 0.6
"""On a CPU, a transform is faster on a large batch if it leaves less than this share of the products.

The second is higher because XLA is slow at the gradient of a kernel.
"""
_FOURIER_ONLY_FOR_GRADIENTS = jax.__version_info__ >= (0, 11)
"""Since that release XLA's own convolution is faster than the Fourier transform, though its gradient is not."""


def convolve(
    x: jax.Array, kernel: jax.Array, stride: int, padding: Padding = None, *, training: bool = False
) -> jax.Array:
    """(batch, H, W, in) by (rows, columns, in, out). With `training`, it picks the method with the faster gradient."""
    window, strides = kernel.shape[:2], (stride, stride)
    same = jax.lax.padtype_to_pads(x.shape[1:3], window, strides, "SAME")
    pads = same if padding is None else [(side, side) for side in padding]
    sides = [(x.shape[1 + axis] + sum(pads[axis]) - window[axis]) // stride + 1 for axis in range(2)]

    def usual(x: jax.Array, kernel: jax.Array) -> jax.Array:
        # On a CPU, XLA's convolution or its gradient is up to 100 times slower when a map is smaller than the kernel.
        if math.prod(sides) < math.prod(window):
            patches = _neighbourhoods(jnp.pad(x, ((0, 0), *pads, (0, 0))), window, stride)
            return patches @ kernel.reshape(-1, kernel.shape[3])
        return jax.lax.conv_general_dilated(x, kernel, strides, pads, dimension_numbers=("NHWC", "HWIO", "NHWC"))

    if _is_large_and_whole(x, kernel):
        share, transformed = 1.0, usual
        if window == (3, 3) and stride == 1 and padding in (None, (1, 1), (0, 0)):
            share, tile = min((winograd.share_of_work(sides, kernel.shape[2:], tile), tile) for tile in (2, 3, 4))
            transformed = partial(winograd.convolve, tile=tile, padding=pads[0][0])
        elif min(window) >= _LARGE_KERNEL and padding == (0, 0):
            share = fourier.share_of_work(x.shape[1:3], kernel.shape, stride)
            transformed = partial(fourier.convolve, stride=stride)
            if _FOURIER_ONLY_FOR_GRADIENTS:
                transformed = _differentiated_as(transformed, usual)
        if share < (_WORTHWHILE_IN_TRAINING if training else _WORTHWHILE_SHARE):
            return jax.lax.platform_dependent(x, kernel, cpu=transformed, default=usual)
    return usual(x, kernel)


def is_plain_3x3(kernel: jax.Array | np.ndarray, stride: int, padding: Padding) -> bool:
    """Whether the convolution is 3x3 and keeps the size of the maps."""
    return kernel.shape[:2] == (3, 3) and stride == 1 and padding in (None, (1, 1))


def _differentiated_as(twin: _Method, method: _Method) -> _Method:
    """`method`, which gives way to its `twin` wherever it is differentiated."""
    chosen = jax.custom_jvp(method)
    chosen.defjvp(partial(jax.jvp, twin))
    return chosen


def _is_large_and_whole(x: jax.Array, kernel: jax.Array) -> bool:
    """A symbolic batch may be small, and the transforms' reshapes fail on arrays split over an Explicit mesh."""
    whole = not any(axis for array in (x, kernel) for axis in jax.typeof(array).sharding.spec)
    return isinstance(x.shape[0], int) and x.shape[0] >= _LARGE_BATCH and whole


def _neighbourhoods(x: jax.Array, window: tuple[int, ...], stride: int) -> jax.Array:
    """The pixels under each position of a window, side by side: (batch, rows, columns, window's area * channels)."""
    batch, height, width, channels = x.shape
    places = sliding_window_view(np.arange(height * width).reshape(height, width), window)[::stride, ::stride]
    pixels = jnp.take(x.reshape(batch, -1, channels), places, axis=1, mode="clip")
    return pixels.reshape(batch, *places.shape[:2], -1)
