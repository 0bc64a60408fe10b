"""Fitting the numbers in `constants.safetensors` on held-out faces, for the shipped networks."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

import jax
import numpy as np
from scipy.optimize import minimize
from scipy.special import logit

from jaxface import ops
from jaxface.data.records import LabelledFace
from jaxface.evaluation.scores import Pairs, found_faces, mark_boxes
from jaxface.io.photos import read_photo
from jaxface.runtime.cutting import cut_patch
from jaxface.runtime.loading import get_analyzer
from jaxface.runtime.photos import analyze_many
from jaxface.runtime.programs import Program
from jaxface.stages import steps
from jaxface.stages.calibration import NEAR, Calibration
from jaxface.stages.model import Model
from jaxface.stages.patch import Patch, Window
from jaxface.stages.shipped import Blended
from jaxface.training.tasks.detector.reframing import Framed

FALSE_BOXES_A_PHOTO = 0.05
_FEWEST_POINTS = 50

Constants = dict[str, float]


def fit_score(fast: Model, accurate: Model, photos: Sequence[Framed]) -> Constants:
    """The score is fitted for `fast`. Then the verifier is, so that the same score serves `accurate`."""
    evidence, hits = _judged(fast, photos)
    slopes = regress(evidence[:, :2], hits)[:2]
    offset = _threshold(evidence[:, :2] @ slopes, hits, len(photos))
    evidence, hits = _judged(accurate, photos)
    evidence = np.column_stack([evidence[:, :2] @ slopes, evidence[:, 2]])
    shared, own, _ = regress(evidence, hits)
    cut = _threshold(evidence @ [1, own / shared], hits, len(photos))
    return {
        "score.detector_slope": slopes[0],
        "score.logit_slope": slopes[1],
        "score.offset": offset,
        "verifier.weight": own / shared / slopes[0],
        "verifier.even_logit": (cut - offset) * shared / own,
    }


def fit_confidence(model: Model, faces: Sequence[LabelledFace]) -> Constants:
    """A logistic regression of "the point is `NEAR` its place" on the log of its spread."""
    results = analyze_many([face.path for face in faces], model=model.only())
    return refit_confidence(model.calibration, found_faces(faces, results))


def refit_confidence(old: Calibration, pairs: Pairs) -> Constants:
    """The same from results that were calibrated by `old`. Nothing where too few points are near, or too few far."""
    log_spreads, near = [], []
    for face, found in pairs:
        kept, errors = np.delete(np.arange(68), face.unreliable), np.linalg.norm(found.landmarks - face.points, axis=1)
        sure = np.clip(found.landmark_confidence[kept], 1e-30, 1 - 1e-6)
        log_spreads += list(np.log(old.even_spread) - logit(sure) / old.confidence_slope)
        near += list(errors[kept] < NEAR * float(_face_view(found.landmarks).side))
    if min(sum(near), len(near) - sum(near)) < _FEWEST_POINTS:
        return {}
    slope, offset = regress(np.array(log_spreads), np.array(near))
    return {"confidence.slope": -slope, "confidence.even_spread": np.exp(-offset / slope)}


def fit_expression_frame(model: Model, images: np.ndarray) -> Constants:
    """Where the frame of square training images lies on their faces, in the median."""
    shapes = np.stack([faces.landmarks[0] for faces in analyze_many(images, model=model.only()) if faces])
    centre, side, down = jax.device_get(jax.vmap(ops.face_view)(cast(Any, shapes)))
    rises = np.sum((centre - (len(images[0]) - 1) / 2) * down, axis=1) / side
    return {"expression.margin": float(np.median(len(images[0]) / side)), "expression.rise": float(np.median(rises))}


def fit_trusts(model: Model, faces: Sequence[LabelledFace], choices: Sequence[float]) -> Constants:
    """For each `Blended` refiner in turn, the one of `choices` that gives the least point error."""
    patches = [cut_patch(read_photo(face.path), jax.device_get(_face_view(face.points))) for face in faces]
    true, run = np.stack([face.points for face in faces]), Program(_blend, model.face_stages)
    weights = [
        ~np.isin(np.arange(68), face.unreliable) / np.linalg.norm(face.points[45] - face.points[36]) for face in faces
    ]

    def error(trusts: dict[str, Any]) -> float:
        shapes = run(((*patch, jax.tree.map(np.float32, trusts)) for patch in patches), 4, pad=True)
        return float(np.sum(weights * np.linalg.norm(shapes - true, axis=-1)))

    best = {name: refiner.trust for name, refiner in model.refiners.items() if isinstance(refiner, Blended)}
    for name in list(best):
        best = min(({**best, name: trust} for trust in choices), key=error)
    return {f"trust.{name}": trust for name, trust in best.items()}


_face_view = jax.jit(ops.face_view)


def _blend(stages: Any, pixels: jax.Array, window: Window, view: ops.View, trusts: dict[str, Any]) -> jax.Array:
    refiners = [
        replace(stage, trust=trusts[name]) if name in trusts else stage for name, stage in stages.refiners.items()
    ]
    fit = steps.refine(refiners, Patch.of(pixels), window.to_patch(view), stages.calibration.constraint)
    return window.to_photo(fit.landmarks)


def _judged(model: Model, photos: Sequence[Framed]) -> tuple[np.ndarray, np.ndarray]:
    """For each distinct candidate: the detector's own score, the refiners' logit and the verifier's; and if it hit."""
    verifier = cast(Any, model.detector).verifier
    analyzer, evidence, hits = get_analyzer(model.only()), [], []
    plain = get_analyzer(model.with_detector(replace(cast(Any, model.detector), verifier=None)))
    for photo, image in photos:
        [found], [proposed] = analyzer.detect([image]), plain.detect([image])
        if not len(found.scores):
            continue
        own = proposed.scores[
            np.abs(found.views.centre[:, None] - proposed.views.centre[None]).sum(axis=2).argmin(axis=1)
        ]
        logits = (found.scores - own) / verifier.weight + verifier.even_logit if verifier else 0 * own
        measured = analyzer.measure(
            [(image, ops.View(*view), s) for *view, s in zip(*found.views, found.scores, strict=True)]
        )
        boxes, scores = np.array([face.box for face in measured]), np.array([face.score for face in measured])
        kept = analyzer.rank(boxes, scores, 0)
        marks = mark_boxes(photo, boxes[kept], scores[kept])
        evidence += [(own[index], measured[index].face_logit, logits[index]) for index in kept[marks.counted]]
        hits += list(marks.hits)
    return np.array(evidence), np.array(hits)


def regress(features: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
    """A logistic regression's slopes, then its offset."""
    signed = np.column_stack([features, np.ones(len(features))]) * np.where(outcomes, -1, 1)[:, None]
    return minimize(lambda w: np.logaddexp(0, signed @ w).mean(), np.zeros(signed.shape[1])).x


def _threshold(sums: np.ndarray, hits: np.ndarray, photos: int) -> float:
    """Where to cut `sums` for `FALSE_BOXES_A_PHOTO`."""
    return float(np.quantile(sums[~hits], max(1 - FALSE_BOXES_A_PHOTO * photos / np.sum(~hits), 0)))
