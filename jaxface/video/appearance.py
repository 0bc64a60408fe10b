"""A rough signature of how a face looks, to tell within a second or so whether it is the same one.

It is colour and edges on a grid, not face recognition: it does not survive a change of scene.
"""

import math
import statistics

import cv2
import numpy as np

from jaxface import ops
from jaxface.runtime.cutting import cut_window

_SIZE, _GRID, _DIRECTIONS = 48, 6, 8
_MARGIN, _RISE = 1.15, 0.25
_COLOUR_WEIGHT, _LIGHT_WEIGHT, _FAINT_EDGE = 8.0, 0.7, 0.3
_EXPOSURE_IGNORED = 0.7
"""The share of a face's overall brightness that is put down to the light."""
_CELLS_USED = 0.55
_UNKNOWN = 9.0
"""The difference between signatures that have no cell in common."""

_ANGLES = np.linspace(0, 2 * np.pi, _DIRECTIONS, endpoint=False, dtype=np.float32)
_EDGE_DIRECTIONS = np.column_stack([np.sin(_ANGLES), np.cos(_ANGLES)])
_CELL_CENTRES = (np.mgrid[:_GRID, :_GRID][::-1].reshape(2, -1).T + 0.5) / _GRID - 0.5
_POOLING = np.repeat(np.eye(_GRID, dtype=np.float32), _SIZE // _GRID, axis=1) * (_GRID / _SIZE)
_SLOPE = np.array(np.gradient(np.eye(_SIZE, dtype=np.float32), axis=0))
_BLUR, _MEAN = cv2.getGaussianKernel(7, 0.8), np.full(3, 1 / 3, np.float32)


def signature(photo: np.ndarray, view: ops.View) -> np.ndarray:
    """(cells, features) for the face at `view`, forehead included. Cells outside the photo are NaN."""
    x, y = np.asarray(view.down).tolist()
    centre, side = np.asarray(view.centre) - _RISE * float(view.side) * np.array([x, y]), _MARGIN * float(view.side)
    reach = max(8, 4 * round(1.5 * side / 4))
    origin, scale = np.rint(centre - reach / 2), 1.5 * _SIZE / reach
    window = cut_window(photo, origin, reach, round(1.5 * _SIZE))
    (left, top), pixel, middle = (centre - origin + 0.5) * scale - 0.5, side * scale / _SIZE, (_SIZE - 1) / 2
    cos, sin = y * pixel, x * pixel
    matrix = np.array([[cos, sin, left - (cos + sin) * middle], [-sin, cos, top - (cos - sin) * middle]])
    crop = cv2.warpAffine(window, matrix, (_SIZE, _SIZE), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    crop = cv2.sepFilter2D(crop, cv2.CV_32F, _BLUR, _BLUR, delta=8).reshape(-1, 3)

    grey = np.log(crop @ _MEAN).reshape(_SIZE, _SIZE)
    slopes = np.array([_SLOPE @ grey, grey @ _SLOPE.T]).reshape(2, -1)
    edges, colour = _pool(np.maximum(_EDGE_DIRECTIONS @ slopes, 0)), np.log(_pool(crop.T))
    edges /= np.sqrt((edges * edges).sum(axis=0, keepdims=True)) + _FAINT_EDGE
    light = _MEAN[None] @ colour

    cells = centre + _CELL_CENTRES @ np.array([[y, -x], [x, y]]) * side
    inside = np.minimum(cells, photo.shape[1::-1] - cells).min(axis=1) > side / _GRID / 2
    exposure = _EXPOSURE_IGNORED * statistics.median(light[0, inside].tolist() or [0])
    features = np.concatenate([edges, _COLOUR_WEIGHT * (colour - light), _LIGHT_WEIGHT * (light - exposure)])
    return np.where(inside[:, None], features.T, np.nan)


def difference(seen: np.ndarray, earlier: np.ndarray) -> float:
    """How unlike one signature is to the nearest of several. The worst cells are left out: they may be covered."""
    apart = earlier - seen
    cells = np.sort(np.sqrt(np.einsum("sck,sck->sc", apart, apart)), axis=1)
    counts = (math.ceil(_CELLS_USED * count) for count in np.isfinite(cells).sum(axis=1).tolist())
    return min((sum(row[:n]) / n for row, n in zip(cells.tolist(), counts, strict=True) if n), default=_UNKNOWN)


def _pool(planes: np.ndarray) -> np.ndarray:
    """Each cell's mean: from (features, pixels) to (features, cells)."""
    return (_POOLING @ (planes.reshape(-1, _SIZE) @ _POOLING.T).reshape(-1, _SIZE, _GRID)).reshape(-1, _GRID**2)
