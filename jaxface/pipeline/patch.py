"""A patch is the upright square around a face, at a fixed size. Every later crop is cut from it.

So the work on a face compiles once, whatever the size of its photo.
"""

from types import ModuleType
from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxface import ops
from jaxface.ops.warp import pixel_grid

PATCH_SIZE = 256
PATCH_MARGIN = 2.1
"""The patch's side over the face's: room for the widest crop at any roll."""


class Window(NamedTuple):
    """The whole pixels of a photo that a patch shows."""

    origin: jax.Array
    side: jax.Array
    photo_size: jax.Array
    """Width and height."""

    def to_photo(self, points: jax.Array) -> jax.Array:
        return (points + 0.5) * (self.side / PATCH_SIZE) - 0.5 + self.origin[None]

    def to_patch(self, view: ops.View) -> ops.View:
        scale = PATCH_SIZE / self.side
        return ops.View((view.centre - self.origin + 0.5) * scale - 0.5, view.side * scale, view.down)

    def photo_bounds(self) -> jax.Array:
        """The first and last point of the patch (2, 2) that the black outside the photo does not tinge."""
        scale = PATCH_SIZE / self.side
        inset = 2 + scale / 2
        return jnp.stack([inset - self.origin * scale, (self.photo_size - self.origin) * scale - inset]) - 0.5


def window_around(view: ops.View, size: tuple[int, ...], xp: ModuleType = jnp) -> Window:
    """The window of a face's patch in a photo of `size` (rows, columns). `xp` is `numpy` on the host."""
    side = xp.maximum(4 * xp.ceil(PATCH_MARGIN * view.side / 4), 8)  # so that the host can halve it twice
    return Window(xp.round(view.centre - (side - 1) / 2), side, xp.array([size[1], size[0]], xp.float32))


def cut_on_device(image: jax.Array, view: ops.View, size: int) -> tuple[jax.Array, Window]:
    """The window around `view` in a photo of floats, at `size` pixels."""
    window = window_around(jax.lax.stop_gradient(view), image.shape)
    return ops.resize_window(image, window.origin, jnp.full(2, window.side), (size, size)), window


class Patch:
    """Cuts crops from a patch of floats."""

    def __init__(self, pixels: jax.Array) -> None:
        self._levels = pixels, ops.shrink(pixels, 2)

    def crop(
        self, view: ops.View, margin: float, size: int, bounds: jax.Array | None = None
    ) -> tuple[jax.Array, jax.Array]:
        """`view`, widened by `margin`, at `size` pixels; and the transform from those to the patch's.

        Beyond `bounds`, the pixels at the bounds are repeated.
        """
        transform = ops.view_transform(view._replace(side=margin * view.side), size)
        points = ops.transform_points(transform, pixel_grid((size, size)))
        if bounds is not None:
            points = jnp.clip(points, bounds[0][None, None], bounds[1][None, None])
        # Sampled too sparsely, the full patch would alias.
        halved = margin * PATCH_SIZE / PATCH_MARGIN >= 2 * size
        crop = ops.sample_bilinear(self._levels[halved], (points - 0.5) / 2 if halved else points)
        # Without the barrier XLA samples again for each of the network's uses of the crop.
        return jax.lax.optimization_barrier(crop), transform
