"""The pure steps of the pipeline, each for one canvas or one face. `pipeline` gives their order."""

from collections import OrderedDict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import field, replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxface import ops
from jaxface.stages.calibration import Calibration
from jaxface.stages.patch import Patch, Window
from jaxface.stages.protocols import Detections, Detector, Face, Fit, Head, NoPixelsError, Outputs, Refiner
from jaxface.stages.pytrees import STATIC, pytree, unpacked

SAME_FACE_IOU = 0.45
"""Two candidates whose final boxes overlap by more than this have settled on one face."""
FROM_LANDMARKS = "landmarks"
"""The `smoothing` of a head that video runs on the smoothed points."""

_UNJUDGED_LOGIT = 5.0
"""Stands for the refiners' belief in a face if none of them states one: the detector then decides."""


class Candidates(NamedTuple):
    views: ops.View
    scores: jax.Array
    """0 in an empty slot."""
    boxes: jax.Array | None = None


class Measurement(NamedTuple):
    """All that is known of one face, in the photo's pixels."""

    landmarks: jax.Array
    box: jax.Array
    view: ops.View
    landmark_confidence: jax.Array
    extras: Outputs
    outputs: Mapping[str, Outputs]
    """Those of each head that has run."""
    face_logit: jax.Array
    detector_score: jax.Array
    score: jax.Array


@pytree
class FaceStages:
    """The part of a model that runs once for each face."""

    refiners: Mapping[str, Refiner]
    heads: Mapping[str, Head]
    calibration: Calibration = field(metadata=STATIC)


def propose(detector: Detector, canvas: jax.Array, *, count: int) -> Candidates:
    """Up to `count` slots of candidates on a canvas."""
    boxes, scores, down, _ = Detections(*unpacked(detector)(canvas, count=count))
    if jnp.shape(boxes) != (len(scores), 4):
        raise ValueError(
            f"a detector gives boxes (N, 4) and scores (N,), got {jnp.shape(boxes)} and {jnp.shape(scores)}"
        )
    boxes, scores = jnp.asarray(boxes, jnp.float32), jnp.asarray(scores, jnp.float32)
    found = Candidates(views_of(boxes, None if down is None else jnp.asarray(down, jnp.float32)), scores, boxes)
    return found if len(scores) <= count else jax.tree.map(lambda part: part[jnp.argsort(-scores)[:count]], found)


def views_of(boxes: Any, down: Any = None, xp: Any = jnp) -> ops.View:
    """A box (N, 4) holds the forehead; a view holds the landmarks only."""
    down = xp.tile(xp.array([[0, 1]], xp.float32), (len(boxes), 1)) if down is None else down
    height = xp.maximum(boxes[:, 3] - boxes[:, 1], 1)
    return ops.View((boxes[:, :2] + boxes[:, 2:]) / 2 + 0.08 * height[:, None] * down, 0.85 * height, down)


def verify(verifier: Any, pixels: jax.Array, window: Window, view: ops.View, score: jax.Array) -> jax.Array:
    """A candidate's new score, from its patch turned by the quarters that bring it nearest to upright."""
    pixels = jnp.stack([jnp.rot90(pixels, turns) for turns in range(4)])[quarter_turns(view.down)]
    return jnp.where(score > 0, unpacked(verifier)(pixels, score), 0)


def quarter_turns(down: Any) -> Any:
    """How often `rot90` must turn a face, from 0 to 3."""
    return (np.array([[0, 1], [-1, 0], [0, -1], [1, 0]], np.float32) @ down).argmax()


def locate(stages: FaceStages, pixels: jax.Array, window: Window, view: ops.View, score: jax.Array) -> Candidates:
    """A closer view of the face in a loose box, by the first refiner alone."""
    patch, first = Patch.of(pixels), list(stages.refiners.values())[:1]
    fit = refine(first * 2, patch, window.to_patch(view), stages.calibration.constraint)
    view = ops.face_view(window.to_photo(fit.landmarks))
    return Candidates(view._replace(side=jnp.maximum(view.side, 1)), score)


