"""Deciding, from the pictures alone, in which frames the detector runs."""

import math

import cv2
import numpy as np

_DETECT_EVERY_S, _AT_LEISURE_S = 0.13, 0.26
_CELLS, _SAMPLES = 96, 2
"""A thumbnail's longer side, on which the smallest face covers about four cells; and samples along a cell's side."""
_LEVELS = 32
"""How far a cell's colour must lie outside all that was in and around it, to be new."""
_FACE_CELLS, _CUT_SHARE = 4, 0.1


class Lookout:
    """Takes one video's pictures in order. It searches less often if `held_bytes` of them can be looked back on."""

    def __init__(self, held_bytes: int = 0) -> None:
        self._detected_s, self._held_bytes, self._unsearched_bytes = -math.inf, held_bytes, 0
        self._earlier: np.ndarray | None = None

    def see(self, image: np.ndarray, time_s: float) -> tuple[bool, bool]:
        """Whether to run the detector, because it is time or something has appeared; and whether this is a cut."""
        now = _thumbnail(image)
        earlier, self._earlier = now if self._earlier is None else self._earlier, now
        cells = now.shape[0] * now.shape[1]
        new = _count_new(earlier, now) if earlier.shape == now.shape else cells
        self._unsearched_bytes += image.nbytes
        every_s = _AT_LEISURE_S if self._unsearched_bytes < self._held_bytes / 2 else _DETECT_EVERY_S
        if due := new >= _FACE_CELLS or not 0 <= time_s - self._detected_s < every_s:
            self._detected_s, self._unsearched_bytes = time_s, 0
        return due, new > _CUT_SHARE * cells


def _thumbnail(image: np.ndarray) -> np.ndarray:
    """From a few pixels of each cell, so that 4K costs no more than a small picture."""
    height, width = (max(1, round(_CELLS * side / max(image.shape[:2]))) for side in image.shape[:2])
    samples = cv2.resize(image, (_SAMPLES * width, _SAMPLES * height), interpolation=cv2.INTER_LINEAR)
    return cv2.resize(samples, (width, height), interpolation=cv2.INTER_AREA)


def _count_new(earlier: np.ndarray, now: np.ndarray) -> int:
    """Motion of up to a cell makes nothing new, so a talking head or a slow pan does not."""
    around = np.ones((3, 3), np.uint8)
    beyond = cv2.max(cv2.subtract(now, cv2.dilate(earlier, around)), cv2.subtract(cv2.erode(earlier, around), now))
    return int(np.count_nonzero(cv2.inRange(beyond, np.zeros(3), np.full(3, float(_LEVELS))) == 0))
