"""The standard measures of a run, through the whole pipeline, with pictures."""

import heapq
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np
from matplotlib.figure import Figure

from jaxface.data.own import DataSet, detector_data, expression_data, landmark_data
from jaxface.data.patients import read_patients
from jaxface.data.tfds import is_tfds
from jaxface.evaluation import scores
from jaxface.evaluation.classes import class_figures
from jaxface.io import charts
from jaxface.runtime.analyzer import Analyzer
from jaxface.runtime.loading import get_analyzer
from jaxface.runtime.photos import faces_in
from jaxface.stages.faces import Faces
from jaxface.training.run_folder import read_config, write_results
from jaxface.training.tasks.expression.labelled_crops import only_faces
from jaxface.training.tasks.expression.own_data import ATTRIBUTE, PATIENTS
from jaxface.training.tasks.landmarks.own_data import KIND

_WORST = 12


class Evaluation(NamedTuple):
    figures: dict[str, Any]
    pictures: dict[str, Figure]
    fingerprint: str


def evaluate(run: Path, root: Path, out: Path) -> dict[str, Any]:
    """Score `run` on the data in `root`. Writes `results.json` and the pictures to `out`, and returns the former."""
    if not (config := read_config(run)):
        raise ValueError(f"{run} is not a run: it has no config.json")
    expression = partial(_expression, marks=config.get("variant", "").split())
    measures = {
        "ExpressionNet": expression,
        "BackboneNet": expression,
        KIND: _landmarks,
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


def _expression(run: Path, root: Path, *, marks: list[str]) -> Evaluation:
    named = [unquote(mark.removeprefix(ATTRIBUTE)) for mark in marks if mark.startswith(ATTRIBUTE)]
    attribute = named[0] if named and is_tfds(root) else None
    data = DataSet(root, read_patients(root)) if PATIENTS in marks else expression_data(root, "test", attribute)
    classes = get_analyzer(expression=run).model.networks.expression.config.classes
    numbers = {name.casefold(): number for number, name in enumerate(classes)}
    if unknown := [photo for photo in data.records if photo.label.casefold() not in numbers]:
        where = unknown[0].where or unknown[0].path
        raise ValueError(f"{where}: the model has no class {unknown[0].label!r}, only {', '.join(classes)}")
    pairs, worst = [], []
    for photo, face in only_faces(data, run):
        probs, true = np.asarray(face.expression_probs), numbers[photo.label.casefold()]
        pairs.append((true, probs.argmax()))
        title = f"{data.name(photo)}\n{photo.label}, read as {classes[probs.argmax()]} {probs.max():.0%}"
        worst = heapq.nsmallest(
            _WORST, [*worst, (probs[true], charts.Case(title, np.asarray(face.outputs["crop"])))], lambda w: w[0]
        )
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
    data = landmark_data(root, "test")
    if not (pairs := scores.found_faces(data.records, _results(data, get_analyzer(landmarks=run)))):
        raise ValueError(f"none of the labelled faces in {root} was found")
    figures, errors = scores.landmark_figures(pairs, len(data.records))
    if shipped := scores.found_faces(data.records, _results(data, get_analyzer())):
        figures["shipped"] = scores.landmark_figures(shipped, len(data.records))[0]
    worst = [
        charts.case_around(
            f"{face.path.name}\nNME {error:.1f}", data.read(face.path), face.points, np.asarray(found.landmarks)
        )
        for error, (face, found) in heapq.nlargest(_WORST, zip(errors, pairs, strict=True), lambda entry: entry[0])
    ]
    shares, measure = (
        100 * np.arange(1, len(errors) + 1) / len(data.records),
        "NME (% of the outer eye corners' distance)",
    )
    curve = charts.curve(np.sort(errors), shares, measure, "faces (%)", scores.FAILURE_NME)
    return Evaluation(figures, {"cumulative_error": curve, "worst": charts.cases(worst)}, data.fingerprint())


def _detector(run: Path, root: Path) -> Evaluation:
    data, marks, mistakes = detector_data(root, "test"), [], []
    for photo, faces in zip(data.records, _results(data, get_analyzer(detector=run)), strict=True):
        marks.append(scores.mark_boxes(photo, faces.boxes, faces.scores))
        mistakes.append((marks[-1].missed, int(np.sum(~marks[-1].hits)), photo, faces.boxes))
    figures, hits = scores.detection_figures(marks)
    shipped = zip(data.records, _results(data, get_analyzer()), strict=True)
    figures["shipped"] = scores.detection_figures([scores.mark_boxes(p, f.boxes, f.scores) for p, f in shipped])[0]
    worst = [
        charts.case_with_boxes(
            f"{photo.path.name}\n{missed} missed, {false} false", data.read(photo.path), photo.boxes, boxes
        )
        for missed, false, photo, boxes in heapq.nlargest(_WORST, mistakes, lambda entry: entry[0] + entry[1])
    ]
    curve = charts.curve(
        np.cumsum(~hits), 100 * np.cumsum(hits) / max(figures["faces"], 1), "false boxes", "recall (%)"
    )
    return Evaluation(figures, {"recall": curve, "worst": charts.cases(worst)}, data.fingerprint())


def _results(data: DataSet, analyzer: Analyzer) -> Iterator[Faces]:
    return faces_in(analyzer, [record.path for record in data.records], data.read)
