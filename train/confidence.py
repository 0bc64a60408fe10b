"""Fit the constants of `face_score` and `landmark_confidence` in `pipeline/face.py` on held-out training photos."""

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
from jaxface.training.matching import match_boxes, match_shape
from jaxface.training.run_folder import write_results
from jaxface.training.script import base_parser

FALSE_BOXES_A_PHOTO = 0.05
arguments = base_parser(__doc__).parse_args()
photos = split(read_wider(arguments.data / "wider_face"))[1]
faces = split(read_300w(arguments.data / "300w", "train") + read_wflw68(arguments.data / "wflw68"))[1]


def regress(features: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
    """A logistic regression's slopes, then its offset."""
    signed = np.column_stack([features, np.ones(len(features))]) * np.where(outcomes, -1, 1)[:, None]
    return minimize(lambda w: np.logaddexp(0, signed @ w).mean(), np.zeros(signed.shape[1])).x


def boxes(found: list[Found]) -> np.ndarray:
    return np.reshape([face.measurement.geometry.box for face in found], (-1, 4))


def score_constants(analyzer: Any) -> dict[str, Any]:
    evidence, hits = [], []
    for photo in photos:
        [(views, scores)] = analyzer.detect([image := read_photo(photo.path)])
        found = distinct(list(map(Found, analyzer.measure([(image, view) for view in map(ops.View, *views)]), scores)))
        hit, doubtful = (match_boxes(boxes(found), true)[0] for true in (photo.boxes, photo.doubtful))
        evidence += [
            (f.detector_score, f.measurement.face_logit) for f, ok in zip(found, hit | ~doubtful, strict=True) if ok
        ]
        hits += list(hit[hit | ~doubtful])
    slopes, hits = regress(np.array(evidence), np.array(hits))[:2], np.array(hits)
    sums = np.array(evidence) @ slopes
    offset = np.quantile(sums[~hits], 1 - FALSE_BOXES_A_PHOTO * len(photos) / np.sum(~hits))
    return {
        "slopes": slopes,
        "offset": offset,
        "recall": np.sum(sums[hits] > offset) / sum(len(p.boxes) for p in photos),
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


results = {}
for name in ("fast", "accurate"):
    analyzer = get_analyzer(model=name)
    results[name] = {"score": score_constants(analyzer), "confidence": confidence_constants(analyzer)}
write_results(arguments.out, results)
print(results)
