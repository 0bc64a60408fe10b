"""Convolution with bfloat16 products, from float32 to float32.

On a CPU, XLA uses the processor's bfloat16 instructions for matrix products but not for convolutions. So there a
3x3 convolution is written as a matrix product, and the others, which cost little, stay in float32.
"""

import math
from functools import partial

import jax
import jax.numpy as jnp

from jaxface.models.convolution import Padding, convolve, is_plain_3x3

_CHUNK_PIXELS = 800
"""So that a chunk's neighbourhoods stay in cache."""
_Pair = tuple[jax.Array, jax.Array]


def convolve_mixed(x: jax.Array, kernel: jax.Array, stride: int, padding: Padding = None) -> jax.Array:
    """As `convolve`, but with no forward-mode derivative."""

    def plain(x: jax.Array, kernel: jax.Array) -> jax.Array:
        return convolve(x.astype(jnp.bfloat16), kernel.astype(jnp.bfloat16), stride, padding).astype(jnp.float32)

    suits = is_plain_3x3(kernel, stride, padding)
    on_cpu = _as_product if suits else partial(convolve, stride=stride, padding=padding)
    return jax.lax.platform_dependent(x, kernel, cpu=on_cpu, default=plain)


@jax.custom_vjp
def _as_product(x: jax.Array, kernel: jax.Array) -> jax.Array:
    matrix = _bits(kernel.reshape(-1, kernel.shape[3]))
    y = jax.lax.map(lambda chunk: _product(_neighbourhoods(chunk), matrix), _chunks(x))
    return _joined(y, (*x.shape[:3], kernel.shape[3]))


def _backward(saved: _Pair, dy: jax.Array) -> _Pair:
    """Both gradients are products with the neighbourhoods of `dy`."""
    x, kernel = saved
    inputs, outputs = kernel.shape[2:]
    flipped = jax.lax.optimization_barrier(_bits(kernel[::-1, ::-1].swapaxes(2, 3).reshape(-1, inputs)))
    xs = _bits(_chunks(x))
    xs = jax.lax.optimization_barrier(xs.reshape(len(xs), -1, inputs).swapaxes(1, 2))

    def step(total: jax.Array, chunk: _Pair) -> _Pair:
        around = jax.lax.optimization_barrier(_neighbourhoods(chunk[1]))
        return total + _product(chunk[0], around), _product(around, flipped)

    total, dx = jax.lax.scan(step, jnp.zeros((inputs, 9 * outputs), jnp.float32), (xs, _chunks(dy)))
    return _joined(dx, x.shape), total.reshape(inputs, 3, 3, outputs).transpose(1, 2, 0, 3)[::-1, ::-1]


_as_product.defvjp(lambda x, kernel: (_as_product(x, kernel), (x, kernel)), _backward)


def _bits(x: jax.Array) -> jax.Array:
    """XLA widens bfloat16 to float32 even to move it; integers it moves as they are."""
    return jax.lax.bitcast_convert_type(x.astype(jnp.bfloat16), jnp.uint16)


def _product(left_bits: jax.Array, right_bits: jax.Array) -> jax.Array:
    left, right = (jax.lax.bitcast_convert_type(bits, jnp.bfloat16) for bits in (left_bits, right_bits))
    return jnp.dot(left, right, preferred_element_type=jnp.float32)


def _neighbourhoods(x: jax.Array) -> jax.Array:
    """The bits of each pixel's 3x3 square: (pixels, 9 * channels)."""
    _, height, width, channels = x.shape
    padded = jax.lax.optimization_barrier(jnp.pad(_bits(x), ((0, 0), (1, 1), (1, 1), (0, 0))))
    shifted = [padded[:, row : row + height, column : column + width] for row in range(3) for column in range(3)]
    return jnp.concatenate(shifted, axis=-1).reshape(-1, 9 * channels)


def _chunks(x: jax.Array) -> jax.Array:
    """(chunks, examples, ...), where each chunk has examples from each device's part of the batch."""
    devices, fitting = _devices(len(x)), max(1, _CHUNK_PIXELS // (x.shape[1] * x.shape[2]))
    each = max(count for count in range(1, fitting + 1) if len(x) // devices % count == 0)
    return x.reshape(devices, -1, each, *x.shape[1:]).swapaxes(0, 1).reshape(-1, devices * each, *x.shape[1:])


def _joined(chunks: jax.Array, shape: tuple[int, ...]) -> jax.Array:
    return chunks.reshape(len(chunks), _devices(shape[0]), -1, chunks.shape[-1]).swapaxes(0, 1).reshape(shape)


def _devices(batch: int) -> int:
    return math.gcd(batch, jax.device_count())
