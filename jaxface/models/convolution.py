"""A convolution whose backward pass suits a CPU.

XLA's own is slow there in two ways: the kernel's gradient transposes the whole batch, which does not
fit in cache, and the input's gradient of a strided convolution multiplies mostly zeros.
"""

import math
from functools import partial

import jax
import jax.numpy as jnp

_CHUNK = 4
_LAYOUT = ("NHWC", "HWIO", "NHWC")


def convolve(x: jax.Array, kernel: jax.Array, stride: int) -> jax.Array:
    """(batch, H, W, in) by (k, k, in, out), padded so that the output is H / stride high."""
    return jax.lax.conv_general_dilated(x, kernel, (stride, stride), "SAME", dimension_numbers=_LAYOUT)


@partial(jax.custom_vjp, nondiff_argnums=(2,))
def convolve_for_training(x: jax.Array, kernel: jax.Array, stride: int) -> jax.Array:
    """`convolve`, with a faster reverse-mode derivative and no forward-mode one."""
    return convolve(x, kernel, stride)


def _forward(x: jax.Array, kernel: jax.Array, stride: int) -> tuple[jax.Array, tuple[jax.Array, jax.Array]]:
    return convolve(x, kernel, stride), (x, kernel)


def _backward(stride: int, saved: tuple[jax.Array, jax.Array], dy: jax.Array) -> tuple[jax.Array, jax.Array]:
    def plain(x: jax.Array, kernel: jax.Array, dy: jax.Array) -> tuple[jax.Array, jax.Array]:
        return jax.vjp(partial(convolve, stride=stride), x, kernel)[1](dy)

    def on_cpu(x: jax.Array, kernel: jax.Array, dy: jax.Array) -> tuple[jax.Array, jax.Array]:
        halves = stride == 2 and len(kernel) == 3 and x.shape[1:3] == (2 * dy.shape[1], 2 * dy.shape[2])
        dx = _halving_input_gradient(kernel, dy) if halves else plain(x, kernel, dy)[0]
        return dx, _kernel_gradient(x, dy, len(kernel), stride)

    return jax.lax.platform_dependent(*saved, dy, cpu=on_cpu, default=plain)


def _kernel_gradient(x: jax.Array, dy: jax.Array, size: int, stride: int) -> jax.Array:
    """The input convolved with the output's gradient, a few examples at a time."""
    padding = jax.lax.padtype_to_pads(x.shape[1:3], (size, size), (stride, stride), "SAME")
    # The examples of a chunk are far apart in the batch, so that each device has its part of it.
    chunk = math.gcd(len(x), _CHUNK * jax.device_count())
    xs, dys = (a.reshape(chunk, -1, *a.shape[1:]) for a in jax.lax.optimization_barrier((x, dy)))

    def add_chunk(i: jax.Array, total: jax.Array) -> jax.Array:
        # Inside a loop XLA has a fast kernel for this layout only, and would fold the transposes away.
        left, right = jax.lax.optimization_barrier((xs[:, i].transpose(3, 1, 2, 0), dys[:, i].transpose(1, 2, 0, 3)))
        return total + jax.lax.conv_general_dilated(
            left, right, (1, 1), padding, rhs_dilation=(stride, stride), dimension_numbers=_LAYOUT
        )

    total = jnp.zeros((x.shape[3], size, size, dy.shape[3]), x.dtype)
    return jax.lax.fori_loop(0, xs.shape[1], add_chunk, total).transpose(1, 2, 0, 3)


def _halving_input_gradient(kernel: jax.Array, dy: jax.Array) -> jax.Array:
    """For a 3x3 kernel at stride 2: one 2x2 convolution gives the four pixels under each output."""
    (batch, height, width, outputs), inputs = dy.shape, kernel.shape[2]
    taps = jnp.pad(kernel, ((0, 1), (0, 1), (0, 0), (0, 0))).reshape(2, 2, 2, 2, inputs, outputs)
    taps = taps[::-1, :, ::-1].transpose(0, 2, 5, 1, 3, 4).reshape(2, 2, outputs, 4 * inputs)
    dx = jax.lax.conv_general_dilated(dy, taps, (1, 1), ((1, 0), (1, 0)), dimension_numbers=_LAYOUT)
    dx = dx.reshape(batch, height, width, 2, 2 * inputs).transpose(0, 1, 3, 2, 4)
    return jax.lax.optimization_barrier(dx.reshape(batch, 2 * height, 2 * width, inputs))


convolve_for_training.defvjp(_forward, _backward)
