"""The standard measures, for any tool that turns photos into faces."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from scipy.stats import spearmanr

from jaxface import Faces, ops
from jaxface.data.ferplus import CLASSES
from jaxface.data.records import ClassedPhoto, LabelledFace, LabelledPhoto
from jaxface.pipeline.face import NEAR
from jaxface.training.calibration import calibration_error
from jaxface.training.matching import match_boxes, match_shape

Tool = Callable[[Sequence[Path]], Iterable[Faces]]
Figures = dict[str, float]

_nme, _state, _pose_error, _view = map(
    jax.jit, (ops.nme_outer_eyes, ops.mouth_state, ops.pose_error_deg, ops.face_view)
)


def found_faces(tool: Tool, labelled: Sequence[LabelledFace]) -> Iterator[tuple[LabelledFace, Faces]]:
    """Each labelled face that was found, with its result."""
    for face, faces in zip(labelled, tool([face.path for face in labelled]), strict=True):
        if (index := match_shape(faces.boxes, face.points)) is not None:
            yield face, jax.tree.map(lambda part, i=index: part[i] if part.ndim else part, faces)


def _by_yaw(name: str, errors: np.ndarray, yaws: Sequence[float], edges: tuple[int, int]) -> Figures:
    bands, names = np.digitize(np.abs(yaws), edges), (f"to_{edges[0]}", f"to_{edges[1]}", "beyond")
    return {f"{name}_at_yaw_{names[band]}": errors[bands == band].mean() for band in np.unique(bands)}


def landmarks(tool: Tool, labelled: Sequence[LabelledFace]) -> Figures:
    """The yaw of the bands is the tool's own."""
    pairs = list(found_faces(tool, labelled))
    errors = np.array([_nme(result.landmarks, face.points) for face, result in pairs])
    return {
        "faces": len(labelled),
        "found_percent": 100 * len(pairs) / len(labelled),
        "nme": np.mean(errors),
        "nme_median": np.median(errors),
        "mouth_state_percent": 100
        * np.mean([_state(result.landmarks) == _state(face.points) for face, result in pairs]),
        **_by_yaw("nme", errors, [result.pose.yaw_deg for _, result in pairs], (15, 30)),
        **(_confidence(pairs) if pairs and pairs[0][1].landmark_confidence is not None else {}),
    }


def _confidence(pairs: Sequence[tuple[LabelledFace, Faces]]) -> Figures:
    """Errors are in percent of the face's side."""
    errors = np.array([np.linalg.norm(r.landmarks - f.points, axis=1) / float(_view(f.points).side) for f, r in pairs])
    sure = np.array([result.landmark_confidence for _, result in pairs])
    fifths = np.array_split(errors.ravel()[np.argsort(-sure.ravel())], 5)
    return {
        "confidence_rank_correlation": spearmanr(-sure.ravel(), errors.ravel()).statistic,
        "the_same_within_each_point": np.mean(
            [spearmanr(-a, b).statistic for a, b in zip(sure.T, errors.T, strict=True)]
        ),
        "confidence_calibration_error_percent": 100 * calibration_error(sure, errors < NEAR),
        **{f"error_in_surest_fifth_{rank}": 100 * fifth.mean() for rank, fifth in enumerate(fifths, 1)},
    }


def pose(tool: Tool, labelled: Sequence[LabelledFace]) -> Figures:
    pairs = list(found_faces(tool, labelled))
    errors = np.array([_pose_error(result.pose, ops.Pose(*face.pose_deg)) for face, result in pairs]).reshape(-1, 3)
    return {
        "faces": len(labelled),
        "found_percent": 100 * len(pairs) / len(labelled),
        "error_deg": errors.mean(),
        **dict(zip(ops.Pose._fields, errors.mean(axis=0), strict=True)),
        **_by_yaw("error_deg", errors, [face.pose_deg[0] for face, _ in pairs], (30, 60)),
    }


def detection(tool: Tool, photos: Sequence[LabelledPhoto]) -> Figures:
    results = list(tool([photo.path for photo in photos]))
    matches = [match_boxes(faces.boxes, photo.boxes) for photo, faces in zip(photos, results, strict=True)]
    hits, taken = map(np.concatenate, zip(*matches, strict=True))
    figures = {"faces": len(taken), "recall_percent": 100 * taken.mean(), "false_boxes": (~hits).sum()}
    if np.ptp(scores := np.concatenate([faces.scores for faces in results])):  # the peers' chains give none
        ranked = hits[np.argsort(-scores)]
        figures["recall_up_to_30_false_boxes"] = 100 * ranked[np.cumsum(~ranked) <= 30].sum() / len(taken)
    return figures


def likeliest_classes(tool: Tool, photos: Sequence[Any]) -> np.ndarray:
    """The best face's class in each photo, or -1 where none is found."""
    return np.array([CLASSES.index(faces.expression_names[0]) if faces else -1 for faces in tool(photos)])


def expression(tool: Tool, frames: Sequence[ClassedPhoto]) -> Figures:
    """A face that is not found counts as wrong."""
    labels, found = (
        np.array([CLASSES.index(f.label) for f in frames]),
        likeliest_classes(tool, [f.path for f in frames]),
    )
    return {"found_percent": 100 * np.mean(found >= 0), **class_scores(labels, found)}


def class_scores(labels: np.ndarray, found: np.ndarray) -> Figures:
    recalls = {f"recall_{CLASSES[i]}": 100 * np.mean(found[labels == i] == i) for i in np.unique(labels)}
    accuracy = 100 * np.mean(found == labels)
    return {
        "faces": len(labels),
        "accuracy_percent": accuracy,
        "mean_recall": np.mean(list(recalls.values())),
        **recalls,
    }
