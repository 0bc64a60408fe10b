"""Folding and transforming the axes of maps, in ways that XLA runs quickly on a CPU."""

import math

import jax
import jax.numpy as jnp
import numpy as np


def fold_pixels(images: jax.Array, block: int) -> jax.Array:
    """Move each `block` by `block` square into the channels: XLA is slow at convolving just three."""
    batch, height, width, channels = images.shape
    blocks = images.reshape(batch, height // block, block, width // block, block * channels)
    return blocks.transpose(0, 1, 3, 2, 4).reshape(batch, height // block, width // block, -1)


def along(x: jax.Array, matrix: np.ndarray, axis: int) -> jax.Array:
    """`matrix` times each line of `x` along `axis`. A stack of products leaves the axes in order, with no transpose."""
    stack = x.reshape(math.prod(x.shape[:axis]), x.shape[axis], -1)
    product = jnp.broadcast_to(jnp.asarray(matrix, x.dtype), (len(stack), *matrix.shape)) @ stack
    return product.reshape(*x.shape[:axis], len(matrix), *x.shape[axis + 1 :])
