"""Accuracy of the installed jaxface, with default settings and its own detections.

    python benchmarks/accuracy.py --data DIR [--validation] [SET ...]

`--validation` scores the photos held out of the training sets instead. Choose settings on those.
"""

import argparse
import json
from collections.abc import Iterator, Sequence
from pathlib import Path

import jax
import numpy as np

import jaxface
from jaxface import ops
from jaxface.data.expression_sets import read_labels
from jaxface.data.fddb import read_fddb
from jaxface.data.ferplus import CLASSES, read_ferplus
from jaxface.data.ibug import read_300w, read_wflw68
from jaxface.data.large_poses import read_300w_lp, read_aflw2000
from jaxface.data.records import LabelledFace, LabelledPhoto, split
from jaxface.data.wider import read_wider
from jaxface.pipeline.networks import load_expression
from jaxface.training.matching import match_boxes, match_shape
from jaxface.training.predict import predict

_nme, _state, _pose_error = map(jax.jit, (ops.nme_outer_eyes, ops.mouth_state, ops.pose_error_deg))


def found_faces(labelled: Sequence[LabelledFace]) -> Iterator[tuple[LabelledFace, jaxface.Faces]]:
    """Each labelled face that was found, with its result."""
    for face, faces in zip(labelled, jaxface.analyze_many(face.path for face in labelled), strict=True):
        if (index := match_shape(faces.boxes, face.points)) is not None:
            yield face, jax.tree.map(lambda part, i=index: part[i] if part.ndim else part, faces)


def landmarks(labelled: Sequence[LabelledFace]) -> dict[str, float]:
    pairs = list(found_faces(labelled))
    errors = [float(_nme(result.landmarks, face.points)) for face, result in pairs]
    return {
        "faces": len(labelled),
        "found_percent": 100 * len(pairs) / len(labelled),
        "nme": np.mean(errors),
        "nme_median": np.median(errors),
        "mouth_state_percent": 100 * np.mean([result.mouth_state == _state(face.points) for face, result in pairs]),
    }


def pose(labelled: Sequence[LabelledFace]) -> dict[str, float]:
    pairs = list(found_faces(labelled))
    errors = np.array([_pose_error(result.pose, ops.Pose(*face.pose_deg)) for face, result in pairs])
    bands = np.digitize([abs(face.pose_deg[0]) for face, _ in pairs], [30, 60])
    return {
        "faces": len(labelled),
        "found_percent": 100 * len(pairs) / len(labelled),
        "error_deg": errors.mean(),
        **dict(zip(ops.Pose._fields, errors.mean(axis=0), strict=True)),
        **{f"error_deg_at_yaw_{name}": errors[bands == i].mean() for i, name in enumerate(("0_30", "30_60", "60_up"))},
    }


def detection(photos: Sequence[LabelledPhoto]) -> dict[str, float]:
    results = jaxface.analyze_many(photo.path for photo in photos)
    matches = [match_boxes(faces.boxes, photo.boxes) for photo, faces in zip(photos, results, strict=True)]
    hits, taken = map(np.concatenate, zip(*matches, strict=True))
    return {"faces": len(taken), "recall_percent": 100 * taken.mean(), "false_boxes": (~hits).sum()}


def likeliest_classes(photos: Sequence) -> np.ndarray:
    """The best face's class in each photo, or -1 where none is found."""
    return np.array([faces.expression_probs[0].argmax() if faces else -1 for faces in jaxface.analyze_many(photos)])


def ferplus(root: Path, part: str) -> dict[str, float]:
    images, labels = read_ferplus(root, part).majority()
    seen = {image.tobytes() for image in read_ferplus(root, "train").images}
    unseen = np.array([image.tobytes() not in seen for image in images])
    right = predict(load_expression(), images).argmax(axis=1) == labels
    recalls = {f"recall_{name}": 100 * right[labels == i].mean() for i, name in enumerate(CLASSES)}
    through = likeliest_classes(list(images))
    return {
        "faces": len(labels),
        "accuracy_percent": 100 * right.mean(),
        "repeats_of_training_images": (~unseen).sum(),
        "accuracy_without_repeats": 100 * right[unseen].mean(),
        "mean_recall": np.mean(list(recalls.values())),
        **recalls,
        "pipeline_found_percent": 100 * np.mean(through >= 0),
        "pipeline_accuracy_of_found": 100 * np.mean((through == labels)[through >= 0]),
        "pipeline_accuracy_of_all": 100 * np.mean(through == labels),
    }


def ravdess(root: Path) -> dict[str, float]:
    """Colour frames of speaking actors, in the classes that FER+ has too. No model was trained on them."""
    names = {"happy": "happiness", "surprised": "surprise", "sad": "sadness", "angry": "anger", "fearful": "fear"}
    frames = [frame for frame in read_labels(root / "labels.csv") if frame.label != "calm"]
    labels = np.array([CLASSES.index(names.get(frame.label, frame.label)) for frame in frames])
    through = likeliest_classes([frame.path for frame in frames])
    return {
        "faces": len(frames),
        "found_percent": 100 * np.mean(through >= 0),
        "accuracy_percent": 100 * np.mean(through == labels),
        **{f"recall_{CLASSES[i]}": 100 * np.mean(through[labels == i] == i) for i in np.unique(labels)},
    }


TEST = {
    "300w": lambda data: landmarks(read_300w(data / "300w", "test")),
    "aflw2000": lambda data: pose(read_aflw2000(data / "aflw2000")),
    "fddb": lambda data: detection(read_fddb(data / "fddb")),
    "ferplus": lambda data: ferplus(data / "fer2013", "test"),
    "ravdess": lambda data: ravdess(data / "ravdess"),
}
VALIDATION = {
    "300w": lambda data: landmarks(split(read_300w(data / "300w", "train"))[1]),
    "wflw68": lambda data: landmarks(split(read_wflw68(data / "wflw68"))[1]),
    "300w_lp": lambda data: pose(split(read_300w_lp(data / "300w_lp"))[1]),
    "wider_face": lambda data: detection(split(read_wider(data / "wider_face"))[1]),
    "ferplus": lambda data: ferplus(data / "fer2013", "validation"),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--validation", action="store_true")
    parser.add_argument("sets", nargs="*")
    arguments = parser.parse_args()
    measures = VALIDATION if arguments.validation else TEST
    for name in arguments.sets or measures:
        figures = {key: round(float(value), 2) for key, value in measures[name](arguments.data).items()}
        print(json.dumps({"set": name, **figures}), flush=True)
