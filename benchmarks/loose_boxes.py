"""The landmarks' error on 300-W when `measure` starts from other detectors' boxes, beside that from jaxface's own.

python benchmarks/loose_boxes.py --data DIR --peers ENV
"""

import argparse
import json
import subprocess
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from suite.peers import peer_python

import jaxface
from jaxface.data.ibug import read_300w
from jaxface.data.records import LabelledFace
from jaxface.evaluation.matching import match_shape
from jaxface.evaluation.scores import shape_errors
from jaxface.io.photos import read_photo
from jaxface.training import augment

DETECT = """
import json, sys, cv2, dlib, yuface
hog = dlib.get_frontal_face_detector()
for path in sys.stdin.read().splitlines():
    theirs = [[b.left(), b.top(), b.right(), b.bottom()] for b in hog(cv2.imread(path, 0), 0)]
    yunet = [[x, y, x + w, y + h] for x, y, w, h in yuface.detect(cv2.imread(path))[1].tolist()]
    print(json.dumps({"dlib": theirs, "yunet": yunet}))
"""


def peer_boxes(faces: list[LabelledFace], python: Path) -> dict[str, list[np.ndarray]]:
    lines = subprocess.check_output([python, "-c", DETECT], input="\n".join(str(f.path) for f in faces), text=True)
    photos = list(map(json.loads, lines.splitlines()))
    return {name: [np.reshape(found[name], (-1, 4)) for found in photos] for name in photos[0]}


def aligned(face: LabelledFace, image: np.ndarray, margin: float, rise: float) -> tuple[LabelledFace, np.ndarray]:
    """A level image of 128x128, `margin` times as wide as the points, with its centre `rise` sides above theirs."""
    side, (dx, dy) = np.ptp(face.points, axis=0).max(), face.points[45] - face.points[36]
    centre = (face.points.min(axis=0) + face.points.max(axis=0)) / 2 - [0, rise * side]
    matrix = augment.view_matrix(centre, margin * side, np.arctan2(dy, dx), 128)
    points = augment.move_points(matrix, face.points).astype(np.float32)
    return replace(face, points=points), augment.warp(image, matrix, 128, border=cv2.BORDER_REFLECT)


def compare(model: str, faces: list[LabelledFace], images: list[np.ndarray], boxes: list[np.ndarray]) -> dict:
    """Over the faces that have a box and that jaxface finds too."""
    results = jaxface.analyze_many(images, model=model), jaxface.analyze_many(images, model=model, boxes=boxes)
    rows = [
        (face.points, own.landmarks[index], given.landmarks[0])
        for face, own, given in zip(faces, *results, strict=True)
        if given and (index := match_shape(own.boxes, face.points)) is not None
    ]
    true, *found = map(np.array, zip(*rows, strict=True))
    own, given = (round(float(shape_errors(shapes, true).mean()), 3) for shapes in found)
    return {"faces": len(rows), "nme_own_boxes": own, "nme": given}


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("--data", type=Path, required=True)
parser.add_argument("--peers", type=Path, required=True, help="an environment for the peers, made on the first run")
parser.add_argument("--models", nargs="+", default=["fast", "accurate"])
arguments = parser.parse_args()

faces = read_300w(arguments.data / "300w", "test")
images, cases = [read_photo(face.path) for face in faces], {}
for name, boxes in peer_boxes(faces, peer_python(arguments.peers)).items():
    matches = [match_shape(own, face.points) for own, face in zip(boxes, faces, strict=True)]
    cases[name] = faces, images, [own[[] if i is None else [i]] for own, i in zip(boxes, matches, strict=True)]
for name, frame in {"aligned, tight": (1.15, 0.1), "aligned, with hair": (1.9, 0.12)}.items():
    pairs = [aligned(face, image, *frame) for face, image in zip(faces, images, strict=True)]
    cases[name] = *map(list, zip(*pairs, strict=True)), [np.array([[0, 0, 127, 127]])] * len(faces)
for model in arguments.models:
    for name, case in cases.items():
        print(json.dumps({"model": model, "boxes": name, **compare(model, *case)}), flush=True)
