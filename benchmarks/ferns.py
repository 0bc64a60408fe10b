"""The shipped ferns on 300-W's common set: their error from `Faces.boxes`, and as a model's only refiner.

    python benchmarks/ferns.py --data DIR [--peers ENV]

With `--peers`, also their CPU time for a face in a batch, beside dlib's 68-point predictor on the same images.
"""

import argparse
import json
import subprocess
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import jax
import numpy as np
from suite.peers import peer_python

import jaxface
from jaxface.data.fddb import read_fddb
from jaxface.data.ibug import read_300w
from jaxface.evaluation.matching import match_shape
from jaxface.evaluation.scores import confidence_figures, detection_figures, found_faces, landmark_figures, mark_boxes
from jaxface.papers.mouth_constraint import load_fern_refiner
from jaxface.papers.mouth_constraint.ablation import Faces, shape_figures
from jaxface.papers.mouth_constraint.experiment import face_boxes, first_pass, read_faces, to_grey

REPEATS = 7
DLIB = """
import sys, time, dlib, numpy as np
from importlib.metadata import distribution
file = "face_recognition_models/models/shape_predictor_68_face_landmarks.dat"
predictor = dlib.shape_predictor(str(distribution("face_recognition_models").locate_file(file)))
arrays = np.load(sys.argv[1])
faces = [(image, dlib.rectangle(*map(int, box))) for image, box in zip(arrays["images"], arrays["boxes"])]
for _ in range(int(sys.argv[2])):
    started = time.process_time()
    for face in faces:
        predictor(*face)
    print(time.process_time() - started)
"""


def from_found_boxes(model: jaxface.Model, faces: Faces) -> dict[str, float]:
    """One free pass of the ferns, from the box that `model` gives for each face."""
    results = jaxface.analyze_many(faces.images, model=model)
    boxes = {
        place: found.boxes[index]
        for place, found in enumerate(results)
        if (index := match_shape(found.boxes, faces.shapes[place])) is not None
    }
    kept = Faces(*(part[list(boxes)] for part in faces))
    shapes = first_pass(refiner.network, to_grey(kept.images), np.array(list(boxes.values())))
    return {"found_percent": 100 * len(boxes) / len(faces.shapes), **shape_figures(np.asarray(shapes), kept)}


def as_a_model(model: jaxface.Model) -> dict[str, object]:
    pairs = found_faces(labelled, jaxface.analyze_many([face.path for face in labelled], model=model))
    photos = read_fddb(arguments.data / "fddb")
    results = zip(photos, jaxface.analyze_many([photo.path for photo in photos], model=model), strict=True)
    return {
        "300w": landmark_figures(pairs, len(labelled))[0] | confidence_figures(pairs),
        "fddb": detection_figures([mark_boxes(photo, found.boxes, found.scores) for photo, found in results])[0],
    }


def speed(faces: Faces) -> dict[str, float]:
    images, boxes, probs = to_grey(faces.images), face_boxes(faces.shapes), np.eye(3, dtype=np.float32)[faces.states]
    run, ours = jax.jit(lambda model, *batch: jax.vmap(model)(*batch)), []
    for _ in range(REPEATS + 1):
        started = time.process_time()
        np.asarray(run(refiner.network, images, boxes, probs))
        ours.append(time.process_time() - started)
    with tempfile.TemporaryDirectory() as folder:
        tight = np.c_[faces.shapes.min(axis=1), faces.shapes.max(axis=1)]
        np.savez(file := Path(folder, "faces.npz"), images=images, boxes=tight)
        theirs = subprocess.check_output([peer_python(arguments.peers), "-c", DLIB, file, str(REPEATS + 1)]).split()
    ferns_us, dlib_us = (1e6 * np.median(np.array(seconds[1:], float)) / len(images) for seconds in (ours, theirs))
    return {"batch": len(images), "ferns_us": ferns_us, "dlib_us": dlib_us, "ratio": ferns_us / dlib_us}


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("--data", type=Path, required=True)
parser.add_argument("--peers", type=Path)
arguments = parser.parse_args()

labelled, refiner, fast = read_300w(arguments.data / "300w", "test"), load_fern_refiner(), jaxface.load().only()
test = read_faces(labelled)
figures = {
    "from_labelled_boxes": shape_figures(
        np.asarray(first_pass(refiner.network, to_grey(test.images), face_boxes(test.shapes))), test
    ),
    "from_found_boxes": from_found_boxes(fast, test),
    "as_a_model": as_a_model(replace(fast, refiners={"ferns": refiner})),
    "speed": speed(test) if arguments.peers else None,
}
print(json.dumps(figures, indent=2, default=float))
