"""FDDB (Jain and Learned-Miller): an ellipse around every face."""

from pathlib import Path

import numpy as np

from jaxface.data.records import LabelledPhoto


def read_fddb(root: Path) -> list[LabelledPhoto]:
    """The photos of every fold that is present, with the box around each ellipse."""
    photos = []
    for fold in sorted(path for path in (root / "FDDB-folds").iterdir() if path.stem.endswith("ellipseList")):
        lines = iter(fold.read_text().strip().splitlines())
        for name in lines:
            rows = np.array([next(lines).split()[:5] for _ in range(int(next(lines)))], np.float32)
            major, minor, cos, sin = rows[:, 0], rows[:, 1], np.cos(rows[:, 2]), np.sin(rows[:, 2])
            half = np.column_stack([np.hypot(major * cos, minor * sin), np.hypot(major * sin, minor * cos)])
            photos.append(
                LabelledPhoto(root / f"{name}.jpg", name, np.hstack([rows[:, 3:] - half, rows[:, 3:] + half]))
            )
    return photos
