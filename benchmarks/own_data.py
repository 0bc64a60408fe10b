"""`jaxface train` on 60 photos, scored on others: expression on RAVDESS, landmarks on 300-W's training photos.

python benchmarks/own_data.py --data DIR [expression] [landmarks] [other-landmarks]
"""

import argparse
import json
import os
import random
import shutil
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from suite.processes import JAXFACE, run

from jaxface.data.expression_sets import read_labels
from jaxface.data.ibug import read_300w
from jaxface.data.records import split
from jaxface.training.run_folder import read_log, read_results

CLASS_SETS = (("happy", "neutral", "surprised"), ("angry", "sad", "surprised"))
PHOTOS = 60


def expression(data: Path, work: Path, classes: tuple[str, ...]) -> dict:
    frames = read_labels(data / "ravdess" / "labels.csv")
    new = sorted({frame.subject for frame in frames})[12:]  # the shipped weights have seen the first twelve
    parts = {"seen": [], "unseen": [f for f in frames if f.label in classes and f.subject in new[6:]]}
    for name in classes:
        own = [f for f in frames if f.label == name and f.subject in new[:6]]
        parts["seen"] += random.Random(0).sample(own, PHOTOS // len(classes))
    for part, chosen in parts.items():
        (work / part).mkdir()
        rows = "".join(f'"{frame.path}",{frame.label},{frame.subject}\n' for frame in chosen)
        (work / part / "labels.csv").write_text("path,label,subject\n" + rows)
    empty_cache = {**os.environ, "JAX_COMPILATION_CACHE_DIR": str(work / "cache")}
    cost = run(*JAXFACE, "train", "expression", "--data", work / "seen", "--out", work / "run", environment=empty_cache)
    results = scores(work)
    return {
        "seconds": cost.seconds,
        "input_wait_percent": 100 * max(record["input_wait"] for record in read_log(work / "run")),
        **{name: results[name] for name in ("photos", "accuracy_percent", "mean_recall_percent")},
    }


def landmarks(data: Path, work: Path, *, relabel: bool) -> dict:
    """One face of each training photo that the shipped stages were not trained on."""
    faces = list({face.group: face for face in split(read_300w(data / "300w", "train"))[1]}.values())
    random.Random(0).shuffle(faces)
    for index, face in enumerate(faces):
        path = work / ("seen" if index < PHOTOS else "unseen") / f"{index}{face.path.suffix}"
        path.parent.mkdir(exist_ok=True)
        shutil.copy(face.path, path)
        points = another_convention(face.points) if relabel else face.points
        np.savetxt(path.with_suffix(".pts"), points + 1, "%.3f", header="{", footer="}", comments="")
    run(*JAXFACE, "train", "landmarks", "--data", work / "seen", "--out", work / "run")
    results = scores(work)
    figures = {name: results[name] for name in ("faces", "found_percent", "nme")}
    return figures | {f"shipped_{name}": results["shipped"][name] for name in ("found_percent", "nme")}


def another_convention(points: np.ndarray) -> np.ndarray:
    """The brows are higher by 5% of the way from the nose's root to the chin, and the jaw is 4% nearer the nose."""
    moved = points.copy()
    moved[17:27] -= 0.05 * (points[8] - points[27])
    moved[:17] += 0.04 * (points[30] - points[:17])
    return moved


def scores(work: Path) -> dict:
    run(*JAXFACE, "evaluate", work / "run", "--data", work / "unseen", "-o", work)
    return read_results(work)


CASES = {
    "expression": {", ".join(classes): partial(expression, classes=classes) for classes in CLASS_SETS},
    "landmarks": {"300-W's labels": partial(landmarks, relabel=False)},
    "other-landmarks": {"another convention": partial(landmarks, relabel=True)},
}

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("--data", type=Path, required=True)
parser.add_argument("cases", nargs="*", help="by default all")
arguments = parser.parse_args()
for group in arguments.cases or CASES:
    for case, measure in CASES[group].items():
        with tempfile.TemporaryDirectory() as temporary:
            figures = measure(arguments.data.resolve(), Path(temporary))
        print(json.dumps({"case": case, **{name: round(value, 2) for name, value in figures.items()}}), flush=True)
