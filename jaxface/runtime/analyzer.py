"""The host's schedule for a `Model`: each photo may have its own size and number of faces, and no slot is empty."""

import functools
import hashlib
import math
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate, pairwise
from typing import Any, cast

import jax
import numpy as np

from jaxface import ops
from jaxface.io.columns import Column
from jaxface.runtime.batching import stack, unstack
from jaxface.runtime.cutting import cut_patch, cut_tiles
from jaxface.runtime.hardware import current_hardware
from jaxface.runtime.programs import Program
from jaxface.stages import pipeline, presets, steps
from jaxface.stages.canvas import levels
from jaxface.stages.faces import Faces, assemble, columns_of
from jaxface.stages.fingerprint import fingerprint, is_own
from jaxface.stages.model import Model
from jaxface.stages.steps import Candidates, Measurement

_PIXELS_PER_SLOT = 128
"""Less than the smallest face covers, so no crowd fills the slots."""


class Analyzer:
    """Runs a model on uint8 RGB photos. It may be called from several threads, and the model must not change.

    `version` is the model's `fingerprint`. One that came `from_files` has its compiled code kept between runs.
    It stays on the hardware that was current when it was made.
    """

    def __init__(self, model: Model, version: str = "", *, from_files: bool = False) -> None:
        self.model, self._version, self._from_files = model, version, from_files
        self.hardware, self._programs = current_hardware(), dict[tuple, Program]()
        self.outdated = False
        self.neutral_from_tracks = False
        """Whether video is to measure each track's blendshapes from its own resting face."""

    def __call__(self, photos: Sequence[np.ndarray], boxes: Sequence[np.ndarray] | None = None) -> list[Faces]:
        """The faces in each photo, best first; or one for each of its `boxes`."""
        run = _Batch(self, photos)
        found = (
            pipeline.find_faces(self.model, run)
            if boxes is None
            else pipeline.measure(self.model, run, self.locate(photos, boxes))
        )
        return self.faces([unstack(each) if each else () for each in found], [photo.shape for photo in photos])

    def running(self, model: Model) -> "Analyzer":
        """An analyzer for a model that differs from this one's only in shipped stages, weights and settings."""
        version = self._version and (fingerprint(model) or "")  # it may have lost heads of a user's
        return Analyzer(model, version, from_files=self._from_files)

    @functools.cached_property
    def digest(self) -> str:
        """Tells this model's stages and weights from another's. Only for a model of shipped stages."""
        digest = hashlib.sha256(_identity(self.model).encode())
        for leaf in jax.tree.leaves(self.model):
            digest.update(np.asarray(leaf).tobytes())
        return digest.hexdigest()

    def detect(self, photos: Sequence[np.ndarray]) -> list[Candidates]:
        """The candidates in each photo that are worth measuring."""
        return pipeline.detect(self.model, _Batch(self, photos))

    def locate(self, photos: Sequence[np.ndarray], boxes: Sequence[np.ndarray]) -> list[Candidates]:
        """A candidate for each of each photo's boxes."""
        loose = [
            pipeline.candidates_in(self.model, own, photo.shape, np) for own, photo in zip(boxes, photos, strict=True)
        ]
        located = pipeline.locate(self.model, _Batch(self, photos), loose)
        return [new or old for new, old in zip(located, loose, strict=True)]

    def measure(self, faces: Sequence[tuple[np.ndarray, ops.View, float]]) -> list[Measurement]:
        """A measurement for each photo, view in which a face is expected, and detector's score.

        It lacks the heads that read only the landmarks: `faces` runs those, once the points are final.
        """
        examples = ((*cut_patch(photo, view), np.float32(score)) for photo, view, score in faces)
        return unstack(self.on_faces(steps.measure, self.model.face_stages, examples)) if faces else []

    def rescored(self, face: Measurement, detector_score: float) -> Measurement:
        """A face as if the detector had given it this score."""
        score = self.model.calibration.score(detector_score, face.face_logit, np)
        return face._replace(detector_score=np.float32(detector_score), score=np.float32(score))

    def rank(self, boxes: Any, scores: Any, min_score: float) -> np.ndarray:
        """`steps.rank`: the indices of the faces that are kept, best first."""
        if len(scores) < 2:
            return np.flatnonzero(np.asarray(scores) > np.float32(min_score))
        room = 4
        while room < len(scores):  # so that few sizes compile
            room *= 8
        padded = np.zeros((room, 4), np.float32), np.full(room, -1, np.float32)
        padded[0][: len(boxes)], padded[1][: len(scores)] = boxes, scores
        order, kept = self.program(steps.rank, None)([(*padded, np.float32(min_score))], 2)
        return order[kept > 0]

    def faces(self, found: Sequence[Sequence[Measurement]], sizes: Sequence[tuple[int, ...]]) -> list[Faces]:
        """The result for each image, given its measurements and its size (rows, columns)."""
        every = [face for own in found for face in own]
        whole = self._described(every) if every else self._blank
        columns, ends = self.columns, accumulate(map(len, found), initial=0)
        return [
            assemble(_rows(whole, slice(*span)), columns, size, np)
            for span, size in zip(pairwise(ends), sizes, strict=True)
        ]

    def _described(self, faces: Sequence[Measurement]) -> Measurement:
        """The faces stacked, with all heads. Every weight costs time in a call, so only those in use are passed."""
        heads = {name: None if name in faces[0].outputs else head for name, head in self.model.heads.items()}
        stages = steps.FaceStages({}, cast(Any, heads), self.model.calibration)
        examples = ((face.landmarks, face.landmark_confidence, face.extras, face.outputs) for face in faces)
        # The shipped heads cost less than a call does, so their batches are larger, and filled up.
        run = self.program(steps.describe, stages)
        landmarks, box, added = run(examples, 2 * self.hardware.faces, pad=not self._version)
        whole = stack(faces)
        outputs = OrderedDict((name, (added if name in added else whole.outputs)[name]) for name in heads)
        return whole._replace(landmarks=landmarks, box=box, outputs=outputs, extras={})

    @functools.cached_property
    def _blank(self) -> Measurement:
        """A measurement of nothing, which shows what the heads give."""
        [view] = unstack(steps.views_of(np.zeros((1, 4), np.float32), xp=np))
        return self._described(self.measure([(np.zeros((1, 1, 3), np.uint8), view, 0)]))

    @functools.cached_property
    def columns(self) -> tuple[Column, ...]:
        return columns_of(self.model.heads, self._blank.outputs)

    def on_faces(self, step: Callable[..., Any], stage: Any, examples: Iterable[tuple[Any, ...]]) -> Any:
        """A step's stacked results for these faces; None without any."""
        settings = {"defer": True} if step is steps.measure else {}
        return self.program(step, stage, None, **settings)(examples, self.hardware.faces)

    def program(
        self, step: Callable[..., Any], stage: Any, canvas: tuple[int, int] | None = None, **settings: int
    ) -> Program:
        """A step always runs on the same part of the model."""
        if (key := (step, canvas)) not in self._programs:
            stored_as = _identity(stage) if self._from_files else None
            # A user's stage may have changed since this analyzer was made, and is traced as it is now.
            version = (
                fingerprint(self.model, [canvas] if canvas else ()) if not self._from_files and is_own(stage) else ""
            )
            self.outdated |= version not in ("", self._version)
            self._programs[key] = Program(
                step, stage, hardware=self.hardware, version=version, stored_as=stored_as, **settings
            )
        return self._programs[key]


