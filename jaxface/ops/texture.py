"""Grey values and local binary patterns."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Real, UInt8

_NEIGHBOURS = ((0, 0), (0, 1), (0, 2), (1, 2), (2, 2), (2, 1), (2, 0), (1, 0))


def to_grey(image: Float[Array, "h w 3"]) -> Float[Array, "h w"]:
    """BT.601 luma of an RGB image."""
    return 0.299 * image[..., 0] + 0.587 * image[..., 1] + 0.114 * image[..., 2]


def lbp(image: Real[Array, "h w"]) -> UInt8[Array, "h w"]:
    """Local binary pattern: each of the eight neighbours at or above the centre sets a bit.

    Bits run clockwise from the top-left neighbour (128) to the left one (1). The border is repeated
    outward.
    """
    if image.ndim != 2:
        raise ValueError(f"lbp takes one grey image (H, W), got shape {image.shape}")
    height, width = image.shape
    # Without the barrier XLA repeats the padding inside each of the eight comparisons.
    padded = jax.lax.optimization_barrier(jnp.pad(image, 1, mode="edge"))
    code = jnp.zeros(image.shape, jnp.uint8)
    for row, column in _NEIGHBOURS:
        code = code << 1 | (padded[row : row + height, column : column + width] >= image)
    return code
