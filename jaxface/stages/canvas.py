"""The few image sizes that the detector is compiled for, and how a photo is fitted into one."""

from typing import NamedTuple

import numpy as np

from jaxface import ops
from jaxface.stages.steps import Candidates

_CANVASES = ((256, 256), (384, 384), (640, 640), (768, 1024), (1024, 768))
_WIDE = 256, 384
"""Spares a small video frame the work on its black border."""
_LEAST_SCALE = 0.55
"""A photo takes the smallest canvas that shrinks it no further than this, or else the best of the largest."""
_MOST_SCALE = 2.0


class Placement(NamedTuple):
    """A photo, resized to `fitted`, lies in the top-left corner of a black `canvas`. All are (rows, columns)."""

    photo: tuple[int, int]
    fitted: tuple[int, int]
    canvas: tuple[int, int]

    def to_photo(self, found: Candidates) -> Candidates:
        """Candidates on the canvas, in the pixels of the photo. NumPy arrays stay NumPy arrays."""
        scale = (np.array(self.photo) / self.fitted)[::-1].astype(np.float32)
        (centres, sides, downs), scores, boxes = found
        views = ops.View((centres + 0.5) * scale[None] - 0.5, sides * scale.mean(), downs)
        return Candidates(views, scores, None if boxes is None else (boxes + 0.5) * np.tile(scale, (1, 2)) - 0.5)


def place(height: int, width: int) -> Placement:
    """Where a photo of this size goes. Nothing but its size decides."""
    scales = {canvas: min(canvas[0] / height, canvas[1] / width) for canvas in _CANVASES}
    # Shrinking a small photo would lose its small faces to save very little.
    enough = [canvas for canvas, scale in scales.items() if scale >= (1 if canvas == _CANVASES[0] else _LEAST_SCALE)]
    canvas = enough[0] if enough else max(scales, key=scales.__getitem__)
    scale = min(scales[canvas], _MOST_SCALE)
    if canvas[1] == _WIDE[1] and height * scale <= _WIDE[0]:
        canvas = _WIDE
    return Placement((height, width), (max(1, round(height * scale)), max(1, round(width * scale))), canvas)
