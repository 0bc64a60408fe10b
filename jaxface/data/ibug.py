"""Photos with `.pts` files: 300-W (Sagonas et al.) and the 68-point conversion of WFLW (Wu et al.)."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from jaxface.data.records import LabelledFace

_FOLDERS = {"train": ("afw", "helen/trainset", "lfpw/trainset"), "test": ("helen/testset", "lfpw/testset")}
_EYELIDS = (37, 38, 40, 41, 43, 44, 46, 47)


def read_pts(path: Path) -> np.ndarray:
    """The points between the braces. The file counts from 1."""
    body = path.read_text().partition("{")[2].partition("}")[0]
    return np.array(body.split(), np.float32).reshape(-1, 2) - 1


def read_300w(root: Path, split: str) -> list[LabelledFace]:
    """`train`, or `test`: the "common" set."""
    faces = [face for folder in _FOLDERS[split] for face in _read_folder(root / folder)]
    # `123_1` and `123_2` are two faces of one photo; LFPW's `image_0001` is a photo of its own.
    return [f if f.group.startswith("image_") else replace(f, group=f.group.split("_")[0]) for f in faces]


def read_wflw68(root: Path) -> list[LabelledFace]:
    """The conversion drew the eyelids too narrow. A name is a WIDER FACE photo's, then the face's position."""
    return [replace(f, group=f.group.rsplit("_", 2)[0], unreliable=_EYELIDS) for f in _read_folder(root)]


def _read_folder(folder: Path) -> list[LabelledFace]:
    photos = sorted(path for path in folder.iterdir() if path.suffix in (".jpg", ".png"))
    return [LabelledFace(path, path.stem, read_pts(path.with_suffix(".pts"))) for path in photos]
