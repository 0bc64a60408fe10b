"""The convolution of every layer."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

Padding = tuple[int, int] | None
"""Zeros on each side of the rows and of the columns. None pads so that the output is H / stride high."""


def convolve(x: jax.Array, kernel: jax.Array, stride: int, padding: Padding = None) -> jax.Array:
    """(batch, H, W, in) by (rows, columns, in, out)."""
    window, strides = kernel.shape[:2], (stride, stride)
    same = jax.lax.padtype_to_pads(x.shape[1:3], window, strides, "SAME")
    pads = same if padding is None else [(side, side) for side in padding]
    sides = [(x.shape[1 + axis] + sum(pads[axis]) - window[axis]) // stride + 1 for axis in range(2)]
    # On a CPU, XLA's convolution or its gradient is up to 100 times slower when a map is smaller than the kernel.
    if math.prod(sides) < math.prod(window):
        patches = _neighbourhoods(jnp.pad(x, ((0, 0), *pads, (0, 0))), window, stride)
        return patches @ kernel.reshape(-1, kernel.shape[3])
    return jax.lax.conv_general_dilated(x, kernel, strides, pads, dimension_numbers=("NHWC", "HWIO", "NHWC"))


def _neighbourhoods(x: jax.Array, window: tuple[int, ...], stride: int) -> jax.Array:
    """The pixels under each position of a window, side by side: (batch, rows, columns, window's area * channels)."""
    batch, height, width, channels = x.shape
    places = sliding_window_view(np.arange(height * width).reshape(height, width), window)[::stride, ::stride]
    pixels = jnp.take(x.reshape(batch, -1, channels), places, axis=1, mode="clip")
    return pixels.reshape(batch, *places.shape[:2], -1)
