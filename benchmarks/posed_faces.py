"""What `fast` calls sad and angry faces with closed lips, and calm studio portraits; with and without its reader.

    python benchmarks/posed_faces.py --data DIR

The sad and angry faces are made: 300-W's resting test faces get the brows and eyes of RAVDESS's last twelve actors,
and a warped mouth. The portraits are the frontal ones of the half of MUCT's people that the reader never saw.
"""

import argparse
import json
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

import jaxface
from jaxface.data import muct
from jaxface.data.ferplus import CLASSES
from jaxface.data.ibug import read_300w
from jaxface.data.ict import read_ict
from jaxface.training.tasks.expression.model_labels import ravdess_halves
from jaxface.training.tasks.expression_reader.samples import Actors, Seen, resting_portraits, see
from jaxface.training.tasks.expression_reader.task import read

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("--data", type=Path, required=True)
data = parser.parse_args().data
head: Any = jaxface.load().heads["expression"]


def report(name: str, seen: Seen) -> None:
    for kind, logits in (("the network alone", seen.logits), ("with the reader", read(head.reader, seen))):
        calls = Counter(CLASSES[label] for label in logits.argmax(axis=1))
        percent = {label: round(100 * count / len(logits), 1) for label, count in calls.most_common()}
        print(json.dumps({"faces": name, "count": len(logits), "by": kind, "called": percent}))


frames = [frame for frame in ravdess_halves(data / "ravdess")[1] if frame.label in ("neutral", "sadness", "anger")]
actors = Actors(frames, see(frame.path for frame in frames), read_ict(data / "ict_facekit"))
photos = [face.path for face in read_300w(data / "300w", "test")]
images, labels = actors.lend(resting_portraits(photos, see(photos)), 1, closed=True)
posed = see(images)
for label in np.unique(labels):
    report(f"made: {CLASSES[label]}", posed.only(labels[posed.photos] == label))
studio = [face.path for face in muct.read_muct(data / "muct") if muct.camera(face) == "a" and not int(face.group) % 2]
report("muct", see(studio))
