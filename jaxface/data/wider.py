"""WIDER FACE (Yang et al.), with five points for a face where `train_5pt.csv` has them (Deng et al.)."""

import csv
from collections import defaultdict
from pathlib import Path

import numpy as np

from jaxface.data.records import LabelledFace, LabelledPhoto

_INVALID = 7


def read_wider(root: Path) -> list[LabelledPhoto]:
    """The training photos. Boxes marked invalid, or without area, become `doubtful`."""
    five = _read_points(root / "train_5pt.csv")
    lines = iter((root / "wider_face_split" / "wider_face_train_bbx_gt.txt").read_text().strip().splitlines())
    photos = []
    for name in lines:
        count = int(next(lines))
        # A photo without faces still has one row, of zeros.
        rows = np.array([next(lines).split() for _ in range(max(count, 1))], np.float32)[:count]
        boxes = np.column_stack([rows[:, :2], rows[:, :2] + rows[:, 2:4]]) - 0.5
        good = (rows[:, _INVALID] == 0) & (rows[:, 2:4] > 0).all(axis=1)
        points = np.array([_points_of(box, five[name]) for box in boxes[good]], np.float32).reshape(-1, 5, 2)
        path = root / "WIDER_train" / "images" / name
        photos.append(LabelledPhoto(path, path.stem, boxes[good], points, boxes[~good]))
    return photos


def faces_with_points(photos: list[LabelledPhoto]) -> list[LabelledFace]:
    """Each face that has its five points."""
    return [
        LabelledFace(photo.path, photo.group, points, box=box)
        for photo in photos
        for box, points in zip(photo.boxes, photo.points, strict=True)
        if np.isfinite(points).all()
    ]


def _read_points(path: Path) -> dict[str, list[np.ndarray]]:
    rows = defaultdict(list)
    if path.exists():
        with path.open(newline="") as file:
            for name, *numbers in list(csv.reader(file))[1:]:
                rows[name].append(np.array(numbers, np.float32))
    return rows


def _points_of(box: np.ndarray, rows: list[np.ndarray]) -> np.ndarray:
    for row in rows:
        if np.abs(row[:4] - box).max() < 2 + 0.1 * (box[2] - box[0]) and (row[4:] >= 0).all():
            return row[4:].reshape(5, 2)
    return np.full((5, 2), np.nan)
