"""What a model accepts as an image."""

from types import ModuleType
from typing import Any

import jax.numpy as jnp


def as_floats(image: Any, xp: ModuleType = jnp) -> Any:
    """One RGB image (H, W, 3), uint8 or floats from 0 to 1, as the latter, in `jax.numpy` or `numpy`."""
    image = xp.asarray(image)
    if image.ndim != 3 or image.shape[2] != 3 or not image.size:
        raise ValueError(
            f"a model takes one RGB image (H, W, 3) with the channels last, got shape {image.shape}; "
            "use jax.vmap for a batch"
        )
    if image.dtype == jnp.uint8:
        return image.astype(jnp.float32) / 255
    if not jnp.issubdtype(image.dtype, jnp.floating):
        raise ValueError(f"a model takes uint8, or floats from 0 to 1, got {image.dtype}")
    return image.astype(jnp.float32)
