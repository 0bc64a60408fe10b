"""How a photo of any size reaches the detector: resized, and in tiles of the few sizes that it is compiled for."""

import math
from typing import Any, NamedTuple

import numpy as np

from jaxface import ops
from jaxface.stages.steps import Candidates

LEAST_MIN_FACE = 8
CANVASES = (256, 256), (320, 320), (256, 448), (448, 448), (480, 864), (704, 928), (928, 704)
"""Rows and columns. They waste little on square photos, on 16:9 video and on a phone's photos."""

_FACE_ON_CANVAS = 14
"""The smallest face that the shipped detector finds in most places."""
_MOST_ENLARGED = 2.0
_OVERLAP, _RIM = 64, 24
"""Tiles overlap by this much, and leave a face whose centre lies in their rim to their neighbour."""
_LEVEL_STEP = 4
"""A face that is too large for the overlap is large enough for the next level."""
_SMALLER = 0.8
"""Below this share of `min_face`, a candidate is too small. The detector's sizes are not exact."""

Size = tuple[int, int]


class Level(NamedTuple):
    """A photo, resized to `fitted`, lies in the top-left corner of a black sheet that tiles of size `canvas` cover."""

    photo: Size
    """The part of the photo that is searched. A large one loses an odd last row or column."""
    fitted: Size
    canvas: Size

    def searched(self, photo: Any) -> Any:
        return photo[: self.photo[0], : self.photo[1]]

    @property
    def corners(self) -> np.ndarray:
        """The first row and column of each tile (tiles, 2)."""
        return np.indices(_grid(self.fitted, self.canvas)).reshape(2, -1).T * (np.array(self.canvas) - _OVERLAP)

    def to_photo(self, found: Candidates, min_face: float | None, xp: Any) -> Candidates:
        """The candidates (tiles, slots) of all tiles in one row, in the photo's pixels. Unwanted ones score 0."""
        scale, corners = (np.array(self.photo) / self.fitted)[::-1].astype(np.float32), self.corners[:, None, ::-1]
        (centres, sides, downs), scores, boxes = found
        assert boxes is not None
        middles = (boxes[..., :2] + boxes[..., 2:]) / 2
        low = np.where(corners > 0, _RIM, -np.inf)
        high = np.where(corners < corners[-1:], np.array(self.canvas[::-1]) - _RIM, np.inf)
        wanted = ((middles > low) & (middles < high)).all(axis=-1)
        if min_face is not None:
            wanted &= sides * scale.mean() > _SMALLER * min_face
        shift = corners.astype(np.float32) + 0.5
        centres = (centres + shift).reshape(-1, 2) * scale[None] - 0.5
        boxes = (boxes + np.tile(shift, 2)).reshape(-1, 4) * np.tile(scale, (1, 2)) - 0.5
        views = ops.View(centres, sides.ravel() * scale.mean(), downs.reshape(-1, 2))
        return Candidates(views, xp.where(wanted, scores, 0).ravel(), boxes)


def levels(size: tuple[int, ...], min_face: float | None = None) -> list[Level]:
    """Where faces of `min_face` pixels and more are sought in a photo of `size` (rows, columns).

    By default that is 20 pixels in a photo of up to 1,024, rising to 29 in larger ones, so that a face of 32 is found
    wherever it lies on the cells. The last level is one tile.
    """
    rows, columns = size[:2]
    scale = _FACE_ON_CANVAS / (min_face or min(max(20, 20 * max(rows, columns) / 1024), 29))
    # A picture with even sides is reduced by halving, which is many times faster than any other averaging.
    photo = (max(rows - rows % 2, 1), max(columns - columns % 2, 1)) if scale < 0.5 else (rows, columns)
    found = [_level(photo, scale)]
    while len(found[-1].corners) > 1:
        found.append(_level(photo, max(found[-1].fitted) / max(photo) / _LEVEL_STEP))
    return found


def _level(photo: Size, scale: float) -> Level:
    """On the canvas that takes the fewest pixels. A photo that fits one tile fills it, which costs nothing more."""

    def resized(scale: float) -> Size:
        return max(1, round(photo[0] * scale)), max(1, round(photo[1] * scale))

    def cost(canvas: Size) -> int:
        tiles = math.prod(_grid(resized(scale), canvas))
        return tiles * math.prod(canvas) + (tiles > 1) * 3 * math.prod(CANVASES[0])  # another level, and the merging

    canvas = min(CANVASES, key=cost)
    rows, columns = resized(max(scale, min(canvas[0] / photo[0], canvas[1] / photo[1], _MOST_ENLARGED)))
    if rows > canvas[0] or columns > canvas[1]:  # the next level will halve it
        rows, columns = rows + rows % 2, columns + columns % 2
    return Level(photo, (rows, columns), canvas)


def _grid(fitted: Size, canvas: Size) -> list[int]:
    return [max(1, math.ceil((used - _OVERLAP) / (side - _OVERLAP))) for used, side in zip(fitted, canvas, strict=True)]
