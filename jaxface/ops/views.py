"""A view is a turned square of an image. The cascade cuts each of its crops along one."""

from typing import NamedTuple

import jax.numpy as jnp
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


def view_transform(view: View, size: int) -> Transform:
    """The transform from the pixels of a `size` by `size` crop of the view to those of the image."""
    x, y = view.down * (view.side / size)
    middle = (size - 1) / 2
    return jnp.array([[y, x, view.centre[0] - middle * (y + x)], [-x, y, view.centre[1] - middle * (y - x)]])
