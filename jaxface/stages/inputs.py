"""Checking what a caller gives to a model. Values can be checked only outside a trace."""

from typing import Any

import jax.numpy as jnp
import numpy as np

from jaxface.io.pixel_range import require_unit_range
from jaxface.ops.images import as_floats
from jaxface.stages.pytrees import is_traced

_LARGEST_BOX = 4
"""In longer sides of the image."""


def checked_image(image: Any) -> Any:
    """One RGB image as floats from 0 to 1: a NumPy array unless it is traced."""
    if is_traced(image):
        return as_floats(image)
    require_unit_range(floats := as_floats(image, np))
    return floats


def checked_boxes(boxes: Any, size: tuple[int, ...]) -> Any:
    """Boxes (N, 4) in an image of `size` as floats: a NumPy array unless they are traced."""
    xp = jnp if is_traced(boxes) else np
    boxes = xp.asarray(boxes, xp.float32)
    boxes = boxes.reshape(0, 4) if boxes.shape == (0,) else boxes
    if boxes.ndim != 2 or boxes.shape[1] != 4:
        raise ValueError(f"boxes must be (N, 4), a row x0, y0, x1, y1 for each face; got shape {boxes.shape}")
    if xp is np:
        extents, longest = boxes[:, 2:] - boxes[:, :2], _LARGEST_BOX * max(size[:2])
        if (bad := ~(extents >= 0).all(axis=1)).any():
            raise ValueError(f"a box is x0, y0, x1, y1, with x0 <= x1 and y0 <= y1; got {boxes[bad][0].tolist()}")
        if (bad := (np.abs(boxes) > longest).any(axis=1)).any():
            raise ValueError(f"the box {boxes[bad][0].tolist()} lies far outside the image of {size[1]}x{size[0]}")
    return boxes