def refine(
    refiners: Iterable[Refiner],
    patch: Patch,
    view: ops.View,
    constraint: ops.MouthConstraint,
    mouth_probs: jax.Array | None = None,
) -> Fit:
    """Each refiner in turn, under the mouth-state constraint (Shi et al.).

    After one that classifies the mouth, the lips are bound to that state, or to the one in `mouth_probs`.
    """
    fit = Fit.at(view)
    for refiner in refiners:
        fit = refiner(patch, fit)
        if not isinstance(fit, Fit) or jnp.shape(fit.landmarks) != (68, 2):
            raise ValueError(f"a refiner gives a Fit with landmarks (68, 2), got {jax.tree.map(jnp.shape, fit)}")
        landmarks = fit.landmarks
        if fit.mouth_logits is not None:
            probs = jax.nn.softmax(fit.mouth_logits) if mouth_probs is None else mouth_probs
            landmarks = constraint.apply(landmarks, probs)
        fit = fit._replace(view=ops.face_view(landmarks), landmarks=landmarks, mouth_logits=None)
    return fit


def measure(
    stages: FaceStages, pixels: jax.Array, window: Window, view: ops.View, score: jax.Array, *, defer: bool = False
) -> Measurement:
    """Measure the face expected at `view` of a photo, given that photo's `window` as a patch of floats.

    With `defer`, the heads that follow the landmarks and cut no crop are left to `describe`.
    """
    patch, calibration = Patch.of(pixels), stages.calibration
    fit = refine(stages.refiners.values(), patch, window.to_patch(view), calibration.constraint)
    face = _face(window.to_photo(fit.landmarks), calibration.confidence(fit.variance), fit.extras, (patch, window))
    earlier, outputs = {}, OrderedDict()
    for name, head in stages.heads.items():
        if defer and getattr(head, "smoothing", FROM_LANDMARKS) == FROM_LANDMARKS:
            with suppress(NoPixelsError):  # XLA drops this work, unless a later head reads it
                earlier[name] = _run_head(name, head, replace(face, _pixels=None), earlier)
        if name not in earlier:
            earlier[name] = outputs[name] = _run_head(name, head, face, earlier)
    logit = jnp.stack(fit.face_logits or [jnp.float32(_UNJUDGED_LOGIT)]).mean()
    if len(fit.face_logits) > 1:  # a first look is too coarse to tell; and a variance that no refiner gave is 1
        logit = jnp.where(fit.variance.min() < 1, calibration.belief(logit, face.landmark_confidence.mean()), logit)
    geometry = face.landmarks, ops.face_box(face.landmarks), face.view, face.landmark_confidence
    joint = jnp.where(score > 0, calibration.score(score, logit), 0)
    return Measurement(*geometry, dict(fit.extras), outputs, logit, score, joint)


def describe(
    stages: FaceStages, landmarks: jax.Array, confidence: jax.Array, extras: Outputs, given: Mapping[str, Outputs]
) -> tuple[jax.Array, jax.Array, Mapping[str, Outputs]]:
    """A face's final landmarks, its box, and the outputs of the heads that are not `given`."""
    face, earlier, outputs = _face(landmarks, confidence, extras, None), {}, OrderedDict()
    for name, head in stages.heads.items():
        if name not in given:
            outputs[name] = _run_head(name, head, face, earlier)
        earlier[name] = outputs[name] if name in outputs else given[name]
    return face.landmarks, ops.face_box(face.landmarks), outputs


def rank(_: None, boxes: jax.Array, scores: jax.Array, min_score: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The order and scores of the faces above `min_score`, without those that are a better one over again."""
    return ops.suppress_boxes(boxes, scores, count=len(scores), max_iou=SAME_FACE_IOU, min_score=min_score)


def joined(outputs: Mapping[str, Outputs]) -> dict[str, Any]:
    """The outputs of all heads, by their own names."""
    return {name: array for arrays in outputs.values() for name, array in arrays.items()}


def _face(landmarks: jax.Array, confidence: jax.Array, extras: Outputs, pixels: tuple[Patch, Window] | None) -> Face:
    # A mouth ratio at the very edge of its state is moved clear of it, so that rounded points still agree with it.
    landmarks = ops.constrain_mouth(landmarks, ops.mouth_state(landmarks))
    return Face(landmarks, confidence, ops.face_view(landmarks), dict(extras), {}, pixels)


def _run_head(name: str, head: Head, face: Face, earlier: Mapping[str, Outputs]) -> Outputs:
    before = joined(earlier)
    arrays = head(replace(face, outputs=before))
    if not isinstance(arrays, Mapping) or not all(isinstance(key, str) for key in arrays):
        raise ValueError(f"the head {name!r} must give a dict of arrays by name, got {type(arrays).__name__}")
    if shared := before.keys() & arrays.keys():
        raise ValueError(f"the head {name!r} gives {min(shared)!r}, and so does a head before it")
    return OrderedDict((key, jnp.asarray(array)) for key, array in arrays.items())
