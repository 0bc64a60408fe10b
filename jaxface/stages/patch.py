"""A patch is the upright square around a face, at a fixed size. Every later crop is cut from it.

So the work on a face compiles once, whatever the size of its photo.
"""

from types import ModuleType
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxface import ops
from jaxface.ops.meshes import on_any_mesh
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

    def to_patch(self, view: ops.View, size: int = PATCH_SIZE) -> ops.View:
        scale = size / self.side
        return ops.View((view.centre - self.origin + 0.5) * scale - 0.5, view.side * scale, view.down)

    def photo_bounds(self) -> jax.Array:
        """The first and last point of the patch (2, 2) that the black outside the photo does not tinge."""
        scale = PATCH_SIZE / self.side
        inset = 2 + scale / 2
        return jnp.stack([inset - self.origin * scale, (self.photo_size - self.origin) * scale - inset]) - 0.5


def window_around(view: ops.View, size: tuple[int, ...], xp: ModuleType = jnp, margin: float = PATCH_MARGIN) -> Window:
    """The window of a face's patch in a photo of `size` (rows, columns). `xp` is `numpy` on the host."""
    side = xp.maximum(4 * xp.ceil(margin * view.side / 4), 8)  # so that the host can halve it twice
    return Window(xp.round(view.centre - (side - 1) / 2), side, xp.array([size[1], size[0]], xp.float32))


class Patch(NamedTuple):
    """The 256x256 pixels around a face that refiners cut their crops from. The face fills about half of its side.

    >>> patch = jaxface.stages.Patch.of(image[:256, 96:352] / 255)
    >>> view = jaxface.ops.View(centre=np.array([128.0, 128]), side=100.0, down=np.array([0.0, 1]))
    >>> crop, to_patch = patch.crop(view, margin=1.25, size=64)
    >>> crop.shape
    (64, 64, 3)
    """

    full: jax.Array
    """(256, 256, 3): floats from 0 to 1. Prefer `crop`, which also works inside `Mirrored`."""
    half: jax.Array
    """(128, 128, 3): the same at half the size."""
    mirrored: Any = None
    """A boolean that says whether crops show the patch's mirror image; None stands for false."""

    @classmethod
    def of(cls, pixels: jax.Array) -> "Patch":
        """The patch of these pixels: floats (256, 256, 3) from 0 to 1."""
        pixels = jnp.asarray(pixels)
        return cls(pixels, _computed_once(ops.shrink(pixels, 2)))

    def crop(
        self, view: ops.View, margin: float, size: int, bounds: jax.Array | None = None
    ) -> tuple[jax.Array, jax.Array]:
        """`view`, widened by `margin`, at `size` pixels; and the 2x3 transform from those to the patch's.

        Beyond `bounds` (2, 2), the pixels at the bounds are repeated.
        """
        transform = ops.view_transform(view._replace(side=margin * view.side), size)
        source = transform
        if self.mirrored is not None:
            source = transform.at[0].set(
                jnp.where(self.mirrored, jnp.array([0, 0, PATCH_SIZE - 1]) - transform[0], transform[0])
            )
        points = ops.transform_points(source, pixel_grid((size, size)))
        if bounds is not None:
            points = jnp.clip(points, bounds[0][None, None], bounds[1][None, None])
        # Sampled too sparsely, the full patch would alias.
        halved = margin * PATCH_SIZE / PATCH_MARGIN >= 2 * size
        crop = ops.sample_bilinear(self.half, (points - 0.5) / 2) if halved else ops.sample_bilinear(self.full, points)
        return _computed_once(crop), transform

    def in_mirror(self, mirrored: jax.Array) -> "Patch":
        """The patch's mirror image if `mirrored` is true. No pixel is copied."""
        return self._replace(mirrored=mirrored if self.mirrored is None else mirrored ^ self.mirrored)


@on_any_mesh
def _computed_once(image: jax.Array) -> jax.Array:
    """XLA would work out each pixel again for each of its uses, but it never repeats a look-up.

    On a CPU, `optimization_barrier` is dropped too early to do this.
    """
    return jnp.take(image, jnp.arange(len(image)), axis=0, mode="clip")
