"""More validation photos from few: mirror images, and closer frames around their faces."""

from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np

from jaxface.data.records import LabelledPhoto

_SIDE, _MOST_ENLARGED, _SMALLEST_FACE = 380, 2.5, 20

Framed = tuple[LabelledPhoto, np.ndarray]


def reframed(rng: np.random.Generator, photo: LabelledPhoto, image: np.ndarray, frames: int) -> Iterator[Framed]:
    """The photo, its mirror image and `frames` crops, half of them mirrored. Only the boxes follow the pixels."""
    yield photo, image
    yield _mirrored(photo, image)
    for index in range(frames if len(photo.boxes) else 0):
        closer = _closer(rng, photo, image)
        yield _mirrored(*closer) if index % 2 else closer


def _closer(rng: np.random.Generator, photo: LabelledPhoto, image: np.ndarray) -> Framed:
    """Faces that end up tiny or mostly outside become doubtful."""
    box, size = photo.boxes[rng.integers(len(photo.boxes))], np.array(image.shape[1::-1])
    side = min(size.max(), np.sqrt(np.prod(box[2:] - box[:2])) * rng.uniform(3.5, 10))
    corner = (box[:2] + box[2:]) / 2 + side * (rng.uniform(-0.3, 0.3, 2) - 0.5)
    x, y = np.clip(corner, 0, np.maximum(size - side, 0)).astype(int)
    scale = min(_SIDE / side, _MOST_ENLARGED)
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    crop = cv2.resize(image[y : y + int(side), x : x + int(side)], None, fx=scale, fy=scale, interpolation=method)
    boxes, doubtful = ((part - [x, y, x, y]) * scale for part in (photo.boxes, photo.doubtful))
    centres, sizes = (boxes[:, :2] + boxes[:, 2:]) / 2, np.sqrt(np.prod(boxes[:, 2:] - boxes[:, :2], axis=1))
    sure = ((centres > 0) & (centres < crop.shape[1::-1])).all(axis=1) & (sizes >= _SMALLEST_FACE)
    return replace(photo, boxes=boxes[sure], doubtful=np.concatenate([doubtful, boxes[~sure]])), crop


def _mirrored(photo: LabelledPhoto, image: np.ndarray) -> Framed:
    width = image.shape[1]
    boxes, doubtful = (
        b[:, [2, 1, 0, 3]] * [-1, 1, -1, 1] + [width, 0, width, 0] for b in (photo.boxes, photo.doubtful)
    )
    return replace(photo, boxes=boxes, doubtful=doubtful), image[:, ::-1].copy()
