"""Accuracy of the installed jaxface, with default settings and its own detections; or that of a peer.

    python benchmarks/accuracy.py --data DIR [SET ...] [--tools fast accurate dlib mediapipe] [--peers ENV]

`--validation` scores the photos held out of the training sets instead. Choose settings on those.
"""

import argparse
import json
from functools import partial
from pathlib import Path
from typing import Any

import hard_faces
import numpy as np
import scoring
from peer_tool import PeerTool
from scipy.special import softmax
from suite.peers import peer_python

import jaxface
from jaxface.data.fddb import read_fddb
from jaxface.data.ferplus import read_ferplus
from jaxface.data.ibug import read_300w, read_wflw68
from jaxface.data.large_poses import read_300w_lp, read_aflw2000
from jaxface.data.merl_rav import read_merl_rav
from jaxface.data.no_people import read_no_people
from jaxface.data.records import split
from jaxface.data.wider import read_wider
from jaxface.evaluation.classes import calibration_error
from jaxface.runtime.batching import predict
from jaxface.training.tasks.expression.model_labels import ravdess_halves

MODELS, PEERS = ("fast", "accurate"), ("dlib", "mediapipe")


def ferplus(tool: Any, root: Path, part: str) -> scoring.Figures:
    images, labels = read_ferplus(root, part).majority()
    seen = {image.tobytes() for image in read_ferplus(root, "train").images}
    unseen = np.array([image.tobytes() not in seen for image in images])
    probs = softmax(predict(jaxface.load(**tool.keywords).networks.expression, images), axis=1)
    results = list(tool(list(images)))
    right, through = probs.argmax(axis=1) == labels, scoring.likeliest_classes(lambda _: results, list(images))
    found, final = np.array(list(map(bool, results))), np.stack([f.expression_probs[0] for f in results if f])
    likeliest = final.argmax(axis=1)
    return {
        **scoring.class_scores(labels, probs.argmax(axis=1)),
        "repeats_of_training_images": (~unseen).sum(),
        "accuracy_without_repeats": 100 * right[unseen].mean(),
        "calibration_error_percent": 100 * calibration_error(probs.max(axis=1), right),
        **{f"found_{name}": value for name, value in scoring.class_scores(labels[found], likeliest).items()},
        "found_calibration_error_percent": 100 * calibration_error(final.max(axis=1), likeliest == labels[found]),
        "pipeline_unclear_percent": 100 * np.mean(found & (through < 0)),
        "pipeline_found_percent": 100 * np.mean(through >= 0),
        "pipeline_accuracy_of_all": 100 * np.mean(through == labels),
    }


def aflw2000(tool: Any, data: Path) -> scoring.Figures:
    return scoring.pose(tool.fit_shape() if isinstance(tool, PeerTool) else tool, read_aflw2000(data / "aflw2000"))


TEST = {
    "300w": lambda tool, data: scoring.landmarks(tool, read_300w(data / "300w", "test")),
    "aflw2000": aflw2000,
    "fddb": lambda tool, data: scoring.detection(tool, read_fddb(data / "fddb")),
    "turned": lambda tool, data: hard_faces.turned(tool, read_fddb(data / "fddb")[::5]),
    "merl_rav": hard_faces.merl_rav_test,
    "utkface": hard_faces.utkface,
    "ravdess": lambda tool, data: scoring.expression(tool, ravdess_halves(data / "ravdess")[1]),
    "ferplus": lambda tool, data: ferplus(tool, data / "fer2013", "test"),
}
VALIDATION = {
    "300w": lambda tool, data: scoring.landmarks(tool, split(read_300w(data / "300w", "train"))[1]),
    "wflw68": lambda tool, data: scoring.landmarks(tool, split(read_wflw68(data / "wflw68"))[1]),
    "300w_lp": lambda tool, data: scoring.pose(tool, split(read_300w_lp(data / "300w_lp"))[1]),
    "wider_full": lambda tool, data: scoring.detection(tool, split(read_wider(data / "wider_full"))[1]),
    "merl_rav": lambda tool, data: hard_faces.merl_rav(
        tool, data / "merl_rav", split(read_merl_rav(data / "merl_rav", "train"))[1]
    ),
    "no_people": lambda tool, data: hard_faces.without_people(tool, split(read_no_people(data / "no_people"))[1]),
    "ferplus": lambda tool, data: ferplus(tool, data / "fer2013", "validation"),
}

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("--data", type=Path, required=True)
parser.add_argument("--tools", nargs="+", choices=MODELS + PEERS, default=["fast"])
parser.add_argument("--peers", type=Path, help="an environment for the peers, made on the first run")
parser.add_argument("--validation", action="store_true")
parser.add_argument("sets", nargs="*", metavar="SET", help="by default all")
arguments = parser.parse_args()
measures = VALIDATION if arguments.validation else TEST
if unknown := set(arguments.sets) - set(measures):
    parser.error(f"the sets are {', '.join(measures)}; got {', '.join(unknown)}")
if set(arguments.tools) & set(PEERS) and not arguments.peers:
    parser.error("dlib and mediapipe need --peers")
for name in arguments.tools:
    tool = partial(jaxface.analyze_many, model=name)
    if name in PEERS:
        tool = PeerTool(name, peer_python(arguments.peers), arguments.data)
    for part in arguments.sets or measures:
        if name in MODELS or part not in ("ferplus", "turned", "utkface"):  # the peers take only files
            figures = {key: round(float(value), 2) for key, value in measures[part](tool, arguments.data).items()}
            print(json.dumps({"tool": name, "set": part, **figures}), flush=True)
