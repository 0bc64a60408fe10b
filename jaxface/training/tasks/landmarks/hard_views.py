"""Views with and without a face, from which the cascade and the verifier learn their confidence."""

from collections.abc import Sequence

import cv2
import numpy as np

from jaxface import ops
from jaxface.data.records import LabelledFace, LabelledPhoto
from jaxface.models.detector import DetectorNet
from jaxface.runtime.analyzer import Analyzer
from jaxface.runtime.loading import get_analyzer
from jaxface.stages.shipped import NetworkDetector
from jaxface.training.tasks.landmarks.samples import Example

_MISTAKES_PER_PHOTO, _RANDOM_PER_PHOTO = 8, 3


def hard_views(
    detector: DetectorNet, photos: Sequence[LabelledPhoto], images: Sequence[np.ndarray], *, near_misses: bool = False
) -> tuple[list[Example], list[Example]]:
    """Views without a face: the detector's most confident mistakes, and a few large ones at random.

    And views with one: the faces that it marks with doubt. Most are too blurred or covered to have points.
    With `near_misses`, which needs exact boxes like WIDER FACE's, a view on part of a face is a mistake too.
    """
    stage, rng, empty, doubted = _proposing(detector, 0.12), np.random.default_rng(0), [], []
    is_mistake = _misses_every_face if near_misses else is_clear
    for photo, image in zip(photos, images, strict=True):
        size, (found, scores, _) = np.array(image.shape[1::-1]), stage.detect([image])[0]
        mistakes = [view for view in map(ops.View, *found) if is_mistake(view, photo)]
        centres, sides = rng.uniform(0.1, 0.9, (_RANDOM_PER_PHOTO, 2)), rng.uniform(0.1, 0.6, _RANDOM_PER_PHOTO)
        views = map(ops.View, centres * size, sides * size.min(), np.tile([0.0, 1.0], (_RANDOM_PER_PHOTO, 1)))
        views = mistakes[:_MISTAKES_PER_PHOTO] + [view for view in views if is_clear(view, photo)]
        empty += [Example(image, view, None) for view in views]
        face = LabelledFace(photo.path, photo.group, np.empty((0, 2)))
        pairs = zip(map(ops.View, *found), scores, strict=True)
        doubted += [Example(image, v, face) for v, score in pairs if 0.3 < score < 0.7 and _is_on_a_face(v, photo)]
    return empty, doubted


def judged_candidates(
    detector: DetectorNet, photos: Sequence[LabelledPhoto], images: Sequence[np.ndarray], sides: Sequence[int]
) -> list[tuple[Example, float]]:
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
            views = map(ops.View, centres, found.side / scale, found.down * mirror)
            for view, score in zip(views, scores, strict=True):
                if (on_a_face := _is_on_a_face(view, photo)) or _misses_every_face(view, photo):
                    judged.append((Example(image, view, face if on_a_face else None), float(score)))
    return judged


def _proposing(detector: DetectorNet, min_score: float) -> Analyzer:
    return get_analyzer(get_analyzer().model.with_detector(NetworkDetector(detector, min_score)))


def _is_on_a_face(view: ops.View, photo: LabelledPhoto) -> bool:
    heights, side = photo.boxes[:, 3] - photo.boxes[:, 1], float(view.side)
    distances = np.linalg.norm((photo.boxes[:, :2] + photo.boxes[:, 2:]) / 2 - view.centre, axis=1)
    return bool(np.any((distances < 0.25 * heights) & (side > 0.6 * heights) & (side < 1.2 * heights)))


def _misses_every_face(view: ops.View, photo: LabelledPhoto) -> bool:
    """Unlike a clear view, it may lie on an ear or a forehead, or between two faces."""
    boxes = np.concatenate([photo.boxes, photo.doubtful])
    heights, side = boxes[:, 3] - boxes[:, 1], float(view.side)
    distances = np.linalg.norm((boxes[:, :2] + boxes[:, 2:]) / 2 - (view.centre - 0.1 * side * view.down), axis=1)
    return not np.any((distances < 0.36 * heights) & (side > 0.45 * heights) & (side < 1.5 * heights))


def is_clear(view: ops.View, photo: LabelledPhoto) -> bool:
    """Whether no face of about the view's size lies near it."""
    boxes = np.concatenate([photo.boxes, photo.doubtful])
    heights, side = boxes[:, 3] - boxes[:, 1], float(view.side)
    distances = np.linalg.norm((boxes[:, :2] + boxes[:, 2:]) / 2 - view.centre, axis=1)
    return not np.any((distances < 0.7 * np.maximum(heights, side)) & (heights > 0.4 * side) & (heights < 3 * side))
