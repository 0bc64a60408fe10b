"""The fern cascade's time for a face in a batch, beside dlib's 68-point predictor on the same images and boxes.

    python benchmarks/ferns.py --data DIR --run RUN --peers ENV

RUN is the output of `train/mouth_constraint.py`. Run this on an otherwise idle machine.
"""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path

import jax
import numpy as np
from suite.peers import peer_python

from jaxface.data.ibug import read_300w
from jaxface.models.ferns import FernCascade
from jaxface.models.storage import BEST, load_model
from jaxface.papers.mouth_constraint.experiment import read_faces, to_grey

REPEATS = 7
DLIB = """
import sys, time, dlib, numpy as np
from importlib.metadata import distribution
file = "face_recognition_models/models/shape_predictor_68_face_landmarks.dat"
predictor = dlib.shape_predictor(str(distribution("face_recognition_models").locate_file(file)))
arrays = np.load(sys.argv[1])
faces = [(image, dlib.rectangle(*map(int, box))) for image, box in zip(arrays["images"], arrays["boxes"])]
for _ in range(int(sys.argv[2])):
    started = time.perf_counter()
    for face in faces:
        predictor(*face)
    print(time.perf_counter() - started)
"""

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
for name in ("--data", "--run", "--peers"):
    parser.add_argument(name, type=Path, required=True)
arguments = parser.parse_args()

faces = read_faces(read_300w(arguments.data / "300w", "test"))
images, boxes = to_grey(faces.images), np.c_[faces.shapes.min(axis=1), faces.shapes.max(axis=1)]
model, probs = load_model(FernCascade, arguments.run / "ferns" / BEST), np.eye(3, dtype=np.float32)[faces.states]
run = jax.jit(lambda model, *batch: jax.vmap(model)(*batch))
ours = []
for _ in range(REPEATS + 1):
    started = time.perf_counter()
    np.asarray(run(model, images, boxes, probs))
    ours.append(time.perf_counter() - started)

with tempfile.TemporaryDirectory() as folder:
    np.savez(file := Path(folder, "faces.npz"), images=images, boxes=boxes)
    theirs = subprocess.check_output([peer_python(arguments.peers), "-c", DLIB, file, str(REPEATS + 1)]).split()

ferns_us, dlib_us = (1e6 * np.median(np.array(seconds[1:], float)) / len(images) for seconds in (ours, theirs))
print(json.dumps({"batch": len(images), "ferns_us": ferns_us, "dlib_us": dlib_us, "ratio": ferns_us / dlib_us}))
