"""Expression crops of ordinary photos, model-labelled, so that a network learns more than FER2013's look."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxface.data.expression_sets import read_labels
from jaxface.data.ferplus import CLASSES
from jaxface.data.records import ClassedPhoto
from jaxface.io.photos import read_photo
from jaxface.runtime.batching import predict
from jaxface.runtime.photos import map_photos
from jaxface.training.tasks.expression.cropping import cropping_analyzer

_RAVDESS_NAMES = {"happy": "happiness", "surprised": "surprise", "sad": "sadness", "angry": "anger", "fearful": "fear"}
_SOFTENING = 2.0
"""The labeller's probabilities are those of a majority. Divided by this, its logits are about those of the votes."""


def ravdess_halves(root: Path) -> tuple[list[ClassedPhoto], list[ClassedPhoto]]:
    """The frames in FER+'s classes: those of the first twelve actors, for training, and those of the others."""
    frames = read_labels(root / "labels.csv")
    trained = sorted({frame.subject for frame in frames})[:12]
    frames = [ClassedPhoto(f.path, _RAVDESS_NAMES.get(f.label, f.label), f.subject) for f in frames]
    frames = [frame for frame in frames if frame.label in CLASSES]
    return [f for f in frames if f.subject in trained], [f for f in frames if f.subject not in trained]


def model_labelled(paths: Sequence[Path], labeller: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Every face's crop as the pipeline cuts it, a calibrated network's shares for it, and its photo's index."""
    results = map_photos(
        cropping_analyzer(), paths, read_photo, lambda path, pixels, faces: list(faces.outputs["crop"])
    )
    pairs = [(index, crop) for index, crops in enumerate(results) if isinstance(crops, list) for crop in crops]
    crops = np.stack([crop for _, crop in pairs])
    logits = (predict(labeller, crops) + predict(labeller, crops[..., ::-1])) / 2
    return crops, np.asarray(jax.nn.softmax(logits / _SOFTENING)), np.array([index for index, _ in pairs])


def partly_labelled(frames: Sequence[ClassedPhoto], labeller: Any, trust: float) -> tuple[np.ndarray, np.ndarray]:
    """Crops and shares of frames whose label is their clip's, and so gets only `trust` of the votes."""
    crops, shares, photos = model_labelled([frame.path for frame in frames], labeller)
    labels = np.eye(len(CLASSES), dtype=np.float32)[[CLASSES.index(frames[index].label) for index in photos]]
    return crops, trust * labels + (1 - trust) * shares
