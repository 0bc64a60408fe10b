"""A levelled crop of a face, for another network."""

import functools
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxface import ops
from jaxface.forks import refuse_forked_process
from jaxface.ops.meshes import on_any_mesh
from jaxface.stages.inputs import checked_image
from jaxface.stages.patch import Window, window_around
from jaxface.stages.pytrees import is_traced
from jaxface.stages.slots import cut

SIZE, MARGIN = 112, 1.4
ROOM = 1.5
"""An upright square this many times as wide holds the crop at any roll."""


def align(image: Any, landmarks: Any, size: int = SIZE, *, margin: float = MARGIN) -> jax.Array:
    """The face with these landmarks (68, 2), upright and centred, as floats (size, size, 3) from 0 to 1.

    The crop is `margin` times as wide as the landmarks, and black outside the image. Landmarks (N, 68, 2) give N crops.
    It is differentiable in the image and in the landmarks.

    >>> jaxface.align(image, faces.landmarks[0]).shape
    (112, 112, 3)
    """
    refuse_forked_process()
    if np.shape(landmarks)[-2:] != (68, 2) or np.ndim(landmarks) > 3:
        raise ValueError(f"landmarks must be (68, 2) or (N, 68, 2), got shape {np.shape(landmarks)}")
    if size < 1 or not margin > 0:
        raise ValueError(f"size and margin must be above 0, got {size} and {margin}")
    image, crop = checked_image(image), functools.partial(_crop, size=size, margin=margin)
    if not len(landmarks):
        return jnp.zeros((0, size, size, 3))
    if is_traced((image, landmarks)):
        return on_any_mesh(crop if np.ndim(landmarks) == 2 else jax.vmap(crop, (None, 0)))(
            image, jnp.asarray(landmarks)
        )
    shapes = np.asarray(landmarks, np.float32)
    return crop(image, shapes) if shapes.ndim == 2 else jnp.stack([crop(image, shape) for shape in shapes])


def _crop(image: Any, landmarks: Any, *, size: int, margin: float) -> jax.Array:
    view, pixels = face_view(landmarks), math.ceil(ROOM * size)
    xp, fixed = (jnp, jax.lax.stop_gradient(view)) if is_traced((image, view)) else (np, jax.device_get(view))
    window = window_around(fixed, image.shape, xp, ROOM * margin)
    # Reducing first, by averaging, keeps a large face from aliasing.
    return _level(cut(image, window.origin, xp.full(2, window.side), (pixels, pixels)), window, view, size, margin)


face_view = jax.jit(ops.face_view)


@functools.partial(jax.jit, static_argnums=(3, 4))
def _level(patch: jax.Array, window: Window, view: ops.View, size: int, margin: float) -> jax.Array:
    frame = window.to_patch(view._replace(side=margin * view.side), len(patch))
    return ops.warp_affine(patch, ops.view_transform(frame, size), (size, size))
