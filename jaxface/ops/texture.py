"""Grey values and local binary patterns."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Real, UInt8

from jaxface.ops.meshes import on_any_mesh

_BITS = np.array([[128, 64, 32], [1, 0, 16], [2, 4, 8]], np.uint8)


def to_grey(image: Real[Array, "h w 3"]) -> Float[Array, "h w"]:
    """BT.601 luma of an RGB image."""
    return 0.299 * image[..., 0] + 0.587 * image[..., 1] + 0.114 * image[..., 2]


@on_any_mesh
def lbp(image: Real[Array, "h w"]) -> UInt8[Array, "h w"]:
    """Local binary pattern: each of the eight neighbours at or above the centre sets a bit.

    Bits run clockwise from the top-left neighbour (128) to the left one (1). The border is repeated
    outward.

    >>> int(jaxface.ops.lbp(jnp.array([[9, 0, 0], [9, 5, 0], [0, 0, 0]]))[1, 1])
    129
    """
    if image.ndim != 2:
        raise ValueError(f"lbp takes one grey image (H, W), got shape {image.shape}")
    height, width = image.shape
    # Rows laid end to end make each neighbour one long shift, and need no padding between them.
    line = jnp.concatenate([image[:1], image[:1], image, image[-1:], image[-1:]]).ravel()

    def shifted(row: int, column: int) -> Array:
        return line[(row + 1) * width + column - 1 :][: image.size]

    def bits(column: int, read_from: int) -> Array:
        """Those of one column of neighbours."""
        code = jnp.zeros(image.size, jnp.uint8)
        for row in range(3):
            code |= jnp.where(shifted(row, read_from) >= shifted(1, 1), _BITS[row, column], np.uint8(0))
        return code

    first, last = (np.tile(np.arange(width) == edge, height) for edge in (0, width - 1))
    code = jnp.where(first, bits(0, 1), bits(0, 0)) | bits(1, 1) | jnp.where(last, bits(2, 1), bits(2, 2))
    return code.reshape(height, width)
