"""A rough signature of how a face looks, to tell within a second or so whether it is the same one.

It is colour and edges on a grid, not face recognition: it does not survive a change of scene.
"""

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
_EDGE_DIRECTIONS = np.stack([np.sin(_ANGLES), np.cos(_ANGLES)])
_CELL_CENTRES = (np.mgrid[:_GRID, :_GRID][::-1].reshape(2, -1).T + 0.5) / _GRID - 0.5
_POOLING = np.repeat(np.eye(_GRID, dtype=np.float32), _SIZE // _GRID, axis=1) * (_GRID / _SIZE)


def signature(photo: np.ndarray, view: ops.View) -> np.ndarray:
    """(cells, features) for the face at `view`, forehead included. Cells outside the photo are NaN."""
    x, y = np.asarray(view.down)
    centre, side = (np.asarray(view.centre) - _RISE * float(view.side) * np.array([x, y]), _MARGIN * float(view.side))
    reach = max(8, 4 * round(1.5 * side / 4))
    origin, scale = np.round(centre - reach / 2), 1.5 * _SIZE / reach
    window = cut_window(photo, origin, reach, round(1.5 * _SIZE))
    turn = np.array([[y, x], [-x, y]]) * side * scale / _SIZE
    matrix = np.column_stack([turn, (centre - origin + 0.5) * scale - 0.5 - turn.sum(axis=1) * (_SIZE - 1) / 2])
    crop = cv2.warpAffine(window, matrix, (_SIZE, _SIZE), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    crop = cv2.GaussianBlur(crop.astype(np.float32) + 8, (0, 0), 0.8)

    slopes = np.reshape(np.gradient(np.log(cv2.transform(crop, np.full((1, 3), 1 / 3)))), (2, -1))
    edges = _pool(np.maximum(slopes.T @ _EDGE_DIRECTIONS, 0))
    edges /= np.linalg.norm(edges, axis=1, keepdims=True) + _FAINT_EDGE
    colour = np.log(_pool(crop))
    light = colour.mean(axis=1, keepdims=True)

    cells, half = centre + side * _CELL_CENTRES @ np.array([[y, -x], [x, y]]), side / _GRID / 2
    inside = np.minimum(cells, photo.shape[1::-1] - cells).min(axis=1) > half
    light -= _EXPOSURE_IGNORED * statistics.median((light[inside] if inside.any() else light).ravel().tolist())
    features = np.hstack([edges, _COLOUR_WEIGHT * (colour - colour.mean(axis=1, keepdims=True)), _LIGHT_WEIGHT * light])
    return np.where(inside[:, None], features, np.nan)


def difference(seen: np.ndarray, earlier: np.ndarray) -> float:
    """How unlike one signature is to the nearest of several. The worst cells are left out: they may be covered."""
    cells = np.sort(np.linalg.norm(earlier - seen, axis=-1), axis=1)
    used = np.arange(_GRID**2) < _CELLS_USED * np.isfinite(cells).sum(axis=1, keepdims=True)
    means = np.where(used, cells, 0).sum(axis=1) / np.maximum(used.sum(axis=1), 1)
    return float(means.min(where=used.any(axis=1), initial=_UNKNOWN))


def _pool(values: np.ndarray) -> np.ndarray:
    rows = (_POOLING @ values.reshape(_SIZE, -1)).reshape(_GRID, _SIZE, -1)
    return (_POOLING @ rows).reshape(_GRID**2, -1)
