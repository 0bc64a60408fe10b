"""The data of Huang et al.'s experiments, split as they split it, and FER+ beside it."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxface.data import ferplus
from jaxface.data.expression_sets import read_ck_plus, read_raf_db
from jaxface.data.records import ClassedPhoto
from jaxface.io.photos import read_photo
from jaxface.papers.lbp_capsules.haar import haar_crop
from jaxface.papers.lbp_capsules.task import distort
from jaxface.training.script import log

_COPIES, _TRAINING_SHARE = 4, 0.7

Crops = tuple[np.ndarray, np.ndarray]


class Protocol(NamedTuple):
    classes: tuple[str, ...]
    training: Crops
    """Crops, and each class's share."""
    watched: Crops
    """Crops and labels for the curves."""
    test: Crops
    augmented: bool = False
    """The crops were distorted before the split, and are not again."""

    def thinned(self, most: int) -> "Protocol":
        """About `most` crops of each part."""
        parts = [tuple(array[:: max(1, len(array) // most)] for array in part) for part in self[1:4]]
        return self._replace(training=parts[0], watched=parts[1], test=parts[2])


def fer_plus(root: Path) -> Protocol:
    """The standard split. The curves follow the validation set."""
    training, validation, test = (ferplus.read_ferplus(root, part) for part in ("train", "validation", "test"))
    return Protocol(ferplus.CLASSES, training.shares(), validation.majority(), test.majority())


def ck_plus(root: Path) -> Protocol:
    """70:30 at random after augmentation, so copies of one photo are on both sides."""
    classes, (crops, labels) = _cropped(read_ck_plus(root, neutral=True), root)
    rng = np.random.default_rng(0)
    crops = np.concatenate([crops, *([distort(rng, crop) for crop in crops] for _ in range(_COPIES))])
    labels = np.tile(labels, _COPIES + 1)
    training, held = np.split(rng.permutation(len(crops)), [round(_TRAINING_SHARE * len(crops))])
    test = crops[held], labels[held]
    return Protocol(classes, (crops[training], _one_hot(labels[training], classes)), test, test, augmented=True)


def raf_db(root: Path) -> Protocol:
    """The official split."""
    training = read_raf_db(root, "train")
    classes, (crops, labels) = _cropped(training + read_raf_db(root, "test"), root)
    count = len(training)
    test = crops[count:], labels[count:]
    return Protocol(classes, (crops[:count], _one_hot(labels[:count], classes)), test, test)


PROTOCOLS = {"fer+": fer_plus, "ck+": ck_plus, "raf-db": raf_db}


def _cropped(photos: Sequence[ClassedPhoto], root: Path) -> tuple[tuple[str, ...], Crops]:
    if not photos:
        raise ValueError(f"{root} holds no labelled photos; name the folder of the data set itself")
    classes = tuple(sorted({photo.label for photo in photos}))
    crops, found = zip(*(haar_crop(read_photo(photo.path)) for photo in photos), strict=True)
    log.info(f"the Haar cascade found a face in {sum(found)} of {len(photos)} photos; the others are used whole")
    return classes, (np.stack(crops), np.array([classes.index(photo.label) for photo in photos]))


def _one_hot(labels: np.ndarray, classes: tuple[str, ...]) -> np.ndarray:
    return np.eye(len(classes), dtype=np.float32)[labels]
