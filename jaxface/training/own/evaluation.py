"""The standard measures of a run, through the whole pipeline, with pictures."""

import heapq
import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from matplotlib.figure import Figure

from jaxface import ops
from jaxface.data.own import DataSet, detector_data, expression_data, landmark_data
from jaxface.data.patients import read_patients
from jaxface.io import charts
from jaxface.pipeline.analyzer import Analyzer, get_analyzer
from jaxface.pipeline.faces import Faces
from jaxface.pipeline.photos import faces_in
from jaxface.training.class_figures import class_figures
from jaxface.training.labelled_crops import only_faces
from jaxface.training.matching import match_boxes, match_shape
from jaxface.training.own import landmarks
from jaxface.training.own.expression import PATIENTS
from jaxface.training.run_folder import write_results

_WORST, _FAILURE_NME = 12, 10
_nme, _mouth_state = jax.jit(ops.nme_outer_eyes), jax.jit(ops.mouth_state)


class Evaluation(NamedTuple):
    figures: dict[str, Any]
    pictures: dict[str, Figure]
    fingerprint: str


def evaluate(run: Path, root: Path, out: Path) -> dict[str, Any]:
    """Score `run` on the data in `root`. Writes `results.json` and the pictures to `out`, and returns the former."""
    if not (run / "config.json").is_file():
        raise ValueError(f"{run} is not a run: it has no config.json")
    config = json.loads((run / "config.json").read_text())
    expression = partial(_expression, patients=PATIENTS in config.get("variant", "").split())
    measures = {
        "ExpressionNet": expression,
        "BackboneNet": expression,
        landmarks.KIND: _landmarks,
        "DetectorNet": _detector,
    }
    if config.get("kind") not in measures:
        raise ValueError(f"{run} holds a {config.get('kind')}, not an expression, landmarks or detector run")
    figures, pictures, fingerprint = measures[config["kind"]](run, root)
    results = {"trained_on_this_data": fingerprint == config.get("data"), **figures}
    write_results(out, results)
    for name, picture in pictures.items():
        picture.savefig(out / f"{name}.png", dpi=110)
    return results


def _expression(run: Path, root: Path, *, patients: bool) -> Evaluation:
    data = DataSet(root, read_patients(root)) if patients else expression_data(root, "test")
    classes = get_analyzer(expression=run).classes
    numbers = {name.casefold(): number for number, name in enumerate(classes)}
    if unknown := [photo for photo in data.records if photo.label.casefold() not in numbers]:
        where = unknown[0].where or unknown[0].path
        raise ValueError(f"{where}: the model has no class {unknown[0].label!r}, only {', '.join(classes)}")
    pairs, worst = [], []
    for photo, face, crop in only_faces(data, run):
        probs, true = np.asarray(face.measurement.expression_probs), numbers[photo.label.casefold()]
        pairs.append((true, probs.argmax()))
        title = f"{data.name(photo)}\n{photo.label}, read as {classes[probs.argmax()]} {probs.max():.0%}"
        worst = heapq.nsmallest(_WORST, [*worst, (probs[true], charts.Case(title, crop))], lambda w: w[0])
    if not pairs:
        raise ValueError(f"no photo in {root} has exactly one face")
    figures = {
        "photos": len(data.records),
        "scored_percent": 100 * len(pairs) / len(data.records),
        **class_figures([true for true, _ in pairs], [found for _, found in pairs], classes),
    }
    pictures = {
        "confusion": charts.confusion(np.array(figures["confusion"]), classes),
        "worst": charts.cases([case for _, case in worst]),
    }
    return Evaluation(figures, pictures, data.fingerprint())


def _landmarks(run: Path, root: Path) -> Evaluation:
    data, scored = landmark_data(root, "test"), []
    for face, faces in _results(data, get_analyzer(landmarks=run)):
        if (index := match_shape(faces.boxes, face.points)) is not None:
            shape = faces.landmarks[index]
            scored.append(
                (float(_nme(shape, face.points)), faces.mouth_state[index] == _mouth_state(face.points), face, shape)
            )
    if not scored:
        raise ValueError(f"none of the labelled faces in {root} was found")
    errors = np.array([error for error, *_ in scored])
    figures = {
        "faces": len(data.records),
        "found_percent": 100 * len(scored) / len(data.records),
        "nme": float(errors.mean()),
        "failures_percent": float(100 * (1 - np.sum(errors <= _FAILURE_NME) / len(data.records))),
        "auc": float(np.sum(np.maximum(1 - errors / _FAILURE_NME, 0)) / len(data.records)),
        "mouth_state_percent": float(100 * np.mean([right for _, right, *_ in scored])),
    }
    worst = [
        charts.case_around(f"{face.path.name}\nNME {error:.1f}", data.read(face.path), face.points, shape)
        for error, _, face, shape in heapq.nlargest(_WORST, scored, lambda entry: entry[0])
    ]
    shares = 100 * np.arange(1, len(errors) + 1) / len(data.records)
    curve = charts.curve(
        np.sort(errors), shares, "NME (% of the outer eye corners' distance)", "faces (%)", _FAILURE_NME
    )
    return Evaluation(figures, {"cumulative_error": curve, "worst": charts.cases(worst)}, data.fingerprint())


def _detector(run: Path, root: Path) -> Evaluation:
    data, marks, mistakes = detector_data(root, "test"), [], []
    for photo, faces in _results(data, get_analyzer(detector=run)):
        hits, taken = match_boxes(faces.boxes, photo.boxes)
        counted = hits | ~match_boxes(faces.boxes * ~hits[:, None], photo.doubtful)[0]
        marks += zip(faces.scores[counted], hits[counted], strict=True)
        mistakes.append((int(np.sum(~taken)), int(np.sum(counted & ~hits)), photo, faces.boxes))
    total, hits = (
        sum(len(photo.boxes) for photo in data.records),
        np.array([hit for _, hit in sorted(marks, reverse=True)], bool),
    )
    figures = {
        "photos": len(data.records),
        "faces": total,
        "recall_percent": float(100 * hits.sum() / max(total, 1)),
        "precision_percent": float(100 * hits.sum() / max(len(hits), 1)),
        "false_boxes": int(np.sum(~hits)),
    }
    worst = [
        charts.case_with_boxes(
            f"{photo.path.name}\n{missed} missed, {false} false", data.read(photo.path), photo.boxes, boxes
        )
        for missed, false, photo, boxes in heapq.nlargest(_WORST, mistakes, lambda entry: entry[0] + entry[1])
    ]
    curve = charts.curve(np.cumsum(~hits), 100 * np.cumsum(hits) / max(total, 1), "false boxes", "recall (%)")
    return Evaluation(figures, {"recall": curve, "worst": charts.cases(worst)}, data.fingerprint())


def _results(data: DataSet, analyzer: Analyzer) -> Iterator[tuple[Any, Faces]]:
    return zip(data.records, faces_in(analyzer, [record.path for record in data.records], data.read), strict=True)
