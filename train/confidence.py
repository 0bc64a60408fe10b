"""Fit the constants of `face_score`, `landmark_confidence` and the verifier on held-out training photos."""

from itertools import compress
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import logit

from jaxface import ops
from jaxface.data.ibug import read_300w, read_wflw68
from jaxface.data.records import split
from jaxface.data.wider import read_wider
from jaxface.io.photos import read_photo
from jaxface.pipeline.analyzer import Found, distinct, get_analyzer
from jaxface.pipeline.face import CONFIDENCE_SLOPE, EVEN_SPREAD, NEAR
from jaxface.pipeline.verification import EVEN_LOGIT, MIN_VERIFIED_SCORE, VERIFIER_WEIGHT
from jaxface.training.matching import match_boxes, match_shape
from jaxface.training.reframing import reframed
from jaxface.training.run_folder import write_results
from jaxface.training.script import base_parser

FALSE_BOXES_A_PHOTO = 0.05
arguments = base_parser(__doc__).parse_args()
rng, held = np.random.default_rng(7), split(read_wider(arguments.data / "wider_face"))[1]
# The held-out photos alone would leave the threshold to nine false boxes.
photos = [framed for photo in held for framed in reframed(rng, photo, read_photo(photo.path), frames=8)]
faces = split(read_300w(arguments.data / "300w", "train") + read_wflw68(arguments.data / "wflw68"))[1]


def regress(features: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
    """A logistic regression's slopes, then its offset."""
    signed = np.column_stack([features, np.ones(len(features))]) * np.where(outcomes, -1, 1)[:, None]
    return minimize(lambda w: np.logaddexp(0, signed @ w).mean(), np.zeros(signed.shape[1])).x


def boxes(found: list[Found]) -> np.ndarray:
    return np.reshape([face.measurement.geometry.box for face in found], (-1, 4))


def judged(analyzer: Any) -> tuple[np.ndarray, np.ndarray]:
    """For each distinct candidate: the detector's score, the cascade's logit and the verifier's; and if it hit."""
    evidence, hits = [], []
    for photo, image in photos:
        [(views, scores)] = proposed = analyzer.propose([image])
        logits = analyzer.verify.logits([image], proposed)[0] if analyzer.verify else np.full(len(scores), EVEN_LOGIT)
        kept = (moved := scores + VERIFIER_WEIGHT * (logits - EVEN_LOGIT)) > MIN_VERIFIED_SCORE
        measured = analyzer.measure([(image, view) for view in compress(map(ops.View, *views), kept)])
        rows = {id(m): (s, m.face_logit, v) for m, s, v in zip(measured, scores[kept], logits[kept], strict=True)}
        found = distinct(list(map(Found, measured, moved[kept])))
        hit, doubtful = (match_boxes(boxes(found), true)[0] for true in (photo.boxes, photo.doubtful))
        evidence += [rows[id(face.measurement)] for face in compress(found, hit | ~doubtful)]
        hits += list(hit[hit | ~doubtful])
    return np.array(evidence), np.array(hits)


def threshold(sums: np.ndarray, hits: np.ndarray) -> tuple[float, float]:
    """Where to cut `sums` for `FALSE_BOXES_A_PHOTO`, and the recall there."""
    cut = np.quantile(sums[~hits], 1 - FALSE_BOXES_A_PHOTO * len(photos) / np.sum(~hits))
    return cut, np.sum(sums[hits] > cut) / sum(len(photo.boxes) for photo, _ in photos)


def score_constants(fast: Any, accurate: Any) -> dict[str, Any]:
    """Those of `face_score` are fitted for `fast`. Then the verifier's are, so that the same serve `accurate`."""
    evidence, hits = judged(fast)
    slopes = regress(evidence[:, :2], hits)[:2]
    offset, recall = threshold(evidence[:, :2] @ slopes, hits)
    evidence, hits = judged(accurate)
    evidence = np.column_stack([evidence[:, :2] @ slopes, evidence[:, 2]])
    shared, own, _ = regress(evidence, hits)
    cut, verified_recall = threshold(evidence @ [1, own / shared], hits)
    return {
        "slopes": slopes,
        "offset": offset,
        "verifier_weight": own / shared / slopes[0],
        "even_logit": (cut - offset) * shared / own,
        "recalls": [recall, verified_recall],
    }


def confidence_constants(analyzer: Any) -> dict[str, Any]:
    log_spreads, near = [], []
    for face in faces:
        [found] = analyzer([read_photo(face.path)])
        if (index := match_shape(boxes(found), face.points)) is not None:
            measured, kept = found[index].measurement, np.delete(np.arange(68), face.unreliable)
            errors = np.linalg.norm(measured.geometry.landmarks - face.points, axis=1)
            log_spreads += list(
                np.log(EVEN_SPREAD) - logit(measured.landmark_confidence[kept].clip(1e-6, 1 - 1e-6)) / CONFIDENCE_SLOPE
            )
            near += list(errors[kept] < NEAR * measured.geometry.view.side)
    slope, offset = regress(np.array(log_spreads), np.array(near))
    return {"slope": -slope, "even_spread": np.exp(-offset / slope)}


analyzers = {name: get_analyzer(model=name) for name in ("fast", "accurate")}
results = {name: confidence_constants(analyzer) for name, analyzer in analyzers.items()}
results["score"] = score_constants(**analyzers)
write_results(arguments.out, results)
print(results)
