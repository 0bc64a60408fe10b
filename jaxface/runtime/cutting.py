"""Tiles and patches cut on the host, as `ops.resize_window` cuts them on a device."""

import math
from collections.abc import Iterator, Sequence

import cv2
import jax
import numpy as np
from numpy.typing import ArrayLike

from jaxface import ops
from jaxface.stages import alignment
from jaxface.stages.canvas import Level
from jaxface.stages.patch import PATCH_SIZE, Window, window_around

_view_transform = jax.jit(ops.view_transform, static_argnums=1)


def cut_tiles(photo: np.ndarray, levels: Sequence[Level]) -> Iterator[Iterator[np.ndarray]]:
    """The tiles of each level, cut as they are needed."""

    def tiles(image: np.ndarray, level: Level) -> Iterator[np.ndarray]:
        height, width = level.canvas
        for top, left in level.corners:
            part = image[top : top + height, left : left + width]
            yield cv2.copyMakeBorder(part, 0, height - len(part), 0, width - part.shape[1], cv2.BORDER_CONSTANT)

    photo = levels[0].searched(photo)
    for level in levels:
        photo = _resize(photo, *level.fitted)
        yield tiles(photo, level)


def cut_patch(photo: np.ndarray, view: ops.View, size: int = PATCH_SIZE) -> tuple[np.ndarray, Window, ops.View]:
    """What a step takes for the face at `view`: its patch, that patch's window, and the view."""
    window = window_around(view, photo.shape, np)
    return cut_window(photo, window.origin, int(window.side), size), window, view


def cut_level(photo: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    """What `align` gives by default, as uint8."""
    view, size = jax.device_get(alignment.face_view(landmarks)), alignment.SIZE
    window = window_around(view, photo.shape, np, alignment.ROOM * alignment.MARGIN)
    patch = cut_window(photo, window.origin, int(window.side), math.ceil(alignment.ROOM * size))
    frame = window.to_patch(view._replace(side=alignment.MARGIN * view.side), len(patch))
    transform = np.asarray(_view_transform(frame, size))
    return cv2.warpAffine(patch, transform, (size, size), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)


def cut_window(photo: np.ndarray, origin: ArrayLike, side: int, size: int) -> np.ndarray:
    """The square of `side` pixels whose first is `origin` (x, y), at `size` pixels. Black outside the photo."""
    left, top = (int(value) for value in np.asarray(origin))
    inside = photo[max(top, 0) : max(top + side, 0), max(left, 0) : max(left + side, 0)]
    if inside.shape[:2] != (side, side):
        window = np.zeros((side, side, 3), photo.dtype)
        window[max(-top, 0) :, max(-left, 0) :][: inside.shape[0], : inside.shape[1]] = inside
        inside = window
    return _resize(inside, size, size)


def _resize(image: np.ndarray, rows: int, columns: int) -> np.ndarray:
    # OpenCV halves many times faster than it averages over other footprints.
    while image.shape[0] > 2 * rows and image.shape[1] > 2 * columns and not (image.shape[0] | image.shape[1]) % 2:
        image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    averages = image.shape[0] > 2 * rows and image.shape[1] > 2 * columns
    return cv2.resize(image, (columns, rows), interpolation=cv2.INTER_AREA if averages else cv2.INTER_LINEAR)
