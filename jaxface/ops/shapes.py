"""Geometry of a 68-point shape in iBUG order."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxface.ops import safe
from jaxface.ops.views import View, axes_of

MIRROR = np.r_[
    16:-1:-1, 26:16:-1, 27:31, 35:30:-1, 45:41:-1, 47, 46, 39:35:-1, 41, 40, 54:47:-1, 59:54:-1, 64:59:-1, 67:64:-1
]
"""Point i of a mirrored face is point `MIRROR[i]` of the original."""

MIRROR_FIVE = np.array([1, 0, 2, 4, 3])
"""The same for `five_points`."""

MOUTH = slice(48, 68)
"""The slice of a shape that holds the mouth's 20 points."""

_FOREHEAD = 0.22
"""How far a face's box reaches above the brows, as a share of the distance from brows to chin."""


def mirror_shapes(shapes: np.ndarray, width: int = 1) -> np.ndarray:
    """Shapes (..., 68, 2) as they lie in the mirror image of a picture `width` pixels wide."""
    return (shapes[..., MIRROR, :] * [-1, 1] + [width - 1, 0]).astype(np.float32)


def spans(shape: Float[Array, "68 2"], *pairs: tuple[int, int]) -> tuple[Float[Array, " 2"], ...]:
    """The vector from the first point of each pair to its second. One look-up, whose gradient compiles quickly."""
    starts, ends = jnp.unstack(jnp.take(shape, np.transpose(pairs), axis=0, mode="clip"))
    return jnp.unstack(ends - starts)


def face_down(shape: Float[Array, "68 2"]) -> Float[Array, " 2"]:
    """The face's vertical, as a unit vector toward the chin.

    It is the normal of the line through the outer eye corners plus the line from the bridge of the nose
    to the chin. The two agree on a frontal face, and the second remains when the head turns to profile.
    """
    eyes, midline = spans(shape, (36, 45), (27, 8))
    normal = eyes[::-1] * np.array([-1, 1], np.float32)
    normal = jnp.where(jnp.sum(normal * midline) < 0, -normal, normal)
    return safe.unit(normal + midline, jnp.array([0.0, 1.0]))


def face_view(shape: Float[Array, "68 2"]) -> View:
    """The smallest square around the points that stands upright on the face."""
    down = face_down(shape)
    axes = axes_of(down)
    level = safe.matmul(shape, axes.T)
    low, high = level.min(axis=0), level.max(axis=0)
    return View(safe.matmul((low + high) / 2, axes), jnp.max(high - low), down)


def mouth_view(shape: Float[Array, "68 2"]) -> View:
    """`face_view`, moved onto the centre of the outer lips."""
    return face_view(shape)._replace(centre=shape[48:60].mean(axis=0))


def face_box(shape: Float[Array, "68 2"]) -> Float[Array, " 4"]:
    """The box (x0, y0, x1, y1) around the points and the forehead, about as WIDER FACE draws it."""
    down, brows = face_down(shape), shape[19:25]
    rise = _FOREHEAD * jnp.sum((shape[8] - brows.mean(axis=0)) * down)
    points = jnp.concatenate([shape, brows - (rise * down)[None]])
    return jnp.concatenate([points.min(axis=0), points.max(axis=0)])


def five_points(shape: Float[Array, "68 2"]) -> Float[Array, "5 2"]:
    """Eye centres, nose tip and mouth corners, the image's left first."""
    return jnp.stack([shape[36:42].mean(axis=0), shape[42:48].mean(axis=0), shape[30], shape[48], shape[54]])


def eye_aspects(shape: Float[Array, "68 2"]) -> Float[Array, " 2"]:
    """Each eye's height over its width (Soukupova and Cech, on blinks), that of points 36 to 41 first."""
    eyes = shape[36:48].reshape(2, 6, 2)
    return safe.divide(safe.norm(eyes[:, 1:3] - eyes[:, 5:3:-1]).mean(axis=1), safe.norm(eyes[:, 3] - eyes[:, 0]))
