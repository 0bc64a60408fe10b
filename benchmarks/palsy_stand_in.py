"""The flat softmax against the tree, on a stand-in for the palsy photos of Peng, Zhang and Hu: 308 of 49 people.

    python benchmarks/palsy_stand_in.py --data DIR --out RUN

Each person is a resting face of 300-W, on which seven expressions of a RAVDESS actor are laid. RUN/patients has them.
"""

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image

from jaxface.data.expression_sets import read_labels
from jaxface.data.own import DataSet
from jaxface.data.patients import read_patients
from jaxface.papers.tree_softmax import protocols
from jaxface.papers.tree_softmax.experiment import compare_heads
from jaxface.training.run_folder import claim, write_results
from jaxface.training.script import base_parser
from jaxface.training.tasks.expression.cross_validation import assign_folds
from jaxface.training.tasks.expression_reader.samples import portraits, resting_portraits, see
from jaxface.training.tasks.expression_reader.transfers import Portrait, resting_face, transfer

PEOPLE, PHOTOS, FOLDS, STEPS = 49, 308, 8, 100
ACTIONS = "angry", "disgust", "fearful", "happy", "neutral", "sad", "surprised"


@cache
def faces_in(*paths: Path) -> list[Portrait]:
    return list(portraits(paths, see(paths)))


def write_patients(data: Path, folder: Path) -> None:
    """A person's folder is named after their actor, then `-` and a number."""
    frames, rng = read_labels(data / "ravdess" / "labels.csv"), np.random.default_rng(0)
    actors = sorted({frame.subject for frame in frames})
    photos = sorted((data / "300w" / "helen" / "trainset").glob("*_1.jpg"))
    people = resting_portraits(photos, see(photos))[:PEOPLE]
    kept = rng.permutation(PEOPLE * len(ACTIONS)).reshape(PEOPLE, -1) < PHOTOS
    for number, (person, wanted) in enumerate(zip(people, kept, strict=True)):
        actor = actors[number % len(actors)]
        acted = {name: [f.path for f in frames if (f.subject, f.label) == (actor, name)] for name in ACTIONS}
        rest, patient = resting_face(faces_in(*acted["neutral"])), folder / f"{actor}-{number}"
        patient.mkdir(parents=True, exist_ok=True)
        for name in np.array(ACTIONS)[wanted]:
            # In name order, the clips of strong intensity come last.
            strong = faces_in(*acted[name][-8:])
            Image.fromarray(transfer(strong[rng.integers(len(strong))], rest, person, 1).image).save(
                patient / f"{name}.png"
            )


def trials(photos: protocols.Photos) -> Iterator[protocols.Trial]:
    """People who share an actor share a fold."""
    folds = assign_folds([photo.subject.rpartition("-")[0] for photo in photos], FOLDS, seed=0)
    return (protocols.Trial("unseen", fold, {"unseen": folds == fold}, seed=fold) for fold in range(FOLDS))


arguments = base_parser(__doc__).parse_args()
claim(arguments.out, {"kind": "palsy stand-in", "quick": arguments.quick})
write_patients(arguments.data, patients := arguments.out / "patients")
plan = replace(
    protocols.ravdess(FOLDS, 1), trials=trials, steps=2 if arguments.quick else STEPS, mirror=False, validation=None
)
results = compare_heads(DataSet(patients, read_patients(patients)), "resnet34", None, plan, arguments.out / "resnet34")
print(json.dumps(write_results(arguments.out, results)["unseen"]["tree_minus_flat"]))
