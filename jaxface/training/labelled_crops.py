"""The faces of photos with a class each, cropped as the pipeline crops them, and the task of learning them."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path

import jax
import numpy as np

from jaxface import ops
from jaxface.data.own import DataSet
from jaxface.data.records import ClassedPhoto
from jaxface.io.errors import MediaError
from jaxface.models.tree import NOBODY
from jaxface.pipeline.analyzer import Found, get_analyzer
from jaxface.pipeline.face import cut_expression
from jaxface.pipeline.patch import Patch, Window
from jaxface.pipeline.photos import map_photos
from jaxface.pipeline.stages import cut_patch
from jaxface.training.expression import Arrays, ExpressionTask, Network
from jaxface.training.image_store import store_images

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
        for photo, _, crop in only_faces(data, shape=shape):
            photos.append(photo)
            yield crop

    return LabelledCrops(classes_of(data), photos, store_images(crops(), near))


def only_faces(
    data: DataSet[ClassedPhoto], run: Path | None = None, shape: tuple[int, ...] | None = None
) -> Iterator[tuple[ClassedPhoto, Found, np.ndarray]]:
    """The photos with exactly one face, that face and its uint8 crop. The others are reported."""

    def finish(_: Path, pixels: np.ndarray, found: list[Found]) -> list[tuple[Found, np.ndarray]]:
        return [(face, _crop(pixels, face, shape)) for face in found]

    results = map_photos(get_analyzer(expression=run), [photo.path for photo in data.records], data.read, finish)
    for photo, found in zip(data.records, results, strict=True):
        if isinstance(found, MediaError):
            _log.warning(f"left out {photo.path}: {found.reason}")
        elif len(found) != 1:
            _log.warning(f"left out {photo.path}: " + (f"{len(found)} faces" if found else "no face"))
        else:
            yield photo, *found[0]


def _crop(pixels: np.ndarray, face: Found, shape: tuple[int, ...] | None) -> np.ndarray:
    crop = face.measurement.expression_crop
    if shape and shape != crop.shape:
        crop = _cut(*cut_patch(pixels, face.measurement.geometry.view), shape=shape)
    return np.round(255 * np.asarray(crop)).astype(np.uint8)


@jax.jit(static_argnames="shape")
def _cut(patch: jax.Array, window: Window, view: ops.View, shape: tuple[int, ...]) -> jax.Array:
    return cut_expression(Patch(patch / 255), window, window.to_patch(view), shape)
