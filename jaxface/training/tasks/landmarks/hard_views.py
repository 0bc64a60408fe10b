"""Views with and without a face, from which the cascade and the verifier learn their confidence."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from jaxface import ops
from jaxface.data.records import LabelledFace, LabelledPhoto
from jaxface.models.detector import DetectorNet
from jaxface.runtime.analyzer import Analyzer
from jaxface.runtime.loading import get_analyzer
from jaxface.stages.shipped import NetworkDetector
from jaxface.training.tasks.landmarks.samples import Example, close_up

_MISTAKES_PER_PHOTO, _RANDOM_PER_PHOTO, _CANDIDATES_PER_PHOTO = 6, 2, 16


def hard_views(
    detector: DetectorNet, photos: Sequence[LabelledPhoto], images: Iterable[np.ndarray], *, near_misses: bool = False
) -> tuple[list[Example], list[Example]]:
    """Views without a face: the detector's most confident mistakes, and a few large ones at random.

    And views with one: the faces that it marks with doubt. Most are too blurred or covered to have points.
    With `near_misses`, which needs exact boxes like WIDER FACE's, a view on part of a face is a mistake too.
    """
    stage, rng, empty, doubted = _proposing(detector, 0.15), np.random.default_rng(0), [], []
    is_mistake = _misses_every_face if near_misses else _is_clear
    for photo, image in zip(photos, images, strict=True):
        size, (found, scores, _) = np.array(image.shape[1::-1]), stage.detect([image])[0]
        mistakes = [view for view in map(ops.View, *found) if is_mistake(view, photo)]
        centres, sides = rng.uniform(0.1, 0.9, (_RANDOM_PER_PHOTO, 2)), rng.uniform(0.1, 0.6, _RANDOM_PER_PHOTO)
        views = map(ops.View, centres * size, sides * size.min(), np.tile([0.0, 1.0], (_RANDOM_PER_PHOTO, 1)))
        views = mistakes[:_MISTAKES_PER_PHOTO] + [view for view in views if _is_clear(view, photo)]
        empty += [close_up(Example(image, view, None)) for view in views]
        face = LabelledFace(photo.path, photo.group, np.empty((0, 2)))
        pairs = zip(map(ops.View, *found), scores, strict=True)
        views = [view for view, score in pairs if 0.25 < score < 0.6 and _is_on_a_face(view, photo)]
        doubted += [close_up(Example(image, view, face)) for view in views[:: 1 + len(views) // _MISTAKES_PER_PHOTO]]
    return empty, doubted


class Judged(NamedTuple):
    example: Example
    score: float
    clear: bool
    """Whether no face lies near it."""


def judged_candidates(
    detector: DetectorNet, photos: Sequence[LabelledPhoto], images: Iterable[np.ndarray], sides: Sequence[int]
) -> list[Judged]:
    """The candidates that clearly are faces or clearly are not, with their scores.

    Each photo is searched with its long side at each of `sides`, every second time mirrored.
    """
    stage, judged = _proposing(detector, 0.15), []
    for photo, image in zip(photos, images, strict=True):
        face = LabelledFace(photo.path, photo.group, np.empty((0, 2)))
        for index, side in enumerate(sides):
            scale, mirror = side / max(image.shape[:2]), np.array([(-1) ** index, 1])
            resized = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
            found, scores, _ = stage.detect([resized[:, :: mirror[0]]])[0]
            centres = ((found.centre + 0.5) * mirror + (mirror < 0) * resized.shape[1]) / scale - 0.5
            pairs = list(zip(map(ops.View, centres, found.side / scale, found.down * mirror), scores, strict=True))
            for view, score in pairs[:: 1 + len(pairs) // _CANDIDATES_PER_PHOTO]:
                if (on_a_face := _is_on_a_face(view, photo)) or _misses_every_face(view, photo):
                    example = close_up(Example(image, view, face if on_a_face else None), largest=48)
                    judged.append(Judged(example, float(score), _is_clear(view, photo)))
    return judged


def _proposing(detector: DetectorNet, min_score: float) -> Analyzer:
    return get_analyzer(get_analyzer().model.with_detector(NetworkDetector(detector, min_score)))


def _is_on_a_face(view: ops.View, photo: LabelledPhoto) -> bool:
    """A view that is far from upright has most likely mistaken the face's roll."""
    heights, side = photo.boxes[:, 3] - photo.boxes[:, 1], float(view.side)
    distances = np.linalg.norm((photo.boxes[:, :2] + photo.boxes[:, 2:]) / 2 - view.centre, axis=1)
    fits = (distances < 0.25 * heights) & (side > 0.6 * heights) & (side < 1.2 * heights)
    return bool(fits.any() and view.down[1] > 0.5)


def _misses_every_face(view: ops.View, photo: LabelledPhoto) -> bool:
    """Unlike a clear view, it may lie on an ear or a forehead, or between two faces."""
    boxes = np.concatenate([photo.boxes, photo.doubtful])
    heights, side = boxes[:, 3] - boxes[:, 1], float(view.side)
    distances = np.linalg.norm((boxes[:, :2] + boxes[:, 2:]) / 2 - (view.centre - 0.1 * side * view.down), axis=1)
    return not np.any((distances < 0.36 * heights) & (side > 0.45 * heights) & (side < 1.5 * heights))


def _is_clear(view: ops.View, photo: LabelledPhoto) -> bool:
    """Whether no face of about the view's size lies near it."""
    boxes = np.concatenate([photo.boxes, photo.doubtful])
    heights, side = boxes[:, 3] - boxes[:, 1], float(view.side)
    distances = np.linalg.norm((boxes[:, :2] + boxes[:, 2:]) / 2 - view.centre, axis=1)
    return not np.any((distances < 0.7 * np.maximum(heights, side)) & (heights > 0.4 * side) & (heights < 3 * side))
