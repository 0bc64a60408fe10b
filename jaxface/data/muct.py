"""MUCT (Milborrow, Morkel and Nicolls): sharp photos of 276 people, each from five cameras at once."""

import csv
from pathlib import Path

import numpy as np

from jaxface.data.records import LabelledFace

_PUPILS, _NOSE_AND_MOUTH = [31, 36], [67, 48, 54]


def read_muct(root: Path) -> list[LabelledFace]:
    """Five points and the pupils, grouped by person. The file counts from the photo's middle, with y up."""
    with (root / "muct-landmarks" / "muct76.csv").open(newline="") as file:
        _, *rows = csv.reader(file)
    faces = []
    for name, _, *numbers in rows:
        five = np.array(numbers, np.float32).reshape(76, 2)[_PUPILS + _NOSE_AND_MOUTH]
        mirrored, incomplete = name.startswith("ir"), not five[:2].any(axis=1).all()
        if not mirrored and not incomplete:
            five = (five * [1, -1] + [240, 320]).astype(np.float32)
            faces.append(LabelledFace(root / "jpg" / f"{name}.jpg", name[1:4], five, pupils=five[:2]))
    return faces


def camera(face: LabelledFace) -> str:
    """`a` is in front, `b` and `c` are ever further to one side, `d` is above and `e` below."""
    return face.path.name[5]
