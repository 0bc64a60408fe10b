"""A convolution whose backward pass suits a CPU.

XLA's own is slow there in two ways: the kernel's gradient transposes the whole batch, which does not
fit in cache, and the input's gradient of a strided convolution multiplies mostly zeros.
"""

import math
from collections.abc import Sequence
from functools import partial

import jax
import jax.numpy as jnp

_CHUNK = 4
_LAYOUT = ("NHWC", "HWIO", "NHWC")
_Pair = tuple[jax.Array, jax.Array]

Padding = tuple[int, int] | None
"""Zeros on each side of the rows and of the columns. None pads so that the output is H / stride high."""


def convolve(x: jax.Array, kernel: jax.Array, stride: int, padding: Padding = None) -> jax.Array:
    """(batch, H, W, in) by (rows, columns, in, out)."""
    pads = _pads(x, kernel, stride, padding)
    return jax.lax.conv_general_dilated(x, kernel, (stride, stride), pads, dimension_numbers=_LAYOUT)


@partial(jax.custom_vjp, nondiff_argnums=(2, 3))
def convolve_for_training(x: jax.Array, kernel: jax.Array, stride: int, padding: Padding = None) -> jax.Array:
    """`convolve`, with a faster reverse-mode derivative and no forward-mode one."""
    return convolve(x, kernel, stride, padding)


def _pads(x: jax.Array, kernel: jax.Array, stride: int, padding: Padding) -> Sequence[tuple[int, int]]:
    if padding is None:
        return jax.lax.padtype_to_pads(x.shape[1:3], kernel.shape[:2], (stride, stride), "SAME")
    return [(side, side) for side in padding]


def _forward(x: jax.Array, kernel: jax.Array, stride: int, padding: Padding) -> tuple[jax.Array, _Pair]:
    return convolve(x, kernel, stride, padding), (x, kernel)


def _backward(stride: int, padding: Padding, saved: _Pair, dy: jax.Array) -> _Pair:
    def plain(x: jax.Array, kernel: jax.Array, dy: jax.Array) -> _Pair:
        return jax.vjp(partial(convolve, stride=stride, padding=padding), x, kernel)[1](dy)

    def on_cpu(x: jax.Array, kernel: jax.Array, dy: jax.Array) -> _Pair:
        pads = _pads(x, kernel, stride, padding)
        dx = _halving_input_gradient(x, kernel, dy, pads) if stride == 2 else plain(x, kernel, dy)[0]
        return dx, _kernel_gradient(x, kernel, dy, stride, pads)

    return jax.lax.platform_dependent(*saved, dy, cpu=on_cpu, default=plain)


def _kernel_gradient(
    x: jax.Array, kernel: jax.Array, dy: jax.Array, stride: int, pads: Sequence[tuple[int, int]]
) -> jax.Array:
    """The input convolved with the output's gradient, a few examples at a time."""
    # Rows and columns that the last stride did not reach have no part in it.
    spans = [(dy.shape[axis + 1] - 1) * stride + kernel.shape[axis] for axis in range(2)]
    x = x[:, : spans[0] - pads[0][0], : spans[1] - pads[1][0]]
    pads = [(low, span - low - size) for (low, _), span, size in zip(pads, spans, x.shape[1:3], strict=True)]
    # The examples of a chunk are far apart in the batch, so that each device has its part of it.
    chunk = math.gcd(len(x), (_CHUNK if dy.shape[1] > 6 else 4 * _CHUNK) * jax.device_count())
    xs, dys = (a.reshape(chunk, -1, *a.shape[1:]) for a in jax.lax.optimization_barrier((x, dy)))

    def add_chunk(i: jax.Array, total: jax.Array) -> jax.Array:
        # Inside a loop XLA has a fast kernel for this layout only, and would fold the transposes away.
        left, right = jax.lax.optimization_barrier((xs[:, i].transpose(3, 1, 2, 0), dys[:, i].transpose(1, 2, 0, 3)))
        return total + jax.lax.conv_general_dilated(
            left, right, (1, 1), pads, rhs_dilation=(stride, stride), dimension_numbers=_LAYOUT
        )

    total = jnp.zeros((x.shape[3], *kernel.shape[:2], dy.shape[3]), x.dtype)
    return jax.lax.fori_loop(0, xs.shape[1], add_chunk, total).transpose(1, 2, 0, 3)


def _halving_input_gradient(
    x: jax.Array, kernel: jax.Array, dy: jax.Array, pads: Sequence[tuple[int, int]]
) -> jax.Array:
    """At stride 2: one convolution with half the kernel's side gives the four pixels under each output."""
    rows, columns, inputs, outputs = kernel.shape
    taps = jnp.pad(kernel, ((0, rows % 2), (0, columns % 2), (0, 0), (0, 0)))
    half = len(taps) // 2, taps.shape[1] // 2
    taps = taps.reshape(half[0], 2, half[1], 2, inputs, outputs)[::-1, :, ::-1]
    taps = taps.transpose(0, 2, 5, 1, 3, 4).reshape(*half, outputs, 4 * inputs)
    (top, _), (left, _), (batch, height, width, _) = *pads, x.shape
    blocks = (top + height + 1) // 2, (left + width + 1) // 2
    around = [(half[axis] - 1, blocks[axis] - dy.shape[axis + 1]) for axis in range(2)]
    dx = jax.lax.conv_general_dilated(dy, taps, (1, 1), around, dimension_numbers=_LAYOUT)
    dx = dx.reshape(batch, *blocks, 2, 2 * inputs).transpose(0, 1, 3, 2, 4)
    dx = dx.reshape(batch, 2 * blocks[0], 2 * blocks[1], inputs)
    return jax.lax.optimization_barrier(dx[:, top : top + height, left : left + width])


convolve_for_training.defvjp(_forward, _backward)
