"""Grey values and local binary patterns."""

import jax.numpy as jnp
import numpy as np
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
    # Rows laid end to end make each neighbour one long shift, and need no padding between them.
    line = jnp.concatenate([image[:1], image[:1], image, image[-1:], image[-1:]]).ravel()
    outside = [np.tile(np.arange(width) == edge, height) for edge in (0, -1, width - 1)]
    code = jnp.zeros(image.size, jnp.uint8)
    for row, column in _NEIGHBOURS:
        beside, straight = (line[(row + 1) * width + shift :][: image.size] for shift in (column - 1, 0))
        neighbour = straight if column == 1 else jnp.where(outside[column], straight, beside)
        code = code << 1 | (neighbour >= image.ravel())
    return code.reshape(height, width)
