"""WIDER FACE (Yang et al.) and lists like its own, with five points where `train_5pt.csv` has them (Deng et al.)."""

import csv
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from jaxface.data.records import LabelledFace, LabelledPhoto

_INVALID = 7
_IMAGE_FOLDERS = ("WIDER_train/images", "WIDER_val/images", "images", ".")


def read_wider(root: Path, part: str = "train") -> list[LabelledPhoto]:
    """The list holds, for each photo, its path, its number of faces and a row `x y width height ...` for each.

    Boxes marked invalid, or without area, become `doubtful`. The `test` part is the validation list if
    there is one.
    """
    five, photos, seen = _read_points(root / "train_5pt.csv"), [], {}
    listing = _find_list(root, part)
    for line, name, rows in _entries(listing):
        places = [root / folder / name for folder in _IMAGE_FOLDERS]
        if not (path := next((path for path in places if path.is_file()), None)):
            raise ValueError(f"{listing}, line {line}: there is no photo {name}")
        if seen.setdefault(path, line) != line:
            raise ValueError(f"{listing}, line {line}: {name} is in line {seen[path]} too; list all its faces once")
        if (rows[:, 2:4] < 0).all(axis=1).any():
            raise ValueError(f"{listing}, line {line}: a box of {name} has a negative width and height")
        boxes = np.column_stack([rows[:, :2], rows[:, :2] + rows[:, 2:4]]) - 0.5
        good = (rows[:, _INVALID] == 0) & (rows[:, 2:4] > 0).all(axis=1)
        points = np.array([_points_of(box, five[name]) for box in boxes[good]], np.float32).reshape(-1, 5, 2)
        photos.append(LabelledPhoto(path, path.stem, boxes[good], points, boxes[~good]))
    return photos


def _find_list(root: Path, part: str) -> Path:
    texts = sorted(path for pattern in ("*.txt", "*/*.txt") for path in root.glob(pattern) if path.name[0] != ".")
    texts = [path for path in texts if not path.name.lower().startswith(("readme", "license", "notes"))]
    lists = [path for path in texts if path.name.endswith("bbx_gt.txt")] or texts
    for word in ("val", "test") if part == "test" else ("train",):
        lists = [path for path in lists if word in path.name.lower()] or lists
    if len(lists) != 1:
        found = ", ".join(path.name for path in lists) or "none"
        raise ValueError(f'{root} must hold one .txt list of boxes, or a "train" and a "val" one; it has {found}')
    return lists[0]


def _entries(listing: Path) -> Iterator[tuple[int, str, np.ndarray]]:
    """The line, the path and the rows of each photo."""
    text = listing.read_text(encoding="utf-8-sig", errors="replace")
    lines = [(number, line.strip()) for number, line in enumerate(text.splitlines(), 1) if line.strip()][::-1]

    def numbers(expected: str, least: int, most: int) -> np.ndarray:
        number, line = lines.pop() if lines else ("the last", "")
        values = _numbers(line)
        if not least <= len(values) <= most or not np.isfinite(values).all():
            raise ValueError(f"{listing}, line {number}: expected {expected}, got {line!r}")
        return np.pad(values, (0, most - len(values)))

    while lines:
        start, name = lines.pop()
        if len(_numbers(name)):
            raise ValueError(f"{listing}, line {start}: expected a photo's path, got {name!r}; is a count too small?")
        count = int(numbers(f"the number of faces in {name}", 1, 1)[0])
        rows = [numbers(f"a box of {name}: x y width height", 4, 10) for _ in range(count)]
        if not count and lines and set(_numbers(lines[-1][1])) == {0}:  # WIDER FACE adds a row of zeros here
            lines.pop()
        yield start, name.replace("\\", "/"), np.array(rows, np.float32).reshape(-1, 10)


def _numbers(line: str) -> np.ndarray:
    try:
        return np.array(line.split(), np.float32)
    except ValueError:
        return np.zeros(0, np.float32)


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
