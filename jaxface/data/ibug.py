"""Photos with `.pts` files: 300-W (Sagonas et al.) and the 68-point conversion of WFLW (Wu et al.)."""

import logging
import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from jaxface.data.records import LabelledFace, photos_in

_log = logging.getLogger(__name__)

_FOLDERS = {"train": ("afw", "helen/trainset", "lfpw/trainset"), "test": ("helen/testset", "lfpw/testset")}
_TEST_SETS, _TRAINING_SETS = {"ibug", "300w"}, {"afw", "helen", "lfpw", "trainset"}
_EYELIDS = (37, 38, 40, 41, 43, 44, 46, 47)


def read_pts(path: Path) -> np.ndarray:
    """The points between the braces. The file counts from 1."""
    body = path.read_text(errors="replace").partition("{")[2].partition("}")[0]
    try:
        return np.array(body.split(), np.float32).reshape(-1, 2) - 1
    except ValueError:
        raise ValueError(f"{path} must hold rows of two numbers between braces") from None


def read_pts_folder(root: Path, part: str, *, all_test_sets: bool = True) -> list[LabelledFace]:
    """Every photo in and below `root`, with the 68 points in the `.pts` file of its name.

    300-W's test sets are the `test` part and are never trained on: `testset` and, with `all_test_sets`, `ibug` and
    `300W`, all in any letter case.
    """
    photos, faces = photos_in(root), []
    folders = {path: path.parent.relative_to(root).parts for path in photos}
    tests = _test_photos(folders) if all_test_sets else {path for path in photos if "testset" in folders[path]}
    if tests and part == "train" and all_test_sets:
        _log.info(f"{len(tests)} photos in folders named testset, ibug or 300W are kept for `jaxface evaluate`")
    for path in (path for path in photos if not tests or (path in tests) == (part == "test")):
        if not (file := next(filter(Path.exists, map(path.with_suffix, (".pts", ".PTS"))), None)):
            raise ValueError(f"{path} has no {path.stem}.pts beside it")
        points = read_pts(file)
        if len(points) != 68 or not np.isfinite(points).all():
            raise ValueError(f"{file} must hold 68 points; it has {np.isfinite(points).all(axis=1).sum()}")
        faces.append(LabelledFace(path, _photo_name(path), points))
    return faces


def _test_photos(folders: dict[Path, tuple[str, ...]]) -> set[Path]:
    """A folder `300W` or `ibug` that holds training sets, or all of the photos, is named after the whole collection."""
    places = {path: tuple(name.casefold() for name in names) for path, names in folders.items()}
    below = defaultdict(list)
    for place in set(places.values()):
        for depth in range(len(place)):
            below[place[: depth + 1]].append(place)
    every = len(set(places.values()))
    test_sets = {
        folder
        for folder, inside in below.items()
        if folder[-1] == "testset"
        or (
            folder[-1] in _TEST_SETS
            and len(inside) < every
            and not any(_TRAINING_SETS.intersection(place[len(folder) :]) for place in inside)
        )
    }
    tests = {place for folder in test_sets for place in below[folder]}
    return {path for path, place in places.items() if place in tests}


def _photo_name(path: Path) -> str:
    """`123_1` and `123_2` are two faces of one photo; LFPW's `image_0001` is a photo of its own."""
    return numbered[1] if (numbered := re.fullmatch(r"(\d+)_\d{1,2}", path.stem)) else path.stem


def read_300w(root: Path, split: str) -> list[LabelledFace]:
    """`train`, or `test`: the "common" set."""
    return [face for folder in _FOLDERS[split] for face in read_pts_folder(root / folder, split)]


def read_wflw68(root: Path) -> list[LabelledFace]:
    """The conversion drew the eyelids too narrow. A name is a WIDER FACE photo's, then the face's position."""
    return [replace(f, group=f.group.rsplit("_", 2)[0], unreliable=_EYELIDS) for f in read_pts_folder(root, "train")]
