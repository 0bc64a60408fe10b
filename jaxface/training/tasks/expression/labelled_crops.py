"""The faces of photos with a class each, cropped as the pipeline crops them, and the task of learning them."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path

import numpy as np

from jaxface.data.own import DataSet
from jaxface.data.records import ClassedPhoto
from jaxface.io.errors import MediaError
from jaxface.models.tree import NOBODY
from jaxface.runtime.photos import map_photos
from jaxface.stages.faces import Faces
from jaxface.training.image_store import store_images
from jaxface.training.tasks.expression.cropping import cropping_analyzer
from jaxface.training.tasks.expression.task import Arrays, ExpressionTask, Network

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class LabelledCrops:
    classes: tuple[str, ...]
    photos: Sequence[ClassedPhoto]
    crops: Arrays
    cached: bool = False
    """`crops` holds `cache_views` of each crop instead."""

    @property
    def labels(self) -> np.ndarray:
        return np.array([self.classes.index(photo.label) for photo in self.photos])

    @property
    def people(self) -> np.ndarray:
        """Each photo's subject as a number, from 0 in name order."""
        numbers = {name: number for number, name in enumerate(sorted({photo.subject for photo in self.photos} - {""}))}
        return np.array([numbers.get(photo.subject, NOBODY) for photo in self.photos], np.int32)

    def plain(self, mask: np.ndarray) -> np.ndarray:
        """The undistorted inputs of some photos."""
        return np.stack([crop[0] if self.cached else crop for crop in compress(self.crops, mask)])

    def task(self, network: Network, held: np.ndarray, *, tree: bool, mirror: bool, smoothing: float) -> ExpressionTask:
        """Learn all but the `held` photos. Rare classes are drawn more often than their share."""
        labels, count = self.labels, len(self.classes)
        shares, rarity = (
            (1 - smoothing) * np.eye(count) + smoothing / count,
            1 / np.bincount(labels[~held])[labels[~held]],
        )
        return ExpressionTask(
            replace(network.config, classes=self.classes),
            training=(list(compress(self.crops, ~held)), shares[labels[~held]].astype(np.float32)),
            validation=(self.plain(held), labels[held]),
            chances=np.sqrt(rarity) / np.sqrt(rarity).sum(),
            people=self.people[~held] if tree else None,
            mirror=mirror,
            cached=self.cached,
        )


def classes_of(data: DataSet[ClassedPhoto]) -> tuple[str, ...]:
    return tuple(sorted({photo.label for photo in data.records}, key=str.casefold))


def crop_faces(data: DataSet[ClassedPhoto], shape: tuple[int, ...], near: Path) -> LabelledCrops:
    """Crops of `shape` from the photos with exactly one face, kept on the disk of `near`."""
    _log.info(f"finding the faces in {len(data.records)} photos")
    photos = []

    def crops() -> Iterator[np.ndarray]:
        for photo, face in only_faces(data, shape=shape):
            photos.append(photo)
            yield np.asarray(face.outputs["crop"])

    return LabelledCrops(classes_of(data), photos, store_images(crops(), near))


def only_faces(
    data: DataSet[ClassedPhoto], run: Path | None = None, shape: tuple[int, ...] | None = None
) -> Iterator[tuple[ClassedPhoto, Faces]]:
    """The photos with exactly one face, and that face from a `cropping_analyzer`. The others are reported."""
    paths = [photo.path for photo in data.records]
    results = map_photos(cropping_analyzer(run, shape), paths, data.read, lambda path, pixels, faces: faces)
    for photo, found in zip(data.records, results, strict=True):
        if isinstance(found, MediaError):
            _log.warning(f"left out {photo.path}: {found.reason}")
        elif len(found) != 1:
            _log.warning(f"left out {photo.path}: " + (f"{len(found)} faces" if found else "no face"))
        else:
            yield photo, found[0]
