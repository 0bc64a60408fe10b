"""Following faces from one frame to the next."""

import math
from collections.abc import Sequence

import numpy as np

from jaxface import ops
from jaxface.pipeline.analyzer import Analyzer, Found, distinct
from jaxface.pipeline.appearance import signature
from jaxface.pipeline.face import MIN_SCORE
from jaxface.pipeline.identities import Identities, Sighting
from jaxface.pipeline.smoothing import FaceFilter

_DETECT_EVERY_S = 0.13
_KEEP_SCORE = 0.25
"""A face needs MIN_SCORE to be taken up and only this to be kept, so a doubtful one does not flicker."""
_JUMP = 0.12
"""A face that moved further than this, in its own sides, was seen off centre and is measured again."""
_SAME_PLACE = 0.35
_UNDETECTED_SCORE = 0.2
"""Stands for the detector's score of a followed face that it did not mark."""


class Tracker:
    """Give it each frame of one video, in order."""

    def __init__(self, analyzer: Analyzer, *, smooth: bool) -> None:
        self._analyzer, self._smooth, self._identities = analyzer, smooth, Identities()
        self._faces: list[Found] = []
        self._filters: dict[int, FaceFilter] = {}
        self._time_s = self._detected_s = -math.inf

    def step(self, image: np.ndarray, time_s: float) -> dict[int, Found]:
        """The faces in this frame by id, the lowest first."""
        followed = self._measure(image, [(_view(face), face.detector_score) for face in self._faces])
        steady = [
            new
            for old, new in zip(self._faces, followed, strict=True)
            if _holds(new) and _offset(_view(old), _view(new)) < _JUMP
        ]
        if len(distinct(steady)) < len(followed) or not 0 <= time_s - self._detected_s < _DETECT_EVERY_S:
            followed, self._detected_s = self._with_detections(image, followed), time_s
        found = distinct(followed)

        sightings = [
            Sighting(_view(face), signature(image, _view(face)), float(face.measurement.face_logit), time_s)
            for face in found
        ]
        faces = {number: found[index] for number, index in sorted(self._identities.assign(sightings, time_s).items())}
        self._faces = list(faces.values())
        if self._smooth:
            faces = self._smoothed(faces, time_s - self._time_s)
        self._time_s = time_s
        return faces

    def _with_detections(self, image: np.ndarray, followed: Sequence[Found]) -> list[Found]:
        """The followed faces that hold up, and the faces that only the detector has."""
        views, scores = self._analyzer.detect([image])[0]
        candidates = list(zip(map(ops.View, *views), scores, strict=True))
        kept, again, explained = [], [], set()
        for old, new in zip(self._faces, followed, strict=True):
            near = [i for i, (view, _) in enumerate(candidates) if _offset(_view(new), view) < _SAME_PLACE]
            new = new._replace(detector_score=scores[near[0]] if near else _UNDETECTED_SCORE)
            if not _holds(new):
                continue
            explained.update(near)
            if _offset(_view(old), _view(new)) < _JUMP:
                kept.append(new)
            else:
                again.append((_view(new), new.detector_score))
        kept += [face for face in self._measure(image, again) if _holds(face)]
        fresh = self._measure(image, [candidate for i, candidate in enumerate(candidates) if i not in explained])
        return kept + [face for face in fresh if face.score > MIN_SCORE]

    def _measure(self, image: np.ndarray, candidates: Sequence[tuple[ops.View, float]]) -> list[Found]:
        measured = self._analyzer.measure([(image, view) for view, _ in candidates])
        return [Found(measurement, score) for measurement, (_, score) in zip(measured, candidates, strict=True)]

    def _smoothed(self, faces: dict[int, Found], elapsed_s: float) -> dict[int, Found]:
        """Box, pose and mouth are derived again from the smoothed points, so that they all agree."""
        earlier, self._filters = self._filters, {}
        for number, face in faces.items():
            shape, probs = (
                np.asarray(face.measurement.geometry.landmarks),
                np.asarray(face.measurement.expression_probs),
            )
            if number in earlier and elapsed_s > 0:
                self._filters[number] = earlier[number]
                earlier[number].update(shape, probs, float(_view(face).side), elapsed_s)
            else:
                self._filters[number] = FaceFilter(shape, probs)
        filters = self._filters.values()
        geometries = self._analyzer.describe([smoothed.shape for smoothed in filters])
        return {
            number: face._replace(
                measurement=face.measurement._replace(geometry=geometry, expression_probs=smoothed.probs)
            )
            for (number, face), smoothed, geometry in zip(faces.items(), filters, geometries, strict=True)
        }


def _holds(followed: Found) -> bool:
    """Points that the cascade itself disbelieves would drift, however sure the detector is."""
    return followed.score > _KEEP_SCORE and bool(followed.measurement.face_logit > 0)


def _view(face: Found) -> ops.View:
    return face.measurement.geometry.view


def _offset(a: ops.View, b: ops.View) -> float:
    """How far apart two views are: the shift in sides, or half the log of the ratio of sides."""
    side, other = max(float(a.side), 1.0), max(float(b.side), 1.0)
    return max(float(np.linalg.norm(a.centre - b.centre)) / side, abs(math.log(other / side)) / 2)
