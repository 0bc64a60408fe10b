"""FER2013 images (Goodfellow et al.) with the FER+ votes (Barsoum et al.)."""

import csv
from dataclasses import dataclass
from pathlib import Path

import numpy as np

CLASSES = ("neutral", "happiness", "surprise", "sadness", "anger", "disgust", "fear", "contempt")
_USAGE = {"train": "Training", "validation": "PublicTest", "test": "PrivateTest"}


@dataclass(frozen=True)
class FerSplit:
    images: np.ndarray
    """uint8 (N, 48, 48)."""
    votes: np.ndarray
    """(N, 10): the eight classes, then "unknown" and "not a face"."""

    def majority(self) -> tuple[np.ndarray, np.ndarray]:
        """Images and labels of the standard protocol: without single votes, one class has over half."""
        votes = np.where(self.votes > 1, self.votes, 0)
        labels = votes.argmax(axis=1)
        keep = (2 * votes.max(axis=1) > votes.sum(axis=1)) & (labels < len(CLASSES))
        return self.images[keep], labels[keep]

    def shares(self) -> tuple[np.ndarray, np.ndarray]:
        """Images and each class's share of the votes, where most voters saw an expression."""
        votes = self.votes[:, : len(CLASSES)]
        keep = 2 * votes.sum(axis=1) > self.votes.sum(axis=1)
        return self.images[keep], (votes[keep] / votes[keep].sum(axis=1, keepdims=True)).astype(np.float32)


def read_ferplus(root: Path, split: str) -> FerSplit:
    """Read `train`, `validation` or `test` from `fer2013.csv` and `fer2013new.csv`, joined by row."""
    images, votes = [], []
    with (root / "fer2013.csv").open(newline="") as fer, (root / "fer2013new.csv").open(newline="") as plus:
        for image, vote in zip(csv.DictReader(fer), csv.DictReader(plus), strict=True):
            if vote["Usage"] == _USAGE[split]:
                images.append(np.fromstring(image["pixels"], np.uint8, sep=" ").reshape(48, 48))
                votes.append([int(vote[name]) for name in (*CLASSES, "unknown", "NF")])
    return FerSplit(np.stack(images), np.array(votes))
