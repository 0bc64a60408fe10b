"""A tile is a grey, levelled square around one eye and its brow, with room to cut many crops from it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import cv2
import jax
import numpy as np

from jaxface import ops
from jaxface.models.eye_reader import IRIS, LIDS
from jaxface.models.eyes import EYE, OTHER_EYE
from jaxface.training import augment

TILE, TILE_MARGIN = 88, 0.68
SIDE = TILE / TILE_MARGIN
"""The face's side in a tile's pixels."""
ROWS, COLUMNS = np.mgrid[:TILE, :TILE].astype(np.float32)


@dataclass(frozen=True)
class Eye:
    """A right eye, or a mirrored left one. What is not known is NaN."""

    tile: np.ndarray
    from_photo: np.ndarray
    """The 2x3 map from the photo's pixels to the tile's."""
    points: np.ndarray
    """(12, 2), as the network gives them."""
    weights: np.ndarray
    """How far each point is to be believed; one with 0 is only roughly right."""
    radius: float = np.nan
    shut: float = np.nan
    visible: float = np.nan
    gaze: np.ndarray = field(default_factory=lambda: np.full(2, np.nan))

    @property
    def aspect(self) -> float:
        """Height over width."""
        outer, upper, second, inner, third, lower = self.points[LIDS] @ [1, 1j]
        return float((abs(upper - lower) + abs(second - third)) / (2 * abs(outer - inner) + 1e-6))

    def with_points(self, where: slice | int, points: np.ndarray, weight: float | np.ndarray) -> "Eye":
        """A copy with these of its points moved, to places in the tile."""
        moved, weights = self.points.copy(), self.weights.copy()
        moved[where], weights[where] = points, weight
        return replace(self, points=moved, weights=weights)

    def place(self, points: np.ndarray) -> np.ndarray:
        """Points of the photo in the tile."""
        return augment.move_points(self.from_photo, points)

    def turn(self, direction: np.ndarray) -> np.ndarray:
        """A direction of the photo in the tile."""
        return self.from_photo[:, :2] @ direction / np.hypot(*self.from_photo[0, :2])


def cut_eyes(images: Sequence[np.ndarray], shapes: np.ndarray) -> list[tuple[Eye, Eye]]:
    """The right and the left eye of each face, with its shape's points at a weight of 0."""
    pairs, views = [], jax.device_get(jax.jit(jax.vmap(ops.face_view))(shapes))
    for image, shape, side, down in zip(images, shapes, views.side, views.down, strict=True):
        grey, angle, pair = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), augment.angle_of(down), []
        for points, mirror in ((shape[EYE], False), (shape[OTHER_EYE], True)):
            matrix = augment.view_matrix(points.mean(axis=0), TILE_MARGIN * side, angle, TILE, mirror=mirror)
            points = augment.move_points(matrix, np.vstack([points, points[LIDS].mean(axis=0)]))
            tile = augment.warp(grey, matrix, TILE, border=cv2.BORDER_REPLICATE)
            pair.append(Eye(tile, matrix, points, np.zeros(IRIS + 1)))
        pairs.append(tuple(pair))
    return pairs


def lid_rows(lids: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows of the upper and the lower lid at `columns`: cubics through their four points, level beyond them."""
    outer, inner = lids[0, 0], max(lids[3, 0], lids[0, 0] + 1)
    t = np.clip((columns - outer) / (inner - outer), 0, 1)
    chord = lids[0, 1] + t * (lids[3, 1] - lids[0, 1])
    rows = []
    for pair in (lids[[1, 2]], lids[[5, 4]]):
        at = np.clip((pair[:, 0] - outer) / (inner - outer), [0.15, 0.55], [0.45, 0.85])
        bulge = (pair[:, 1] - lids[0, 1] - at * (lids[3, 1] - lids[0, 1])) / (at * (1 - at))
        rows.append(chord + t * (1 - t) * (bulge[0] + (t - at[0]) / (at[1] - at[0]) * (bulge[1] - bulge[0])))
    return rows[0], np.maximum(*rows)
