"""WIDER FACE's validation set (Yang et al.): the detector's average precision, and the recall with default settings.

    python benchmarks/wider.py --data DIR [--model accurate] [--every 10]

`DIR/wider_full` needs `WIDER_val`, its list of boxes, and `ground_truth` with the easy, medium and hard lists.
"""

import argparse
import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import loadmat

import jaxface
from jaxface.data.records import LabelledPhoto
from jaxface.evaluation.classes import calibration_error
from jaxface.evaluation.matching import match_boxes
from jaxface.evaluation.scores import mark_boxes
from jaxface.io.photos import read_photo
from jaxface.runtime.loading import get_analyzer
from jaxface.runtime.prefetch import prefetch

LEVELS = "easy", "medium", "hard"
SMALLEST_FACE, LEAST_SCORE = 10, 0.1

Labelled = tuple[LabelledPhoto, np.ndarray]
"""A photo with all its boxes, and which of them (levels, boxes) each level counts."""


def read_validation(root: Path) -> list[Labelled]:
    lists, photos = [loadmat(root / "ground_truth" / f"wider_{level}_val.mat") for level in LEVELS], []
    for event, [[folder]] in enumerate(lists[0]["event_list"]):
        for index, [[name]] in enumerate(lists[0]["file_list"][event, 0]):
            rows = lists[0]["face_bbx_list"][event, 0][index, 0].astype(np.float32)
            boxes = np.column_stack([rows[:, :2], rows[:, :2] + rows[:, 2:]])
            counted = [np.isin(np.arange(len(rows)) + 1, each["gt_list"][event, 0][index, 0]) for each in lists]
            photos.append(
                (LabelledPhoto(root / "WIDER_val/images" / folder / f"{name}.jpg", name, boxes), np.array(counted))
            )
    return photos


def best_labels(found: np.ndarray, true: np.ndarray) -> np.ndarray:
    """For each box, the label that it overlaps most, or -1 below a half. The protocol counts both edges' pixels."""
    found, true = found[:, None] + [0, 0, 1, 1], true[None] + [0, 0, 1, 1]
    shared = np.maximum(np.minimum(found, true)[..., 2:] - np.maximum(found, true)[..., :2], 0).prod(axis=-1)
    overlaps = shared / (sum((box[..., 2:] - box[..., :2]).prod(axis=-1) for box in (found, true)) - shared)
    return np.where(overlaps.max(axis=1) >= 0.5, overlaps.argmax(axis=1), -1)


def average_precisions(model: Any, photos: list[Labelled]) -> dict[str, float]:
    """By the official protocol. A second box on a face is false, and one on a face of another level does not count."""
    detector = (
        model.detector if model.detector.verifier else replace(model.detector, min_score=LEAST_SCORE, leniency=0.0)
    )
    analyzer = get_analyzer(replace(model, detector=detector, min_face=SMALLEST_FACE))
    results = prefetch(lambda each: analyzer.detect([read_photo(each[0].path)])[0], photos, workers=2, ahead=4)
    scores, hits, kept = [], [], []
    for (photo, counted), found in zip(photos, results, strict=True):
        labels = best_labels(found.boxes + 0.5, photo.boxes)
        scores.append(found.scores)
        hits.append((labels >= 0) & np.isin(np.arange(len(labels)), np.unique(labels, return_index=True)[1]))
        kept.append((labels < 0) | counted[:, labels])
    order, figures = np.argsort(-np.concatenate(scores)), {}
    for level, name in enumerate(LEVELS):
        right = np.concatenate(hits)[order][np.hstack(kept)[level, order]]
        precision = np.maximum.accumulate((np.cumsum(right) / np.arange(1, len(right) + 1))[::-1])[::-1]
        figures[f"ap_{name}"] = 100 * precision[right].sum() / sum(counted[level].sum() for _, counted in photos)
    return figures


def with_defaults(model: str, photos: list[Labelled]) -> dict[str, float]:
    found, marks = [], []
    results = jaxface.analyze_many((photo.path for photo, _ in photos), model=model, outputs=[])
    for (photo, counted), faces in zip(photos, results, strict=True):
        found.append(counted & match_boxes(faces.boxes, photo.boxes)[1])
        marks.append(mark_boxes(photo, faces.boxes, faces.scores))
    recalls = 100 * np.hstack(found).sum(axis=1) / np.hstack([counted for _, counted in photos]).sum(axis=1)
    scores, hits = np.concatenate([each.scores for each in marks]), np.concatenate([each.hits for each in marks])
    return {
        **{f"recall_{name}": recall for name, recall in zip(LEVELS, recalls, strict=True)},
        "false_boxes_a_photo": np.sum(~hits) / len(photos),
        "calibration_error": calibration_error(scores, hits),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--model", choices=["fast", "accurate"], default="fast")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take every Nth photo")
    arguments = parser.parse_args()
    chosen = read_validation(arguments.data / "wider_full")[:: arguments.every]
    measured = average_precisions(jaxface.load(arguments.model), chosen) | with_defaults(arguments.model, chosen)
    print(json.dumps({"photos": len(chosen), **{name: round(float(x), 3) for name, x in measured.items()}}))
