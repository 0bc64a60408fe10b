"""The measures of `jaxface.evaluation`, for any tool that turns photos into faces."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxface import Faces
from jaxface.data.ferplus import CLASSES
from jaxface.data.records import ClassedPhoto, LabelledFace, LabelledPhoto
from jaxface.evaluation import scores
from jaxface.evaluation.classes import class_figures
from jaxface.evaluation.scores import Figures

Tool = Callable[[Sequence[Path]], Iterable[Faces]]


def found_faces(tool: Tool, labelled: Sequence[LabelledFace]) -> scores.Pairs:
    return scores.found_faces(labelled, tool([face.path for face in labelled]))


def landmarks(tool: Tool, labelled: Sequence[LabelledFace]) -> Figures:
    """The yaw of the bands is the tool's own."""
    pairs = found_faces(tool, labelled)
    figures, errors = scores.landmark_figures(pairs, len(labelled))
    figures |= {
        "nme_median": np.median(errors),
        **scores.by_yaw("nme", errors, [f.pose.yaw_deg for _, f in pairs], (15, 30)),
    }
    return figures if pairs[0][1].landmark_confidence is None else figures | scores.confidence_figures(pairs)


def pose(tool: Tool, labelled: Sequence[LabelledFace]) -> Figures:
    return scores.pose_figures(found_faces(tool, labelled), len(labelled))


def detection(tool: Tool, photos: Sequence[LabelledPhoto]) -> Figures:
    results = zip(photos, tool([photo.path for photo in photos]), strict=True)
    marks = [scores.mark_boxes(photo, faces.boxes, faces.scores) for photo, faces in results]
    figures, hits = scores.detection_figures(marks)
    if np.ptp(np.concatenate([each.scores for each in marks])):  # the peers' chains give none
        figures["recall_up_to_30_false_boxes"] = 100 * hits[np.cumsum(~hits) <= 30].sum() / figures["faces"]
    return figures


def likeliest_classes(tool: Tool, photos: Sequence[Any]) -> np.ndarray:
    """The best face's class in each photo, or -1 where none is found or its expression is unclear."""
    names = [faces.expression_names[0] if faces else "" for faces in tool(photos)]
    return np.array([CLASSES.index(name) if name in CLASSES else -1 for name in names])


def expression(tool: Tool, frames: Sequence[ClassedPhoto]) -> Figures:
    """A face that is not found counts as wrong."""
    found = likeliest_classes(tool, [frame.path for frame in frames])
    labels = np.array([CLASSES.index(frame.label) for frame in frames])
    return {"found_percent": 100 * np.mean(found >= 0), **class_scores(labels, found)}


def class_scores(labels: np.ndarray, found: np.ndarray) -> Figures:
    figures = class_figures(labels, found, (*CLASSES, "none"))
    return {
        "faces": len(labels),
        "accuracy_percent": figures["accuracy_percent"],
        "mean_recall": figures["mean_recall_percent"],
        **{f"recall_{name}": recall for name, recall in figures["recall_percent"].items()},
    }