class _Batch:
    """A `pipeline.Schedule` for several photos. Between steps pass lists, with stacked rows or None for each photo."""

    def __init__(self, analyzer: Analyzer, photos: Sequence[np.ndarray]) -> None:
        self._analyzer, self._photos = analyzer, photos

    def propose(self, detector: Any, min_face: float | None) -> list[Candidates]:
        buckets, parts = defaultdict(list), [[] for _ in self._photos]
        for photo, found in zip(self._photos, parts, strict=True):
            own = levels(photo.shape, min_face)
            for level, tiles in zip(own, cut_tiles(photo, own), strict=True):
                buckets[level.canvas].append((level, tiles, found))
        for canvas, jobs in buckets.items():
            pixels, start = math.prod(canvas), 0
            run = self._analyzer.program(steps.propose, detector, canvas, count=pixels // _PIXELS_PER_SLOT)
            results = run(
                ((tile,) for _, tiles, _ in jobs for tile in tiles),
                max(1, self._analyzer.hardware.canvas_pixels // pixels),
            )
            for level, _, found in jobs:
                slots = level.to_photo(_rows(results, slice(start, start := start + len(level.corners))), min_face, np)
                found.append(_rows(slots, np.flatnonzero(slots.scores > 0)))
        return [found[0] if len(found) == 1 else self._merged(found) for found in parts]

    def _merged(self, parts: Sequence[Candidates]) -> Candidates:
        found = jax.tree.map(lambda *rows: np.concatenate(rows), *parts)
        return _rows(found, self._analyzer.rank(found.boxes, found.scores, 0))

    def on_patches(self, step: Callable[..., Any], stage: Any, candidates: Sequence[Any], size: int) -> list[Any]:
        examples = (
            (*cut_patch(photo, ops.View(*view), size), score)
            for photo, found in zip(self._photos, candidates, strict=True)
            for *view, score in (zip(*found.views, found.scores, strict=True) if found else ())
        )
        results = self._analyzer.on_faces(step, stage, examples)
        ends = accumulate((len(found.scores) if found else 0 for found in candidates), initial=0)
        return [_rows(results, slice(start, end)) if end > start else None for start, end in pairwise(ends)]

    def shortlist(self, candidates: Sequence[Candidates], scores: Sequence[Any] | None) -> list[Candidates]:
        if scores is not None:
            candidates = [
                old if new is None else old._replace(scores=new) for old, new in zip(candidates, scores, strict=True)
            ]
        return [
            _rows(found, np.argsort(-found.scores, stable=True)[: np.sum(found.scores > 0)]) for found in candidates
        ]

    def select(self, measured: Sequence[Measurement | None], min_score: float) -> list[Measurement | None]:
        return [faces and _rows(faces, self._analyzer.rank(faces.box, faces.score, min_score)) for faces in measured]


def _rows(stacked: Any, index: Any) -> Any:
    return jax.tree.map(lambda part: part[index], stacked)


def _identity(stage: Any) -> str:
    """All that a stage from files holds, apart from the values of its weights."""
    networks, constants = {}, {}
    entry = presets.describe(vars(stage) if isinstance(stage, steps.FaceStages) else stage, "", networks, constants)
    return repr((entry, constants, [network.config for network in networks.values()]))
