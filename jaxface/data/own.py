"""A user's folder, in whichever layout it has, for each task."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np

from jaxface.data.expression_sets import read_expression_set
from jaxface.data.ibug import read_pts_folder
from jaxface.data.records import ClassedPhoto, LabelledFace, LabelledPhoto
from jaxface.data.tfds import TfdsSet, is_tfds
from jaxface.data.wider import read_wider
from jaxface.io.photos import read_photo

R = TypeVar("R", ClassedPhoto, LabelledFace, LabelledPhoto)


@dataclass(frozen=True)
class DataSet(Generic[R]):
    root: Path
    records: Sequence[R]
    read: Callable[[Path], np.ndarray] = read_photo

    def __post_init__(self) -> None:
        if not self.records:
            raise ValueError(f"{self.root} holds no labelled photos")

    def name(self, record: R) -> str:
        """A record's photo, as from the set's folder."""
        return (record.path.relative_to(self.root) if record.path.is_relative_to(self.root) else record.path).as_posix()

    def fingerprint(self) -> str:
        """Changes with the photos' names and content and with the labels, but not when the folder moves."""
        digest = hashlib.sha256()
        for record in self.records:
            labels = [
                np.asarray(value).tolist() for name, value in vars(record).items() if name not in ("path", "where")
            ]
            digest.update(ascii((self.name(record), labels)).encode())
            digest.update(record.path.read_bytes() if record.path.is_file() else self.read(record.path).tobytes())
        return digest.hexdigest()[:16]


def expression_data(root: Path, part: str, attribute: str | None = None) -> DataSet[ClassedPhoto]:
    if is_tfds(root):
        source = TfdsSet(root, part)
        return DataSet(root, source.classed_photos(attribute), source.read)
    if attribute is not None:
        raise ValueError(f"--attribute is for a tensorflow-datasets folder; {root} has no dataset_info.json")
    return DataSet(root, read_expression_set(root, part))


def landmark_data(root: Path, part: str, *, known_sets: bool = True) -> DataSet[LabelledFace]:
    """Without `known_sets`, 300-W's test sets and AFLW2000's 3D points get no special care, as in version 0.1.0."""
    if is_tfds(root):
        source = TfdsSet(root, part)
        return DataSet(root, source.labelled_faces(catalogue=known_sets), source.read)
    return DataSet(root, read_pts_folder(root, part, all_test_sets=known_sets))


def detector_data(root: Path, part: str) -> DataSet[LabelledPhoto]:
    if is_tfds(root):
        source = TfdsSet(root, part)
        return DataSet(root, source.labelled_photos(), source.read)
    return DataSet(root, read_wider(root, part))
