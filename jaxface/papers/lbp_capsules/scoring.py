"""A network's accuracy on the test crops: as they are, and turned or shifted further than training showed it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxface.evaluation.classes import class_figures, paired_difference, spread
from jaxface.models.capsule_nets import CapsuleNet
from jaxface.models.expression import CROP_SIZE
from jaxface.papers.lbp_capsules.protocols import Protocol
from jaxface.runtime.batching import predict
from jaxface.training import augment

_MOVES = (
    {"as they are": (0, 0)}
    | {f"turned by {degrees} degrees": (degrees, 0) for degrees in (30, 45)}
    | {f"shifted by {pixels} pixels": (0, pixels) for pixels in (6, 10)}
)
"""The smaller ones are about four of training's standard deviations."""


def answers(networks: Sequence[CapsuleNet], images: np.ndarray) -> np.ndarray:
    """The class that each network gives each crop: (moves, networks, crops). The first move leaves them as they are."""
    views = (moved(images, *move) if any(move) else images for move in _MOVES.values())
    return np.array([[predict(network, view).argmax(axis=1) for network in networks] for view in views], np.uint8)


def score(found: np.ndarray, protocol: Protocol) -> dict[str, Any]:
    """From one variant's `answers`: its figures over all seeds, and each seed's accuracy under each move."""
    images, labels = protocol.test
    figures = class_figures(np.tile(labels, found.shape[1]), found[0].ravel(), protocol.classes)
    percents = 100 * (found == labels)
    figures["by_seed"] = {name: spread(each.mean(axis=1)) for name, each in zip(_MOVES, percents, strict=True)}
    seen = {image.tobytes() for image in protocol.training[0]}
    unseen = np.array([image.tobytes() not in seen for image in images])
    if unseen.any() and not protocol.augmented:  # distorted copies are repeats that no comparison of bytes finds
        figures["accuracy_without_repeats_percent"] = percents[0][:, unseen].mean()
    return figures


def differences(first: np.ndarray, second: np.ndarray, *, independent: bool = True) -> dict[str, Any]:
    """Between two variants under each move, in points, from whether each of their `answers` is right.

    Only the seeds that both have count, and `interval` is over those. If the test crops are `independent`, there is
    also an `interval_over_crops`.
    """
    seeds, figures = min(first.shape[1], second.shape[1]), {}
    for name, a, b in zip(_MOVES, 100 * first[:, :seeds], 100 * second[:, :seeds], strict=True):
        over_crops = paired_difference(a.mean(axis=0), b.mean(axis=0))["interval"] if independent else None
        figures[name] = paired_difference(a.mean(axis=1), b.mean(axis=1)) | {"interval_over_crops": over_crops}
    return figures


def moved(images: np.ndarray, degrees: float, pixels: float) -> np.ndarray:
    """The crops turn left and right in turn, and shift in each of four directions in turn."""

    def move(index: int, image: np.ndarray) -> np.ndarray:
        shift = pixels * np.array([(1, 0), (0, 1), (-1, 0), (0, -1)][index % 4])
        matrix = augment.view_matrix(
            (CROP_SIZE - 1) / 2 + shift, CROP_SIZE, np.radians(degrees) * (-1) ** index, CROP_SIZE
        )
        return augment.warp_crop(image, matrix)

    return np.stack([move(*each) for each in enumerate(images)])
