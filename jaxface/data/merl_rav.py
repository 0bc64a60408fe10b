"""MERL-RAV (Kumar et al.): 68 points, and whether each can be seen, on photos of AFLW (Koestinger et al.)."""

import csv
from pathlib import Path

import numpy as np

from jaxface.data.ibug import read_pts
from jaxface.data.records import LabelledFace, photos_in


def read_merl_rav(root: Path, split: str) -> list[LabelledFace]:
    """`train` or `test`. A file has (-x, -y) for a covered point, and (-1, -1) for one that the head hides."""
    faces = []
    for path in (path for folder in sorted(root.glob(f"*/{split}set")) for path in photos_in(folder)):
        written = read_pts(path.with_suffix(".pts")) + 1
        away = (written == -1).all(axis=1)
        covered = (written < 0).all(axis=1) & ~away
        points = np.where(covered[:, None], -written, written) - 1
        points[away] = np.nan
        faces.append(
            LabelledFace(path, path.stem.split("_")[0], points, covered=_indices(covered), turned_away=_indices(away))
        )
    if not faces:
        raise ValueError(f"there are no photos in {root}/*/{split}set")
    return faces


def read_yaws(root: Path) -> dict[Path, float]:
    """AFLW's yaw for each photo, in degrees."""
    with (root / "yaw.csv").open(newline="") as file:
        return {root / row["path"]: float(row["yaw_deg"]) for row in csv.DictReader(file)}


def _indices(mask: np.ndarray) -> tuple[int, ...]:
    return tuple(np.flatnonzero(mask).tolist())
