"""The five-point faces of Sun, Wang and Tang."""

from pathlib import Path

import numpy as np

from jaxface.data.records import LabelledFace


def read_sun5(root: Path, split: str) -> list[LabelledFace]:
    """`train` or `test`. A row is `path left right top bottom x y ...`, counted from 0."""
    faces = []
    for row in filter(str.strip, (root / f"{split}ImageList.txt").read_text().splitlines()):
        name, *numbers = row.replace("\\", "/").split()
        values = np.array(numbers, np.float32)
        faces.append(LabelledFace(root / name, name, values[4:].reshape(5, 2), box=values[[0, 2, 1, 3]]))
    return faces
