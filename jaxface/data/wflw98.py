"""Faces of WFLW (Wu et al.) with its own 98 points, which include the pupils."""

import csv
from pathlib import Path

import numpy as np

from jaxface.data.records import LabelledFace

_TO_68 = np.r_[0:33:2, 33:38, 42:47, 51:60, 60, 61, 63, 64, 65, 67, 68, 69, 71, 72, 73, 75, 76:96]
_LIDS = np.array([37, 38, 40, 41, 43, 44, 46, 47])
_LID_MIDDLES = np.array([62, 62, 66, 66, 70, 70, 74, 74])


def read_wflw98(root: Path) -> list[LabelledFace]:
    """The faces with 68 points and pupils. The brows follow their upper edge, unlike those of 300-W."""
    with (root / "labels.csv").open(newline="") as file:
        _, *rows = csv.reader(file)
    faces = []
    for path, photo, *numbers in rows:
        points = np.array(numbers, np.float32).reshape(98, 2)
        shape = points[_TO_68]
        # WFLW marks the quarters of a lid and 300-W its thirds.
        shape[_LIDS] += (points[_LID_MIDDLES] - shape[_LIDS]) / 3
        faces.append(LabelledFace(root / path, photo, shape, unreliable=tuple(range(17, 27)), pupils=points[96:]))
    return faces
