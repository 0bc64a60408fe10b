"""A network's accuracy on the test crops: as they are, and turned or shifted further than training showed it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jaxface.evaluation.classes import class_figures, paired_difference, spread
from jaxface.models.capsule_nets import CapsuleNet
from jaxface.models.expression import CROP_SIZE
from jaxface.papers.lbp_capsules.protocols import Protocol
from jaxface.runtime.batching import predict
from jaxface.training import augment

_PLAIN = "as they are"
_MOVES = {f"turned by {degrees} degrees": (degrees, 0) for degrees in (30, 45)} | {
    f"shifted by {pixels} pixels": (0, pixels) for pixels in (6, 10)
}
"""The smaller ones are about four of training's standard deviations."""


def score(networks: Sequence[CapsuleNet], protocol: Protocol) -> dict[str, Any]:
    """The figures of one variant over all its seeds, and each seed's accuracy under each move."""
    images, labels = protocol.test
    crops = {_PLAIN: images} | {name: moved(images, *move) for name, move in _MOVES.items()}
    found = {name: np.array([predict(net, each).argmax(axis=1) for net in networks]) for name, each in crops.items()}
    figures = class_figures(np.tile(labels, len(networks)), found[_PLAIN].ravel(), protocol.classes)
    figures["by_seed"] = {name: spread(100 * np.mean(each == labels, axis=1)) for name, each in found.items()}
    seen = {image.tobytes() for image in protocol.training[0]}
    unseen = np.array([image.tobytes() not in seen for image in images])
    if unseen.any() and not protocol.augmented:  # distorted copies are repeats that no comparison of bytes finds
        figures["accuracy_without_repeats_percent"] = 100 * np.mean((found[_PLAIN] == labels)[:, unseen])
    return figures


def differences(first: Mapping[str, Any], second: Mapping[str, Any]) -> dict[str, Any]:
    """Between two variants' `score`s, over the seeds that both have."""
    own, other = (figures.get("by_seed", {}) for figures in (first, second))
    pairs = {name: (own[name]["values"], other[name]["values"]) for name in own if name in other}
    return {name: paired_difference(a[: len(b)], b[: len(a)]) for name, (a, b) in pairs.items()}


def moved(images: np.ndarray, degrees: float, pixels: float) -> np.ndarray:
    """The crops turn left and right in turn, and shift in each of four directions in turn."""

    def move(index: int, image: np.ndarray) -> np.ndarray:
        shift = pixels * np.array([(1, 0), (0, 1), (-1, 0), (0, -1)][index % 4])
        matrix = augment.view_matrix(
            (CROP_SIZE - 1) / 2 + shift, CROP_SIZE, np.radians(degrees) * (-1) ** index, CROP_SIZE
        )
        return augment.warp_crop(image, matrix)

    return np.stack([move(*each) for each in enumerate(images)])
