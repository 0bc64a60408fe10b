"""How each data set is split for the comparison of the two heads, and how much of a backbone learns from it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import NamedTuple

import numpy as np

from jaxface.data.records import ClassedPhoto
from jaxface.training.tasks.expression.cross_validation import assign_folds

Photos = Sequence[ClassedPhoto]

_PALSY_TEST_SHARE = 40 / 308
_CLIP_FOLDS = 6


class Trial(NamedTuple):
    """One run of each head."""

    series: str
    fold: int
    tests: Mapping[str, np.ndarray]
    """Masks of the photos to score: of `unseen` people, of `seen` ones, or both. All the others are trained on."""
    seed: int = 0

    @property
    def held(self) -> np.ndarray:
        return np.any(list(self.tests.values()), axis=0)


@dataclass(frozen=True)
class Plan:
    trials: Callable[[Photos], Iterator[Trial]]
    folds: int
    """The parts that a series splits the photos into. Only recorded, so that no other run is mixed in."""
    steps: int
    frozen_stages: int = 0
    mirror: bool = True
    batch_size: int = 32
    crop_sizes: Mapping[str, int] = field(default_factory=dict)
    """For the backbones that do not get their usual one."""
    views: int | None = None
    """Cached for each face, where stages are frozen."""
    validation: Callable[[Photos], np.ndarray] | None = None
    """The photos on which the rates and the steps are chosen. Without it they are fixed."""


def ravdess(folds: int, seeds: int) -> Plan:
    """One fold's worth of actors is for validation. Each seed deals the others into `folds` folds anew.

    A run holds out one fold of actors and a sixth of everyone else's clips, so it gives both figures.
    """

    def validation(photos: Photos) -> np.ndarray:
        return _by_person(photos, folds + 1) == 0

    def trials(photos: Photos) -> Iterator[Trial]:
        tested = ~validation(photos)
        for seed in range(seeds):
            people, clips = np.full(len(photos), -1), _by_clip(photos, _CLIP_FOLDS, seed)
            people[tested] = _by_person(list(compress(photos, tested)), folds, seed)
            for fold in range(folds):
                tests = {"unseen": people == fold, "seen": tested & (people != fold) & (clips == fold)}
                yield Trial(f"seed-{seed}", fold, tests, seed)

    # At these sizes the last two stages of every backbone have maps of 8x8 or less, which a CPU can afford.
    sizes = {"resnet18": 64, "resnet34": 64, "vgg16": 64, "inception_v3": 91}
    return Plan(trials, folds, steps=150, frozen_stages=3, crop_sizes=sizes, validation=validation)


def ck_plus(folds: int) -> Plan:
    """As in the paper: folds of people, and then folds of frames."""

    def trials(photos: Photos) -> Iterator[Trial]:
        frames = assign_folds(range(len(photos)), folds, seed=0, kinds=[photo.label for photo in photos])
        for name, split in (("unseen", _by_person(photos, folds)), ("seen", frames)):
            yield from (Trial(name, fold, {name: split == fold}) for fold in range(folds))

    return Plan(trials, folds, steps=1000)


def palsy() -> Plan:
    """One test set of whole patients, in about the paper's share: 40 photos of 308."""

    def trials(photos: Photos) -> Iterator[Trial]:
        folds = min(round(1 / _PALSY_TEST_SHARE), len({photo.subject for photo in photos}))
        yield Trial("unseen", 0, {"unseen": _by_person(photos, folds) == 0})

    return Plan(trials, folds=2, steps=500, mirror=False)


def _by_person(photos: Photos, folds: int, seed: int = 0) -> np.ndarray:
    return assign_folds([photo.subject for photo in photos], folds, seed)


def _by_clip(photos: Photos, folds: int, seed: int) -> np.ndarray:
    """A file is named after its clip, then `_` and the frame. Each person's clips of a class are dealt out evenly."""
    clips = [(photo.subject, photo.path.stem.rpartition("_")[0]) for photo in photos]
    return assign_folds(clips, folds, seed, kinds=[(photo.subject, photo.label) for photo in photos])
