"""Decoded photos with their faces, as the detector learns from them."""

from dataclasses import dataclass, replace

import jax
import numpy as np

from jaxface import ops
from jaxface.data.records import LabelledFace, LabelledPhoto
from jaxface.io.photos import read_photo

_PROBABLY_UPRIGHT = 0, 0.3
"""The roll of a face without points."""


@dataclass(frozen=True)
class Scene:
    """A decoded photo and its faces, each with a centre, an extent along its own axes and a roll."""

    image: np.ndarray
    centres: np.ndarray
    extents: np.ndarray
    downs: np.ndarray
    """Unit vectors, or shorter ones where the roll is a guess."""
    sure: np.ndarray
    complete: bool
    """Whether every face has a label, so that the rest is known to be background."""

    @property
    def sizes(self) -> np.ndarray:
        return np.sqrt(self.extents.prod(axis=1))

    def with_only(self, faces: np.ndarray) -> "Scene":
        return replace(self, **{name: getattr(self, name)[faces] for name in LABELS})


LABELS = "centres", "extents", "downs", "sure"


def photo_scene(photo: LabelledPhoto, image: np.ndarray) -> Scene:
    boxes = np.concatenate([photo.boxes, photo.doubtful])
    downs = np.full((len(boxes), 2), np.nan)
    downs[: len(photo.points)] = five_point_down(photo.points)
    downs = np.where(np.isnan(downs), _PROBABLY_UPRIGHT, downs)
    centres, extents = (boxes[:, :2] + boxes[:, 2:]) / 2, np.maximum(boxes[:, 2:] - boxes[:, :2], 1)
    return Scene(image, centres, extents, downs, np.arange(len(boxes)) < len(photo.boxes), True)


def face_scene(face: LabelledFace) -> Scene:
    """A scene from a face with 68 points."""
    centre, extent, down = (np.asarray(part)[None] for part in _turned_box(whole_shape(face)))
    return Scene(read_photo(face.path), centre, extent, down, np.ones(1, bool), False)


def whole_shape(face: LabelledFace) -> np.ndarray:
    """A point that the head hides is put where its counterpart is, which is near enough to frame a profile."""
    shape = np.where(np.isnan(face.points), face.points[ops.MIRROR], face.points)
    return np.where(np.isnan(shape), np.nanmean(shape, axis=0), shape).astype(np.float32)


def five_point_down(points: np.ndarray) -> np.ndarray:
    """`ops.face_down` as nearly as five points (..., 5, 2) give it."""
    eyes = points[..., 1, :] - points[..., 0, :]
    midline = points[..., 3:, :].mean(axis=-2) - points[..., :2, :].mean(axis=-2)
    down = midline + 0.8 * eyes[..., ::-1] * [-1, 1]
    return down / np.linalg.norm(down, axis=-1, keepdims=True)


@jax.jit
def _turned_box(shape: jax.Array) -> tuple[jax.Array, jax.Array, jax.Array]:
    view = ops.face_view(shape)
    from_level = ops.view_transform(view._replace(side=jax.numpy.ones(())), 1)
    corners = ops.face_box(ops.transform_points(ops.invert_transform(from_level), shape)).reshape(2, 2)
    return ops.transform_points(from_level, corners.mean(axis=0)), corners[1] - corners[0], view.down
