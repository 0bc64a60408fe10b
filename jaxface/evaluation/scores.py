"""The standard measures of detection, landmarks and pose. `results` are any tool's faces for each labelled photo."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from scipy.stats import spearmanr

from jaxface import ops
from jaxface.data.records import LabelledFace, LabelledPhoto
from jaxface.evaluation.classes import calibration_error
from jaxface.evaluation.matching import match_boxes, match_shape
from jaxface.runtime.batching import predict
from jaxface.stages.calibration import NEAR
from jaxface.stages.faces import Faces

Figures = dict[str, Any]
Pairs = Sequence[tuple[LabelledFace, Faces]]
"""Labelled faces that were found, each with its one result."""

FAILURE_NME = 10


def found_faces(labelled: Sequence[LabelledFace], results: Iterable[Faces]) -> Pairs:
    matches = (
        (face, faces, match_shape(faces.boxes, face.points)) for face, faces in zip(labelled, results, strict=True)
    )
    return [(face, faces[index]) for face, faces, index in matches if index is not None]


def shape_errors(shapes: np.ndarray, true: np.ndarray) -> np.ndarray:
    """The NME of each shape (N, 68, 2): its mean point error in percent of the outer eye corners' distance."""
    return _each(ops.nme_outer_eyes, shapes, true)


def mouth_states(shapes: np.ndarray) -> np.ndarray:
    return _each(ops.mouth_state, shapes)


def pose_errors(poses: np.ndarray, true: np.ndarray) -> np.ndarray:
    """The absolute errors (N, 3) of yaw, pitch and roll (N, 3)."""
    return _each(ops.pose_error_deg, *([ops.Pose(*row) for row in rows] for rows in (poses, true)))


def landmark_figures(pairs: Pairs, faces: int) -> tuple[Figures, np.ndarray]:
    """Over the `pairs` found of so many `faces`; and the NME of each. A missed face is a failure.

    A face's `unreliable` points have no part in its NME.
    """
    shapes, true = np.array([found.landmarks for _, found in pairs]), np.array([face.points for face, _ in pairs])
    counted = np.array([~np.isin(np.arange(68), face.unreliable) for face, _ in pairs])
    errors = shape_errors(np.where(counted[..., None], shapes, true), true) / counted.mean(axis=1)
    figures = {
        "faces": faces,
        "found_percent": 100 * len(pairs) / faces,
        "nme": float(errors.mean()),
        "failures_percent": float(100 * (1 - np.sum(errors <= FAILURE_NME) / faces)),
        "auc": float(np.sum(np.maximum(1 - errors / FAILURE_NME, 0)) / faces),
        "mouth_state_percent": float(100 * np.mean(mouth_states(shapes) == mouth_states(true))),
    }
    return figures, errors


def confidence_figures(pairs: Pairs) -> Figures:
    """How well `landmark_confidence` ranks the errors, which are in percent of the face's side."""
    true, sure = (
        np.array([face.points for face, _ in pairs]),
        np.array([found.landmark_confidence for _, found in pairs]),
    )
    errors = (
        np.linalg.norm([found.landmarks for _, found in pairs] - true, axis=-1)
        / _each(ops.face_view, true).side[:, None]
    )
    fifths = np.array_split(errors.ravel()[np.argsort(-sure.ravel())], 5)
    return {
        "confidence_rank_correlation": _rank_correlation(-sure.ravel(), errors.ravel()),
        "the_same_within_each_point": np.mean(list(map(_rank_correlation, -sure.T, errors.T))),
        "confidence_calibration_error_percent": 100 * calibration_error(sure, errors < NEAR),
        **{f"error_in_surest_fifth_{rank}": 100 * fifth.mean() for rank, fifth in enumerate(fifths, 1)},
    }


def pose_figures(pairs: Pairs, faces: int) -> Figures:
    true = np.array([face.pose_deg for face, _ in pairs])
    errors = pose_errors(np.array([found.pose for _, found in pairs]), true)
    return {
        "faces": faces,
        "found_percent": 100 * len(pairs) / faces,
        "error_deg": errors.mean(),
        **dict(zip(ops.Pose._fields, errors.mean(axis=0), strict=True)),
        **by_yaw("error_deg", errors, true[:, 0], (30, 60)),
    }


def by_yaw(name: str, errors: np.ndarray, yaws: Any, edges: tuple[int, int]) -> Figures:
    bands, names = np.digitize(np.abs(yaws), edges), (f"to_{edges[0]}", f"to_{edges[1]}", "beyond")
    return {f"{name}_at_yaw_{names[band]}": errors[bands == band].mean() for band in np.unique(bands)}


class Marks(NamedTuple):
    """How the boxes found in one photo fared. One on a doubtful label counts neither way."""

    counted: np.ndarray
    """Which of the boxes count."""
    scores: np.ndarray
    hits: np.ndarray
    """Both for those that count."""
    missed: int


def mark_boxes(photo: LabelledPhoto, boxes: Any, scores: Any) -> Marks:
    hits, taken = match_boxes(boxes, photo.boxes)
    counted = hits | ~match_boxes(boxes * ~hits[:, None], photo.doubtful)[0]
    return Marks(counted, scores[counted], hits[counted], int(np.sum(~taken)))


def detection_figures(marks: Sequence[Marks]) -> tuple[Figures, np.ndarray]:
    """Over all photos; and whether each box hit, from the best score down."""
    scores, hits = np.concatenate([m.scores for m in marks]), np.concatenate([m.hits for m in marks])
    faces = int(hits.sum()) + sum(m.missed for m in marks)
    figures = {
        "photos": len(marks),
        "faces": faces,
        "recall_percent": float(100 * hits.sum() / max(faces, 1)),
        "precision_percent": float(100 * hits.sum() / max(len(hits), 1)),
        "false_boxes": int(np.sum(~hits)),
    }
    return figures, hits[np.argsort(-scores, stable=True)]


def _rank_correlation(a: np.ndarray, b: np.ndarray) -> float:
    return float(np.asarray(spearmanr(a, b))[0])


def _each(function: Any, *arrays: Any) -> Any:
    return predict(jax.tree_util.Partial(function), list(zip(*arrays, strict=True)), _mapped)


_mapped = jax.jit(lambda function, batch: jax.vmap(function)(*batch))
