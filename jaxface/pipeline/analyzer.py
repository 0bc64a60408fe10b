"""The stages joined on the host, where each photo may have its own size and number of faces."""

import copy
import functools
from collections.abc import Sequence
from itertools import islice
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxface import ops
from jaxface.models.pose import PoseModel
from jaxface.pipeline.batching import Batched
from jaxface.pipeline.detection import MIN_DETECTOR_SCORE, Candidates
from jaxface.pipeline.face import MIN_SCORE, SAME_FACE_IOU, Geometry, Measurement, describe, face_score
from jaxface.pipeline.faces import Faces, assemble
from jaxface.pipeline.networks import ModelName, Run, load_detector, load_face_networks, load_verifier, run_version
from jaxface.pipeline.stages import FACE_BATCH, DetectorStage, FaceStage
from jaxface.pipeline.verification import MIN_VERIFIED_SCORE, VerifierStage


class Found(NamedTuple):
    """One face on the host."""

    measurement: Measurement
    detector_score: float

    @property
    def score(self) -> float:
        return float(face_score(self.detector_score, self.measurement.face_logit, np))


class Analyzer:
    """Holds the compiled stages. It may be called from several threads."""

    def __init__(self, model: ModelName, detector: Run, landmarks: Run, expression: Run) -> None:
        self.networks = networks = load_face_networks(landmarks, expression, model)
        verifier = load_verifier(detector, model)
        min_score = MIN_DETECTOR_SCORE if verifier is None else MIN_VERIFIED_SCORE
        self.propose = DetectorStage(load_detector(detector), min_score=min_score)
        self.verify = None if verifier is None else VerifierStage(verifier)
        self.measure = FaceStage(networks)
        self.classes = networks.expression.config.classes
        self._describe = Batched(describe, networks.pose)
        one: Any = np.zeros(0, np.float32)
        two, pose = one.reshape(0, 2), ops.Pose(one, one, one)
        geometry = Geometry(
            one.reshape(0, 68, 2), one.reshape(0, 4), ops.View(two, one, two), pose, one, one.astype(np.int32)
        )
        self._nobody = Measurement(geometry, one.reshape(0, 68), one, one.reshape(0, len(self.classes)), one)

    def __call__(self, photos: Sequence[np.ndarray]) -> list[list[Found]]:
        """The faces in each uint8 RGB photo, best first."""
        candidates = self.detect(photos)
        pairs = zip(photos, candidates, strict=True)
        measured = iter(self.measure([(photo, view) for photo, c in pairs for view in map(ops.View, *c.views)]))
        results = []
        for _, scores in candidates:
            found = map(Found, islice(measured, len(scores)), scores)
            results.append(distinct([face for face in found if face.score > MIN_SCORE]))
        return results

    def detect(self, photos: Sequence[np.ndarray]) -> list[Candidates]:
        """The candidates in each photo that are worth measuring."""
        proposed = self.propose(photos)
        return proposed if self.verify is None else self.verify(photos, proposed)

    def with_pose(self, pose_model: PoseModel) -> "Analyzer":
        """The same stages, measuring the pose against another 3D shape."""
        other = copy.copy(self)
        other.networks = self.networks._replace(pose=pose_model)
        other.measure = self.measure.with_weights(other.networks)
        other._describe = self._describe.with_weights(pose_model)
        return other

    def describe(self, shapes: Sequence[np.ndarray]) -> list[Geometry]:
        return self._describe([(shape.astype(np.float32),) for shape in shapes], FACE_BATCH)

    def faces(self, found: Sequence[Found], size: tuple[int, ...]) -> Faces:
        """`found`, in its order, as the result for an image of `size` (rows, columns)."""
        measured = [face.measurement for face in found]
        stacked = jax.tree.map(lambda *parts: np.array(parts), *measured) if found else self._nobody
        return assemble(stacked, np.array([face.score for face in found], np.float32), self.classes, size, np)


def get_analyzer(
    *, model: ModelName = "fast", detector: Run = None, landmarks: Run = None, expression: Run = None
) -> Analyzer:
    """The analyzer for these runs, loaded and compiled once for as long as their weights stay the same."""
    runs = detector, landmarks, expression
    return _cached_analyzer(model, runs, tuple(map(run_version, runs)))


@functools.lru_cache(maxsize=4)
def _cached_analyzer(model: ModelName, runs: tuple[Run, Run, Run], versions: object) -> Analyzer:
    return Analyzer(model, *runs)


def distinct(found: Sequence[Found]) -> list[Found]:
    """Best first, without those that are a better one over again: `ops.suppress_boxes` for a list."""
    kept, boxes = [], np.empty((0, 4))
    for face in sorted(found, key=lambda face: -face.score):
        box = np.asarray(face.measurement.geometry.box)
        shared = np.maximum(np.minimum(box[2:], boxes[:, 2:]) - np.maximum(box[:2], boxes[:, :2]), 0).prod(axis=1)
        union = (box[2:] - box[:2]).prod() + (boxes[:, 2:] - boxes[:, :2]).prod(axis=1) - shared
        if not np.any(shared > SAME_FACE_IOU * union):
            kept.append(face)
            boxes = np.vstack([boxes, box])
    return kept
