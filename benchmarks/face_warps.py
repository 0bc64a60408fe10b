"""Moving a face's landmarks by known amounts, and its pixels with them."""

import cv2
import numpy as np
from scipy.interpolate import RBFInterpolator

_GRID = 48


def moved_photo(photo: np.ndarray, points: np.ndarray, moves: np.ndarray) -> np.ndarray:
    """The photo under a thin-plate spline that takes `points` (68, 2) to `points + moves`, and fades around them."""
    centre, side = points.mean(axis=0, keepdims=True), np.ptp(points, axis=0).max()
    turns = np.linspace(0, 2 * np.pi, 16, endpoint=False)
    ring = centre + 0.85 * side * np.column_stack([np.cos(turns), np.sin(turns)])
    back = RBFInterpolator(np.vstack([points + moves, ring]), np.vstack([-moves, 0 * ring]), smoothing=side**2 / 3000)
    low = np.maximum(ring.min(axis=0), 0).astype(int)
    width, height = size = np.minimum(ring.max(axis=0), photo.shape[1::-1]).astype(int) - low
    coarse = np.stack(
        np.meshgrid(*(a + (np.arange(_GRID) + 0.5) * n / _GRID - 0.5 for a, n in zip(low, size, strict=True))), -1
    )
    shifts = cv2.resize(back(coarse.reshape(-1, 2)).reshape(_GRID, _GRID, 2), (width, height))
    window = np.s_[low[1] : low[1] + height, low[0] : low[0] + width]
    source = (np.mgrid[window][::-1].transpose(1, 2, 0) + shifts).astype(np.float32)
    moved = photo.copy()
    moved[window] = cv2.remap(
        photo, np.ascontiguousarray(source), None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
    )
    return moved
