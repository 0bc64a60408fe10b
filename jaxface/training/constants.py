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
from jaxface.runtime.batching import stack, unstack
from jaxface.runtime.cutting import cut_patch
from jaxface.runtime.loading import get_analyzer
from jaxface.runtime.photos import analyze_many
from jaxface.runtime.programs import Program
from jaxface.stages import steps
from jaxface.stages.calibration import LEAST_CONFIDENCE, NEAR, Calibration, doubt
from jaxface.stages.model import Model
from jaxface.stages.patch import Patch, Window
from jaxface.stages.shipped import Blended
from jaxface.training.tasks.detector.reframing import Framed

_FEWEST_POINTS = 50

Constants = dict[str, float]


def fit_score(fast: Model, photos: Sequence[Framed]) -> Constants:
    """A logistic regression of "this is a face" on `fast`'s evidence."""
    detector, refiners, doubted, offset = regress(*_judged(fast, photos))
    return {
        "score.detector_slope": detector,
        "score.logit_slope": refiners,
        "score.doubt_slope": -doubted / refiners,
        "score.offset": -offset,
    }


def fit_verifier(accurate: Model, photos: Sequence[Framed], score: Constants) -> Constants:
    """The weight at which it best ranks the detector's candidates, and the offset that keeps `score` calibrated."""
    evidence, hits = _judged(accurate, photos)
    own, refiners, doubted, logits = evidence.T
    of_own, of_logit, _ = regress(np.column_stack([own, logits]), hits)
    weight, slope = of_logit / of_own, score["score.detector_slope"]
    believed = score["score.logit_slope"] * (refiners - score["score.doubt_slope"] * doubted)
    [offset] = regress(evidence[:, :0], hits, slope * (own + weight * logits) + believed - score["score.offset"])
    return {"verifier.weight": weight, "verifier.even_logit": -offset / (slope * weight)}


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
    """For each distinct candidate: the detector's score, the refiners' logit and doubt, and any verifier's logit.

    And whether it hit.
    """
    verifier, evidence, hits = cast(Any, model.detector).verifier, [], []
    analyzer = get_analyzer(replace(model.only(), calibration=replace(model.calibration, doubt_slope=0.0)))
    plain = get_analyzer(model.with_detector(replace(cast(Any, model.detector), verifier=None)))
    for photo, image in photos:
        [found] = analyzer.detect([image])
        if not len(found.scores):
            continue
        proposed = plain.detect([image])[0] if verifier else found
        own = proposed.scores[
            np.abs(found.views.centre[:, None] - proposed.views.centre[None]).sum(axis=2).argmin(axis=1)
        ]
        faces = stack(
            analyzer.measure([(image, *each) for each in zip(unstack(found.views), found.scores, strict=True)])
        )
        confidence = faces.landmark_confidence.mean(axis=1)
        kept = analyzer.rank(faces.box, faces.score * (confidence >= LEAST_CONFIDENCE), 0)
        marks = mark_boxes(photo, faces.box[kept], faces.score[kept])
        terms = [own, faces.face_logit, doubt(confidence, np)]
        if verifier:
            terms.append((found.scores - own) / verifier.weight + verifier.even_logit)
        evidence += list(np.column_stack(terms)[kept[marks.counted]])
        hits += list(marks.hits)
    return np.array(evidence), np.array(hits)


def regress(features: np.ndarray, outcomes: np.ndarray, known: Any = 0.0) -> np.ndarray:
    """A logistic regression's slopes, then its offset. `known` is a part of each logit that is not fitted."""
    signs, terms = np.where(outcomes, -1, 1), np.column_stack([features, np.ones(len(features))])
    return minimize(lambda w: np.logaddexp(0, signs * (terms @ w + known)).mean(), np.zeros(terms.shape[1])).x
