"""A view is a turned square of an image. The cascade cuts each of its crops along one."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxface.ops.similarity import Transform


class View(NamedTuple):
    """A square of an image, which may be turned."""

    centre: Float[Array, " 2"]
    """(x, y), in pixels."""
    side: Float[Array, ""]
    """In pixels."""
    down: Float[Array, " 2"]
    """The unit vector from the top of the square to its bottom."""


def axes_of(down: Float[Array, " 2"]) -> Float[Array, "2 2"]:
    """A view's right-hand and downward directions in the image, as rows."""
    return jnp.stack([down[::-1] * np.array([1, -1], np.float32), down])


def view_transform(view: View, size: int) -> Transform:
    """The transform from the pixels of a `size` by `size` crop of the view to those of the image."""
    right, down = jnp.unstack(axes_of(view.down * (view.side / size)))
    return jnp.stack([right, down, jnp.asarray(view.centre) - (size - 1) / 2 * (right + down)], axis=1)
