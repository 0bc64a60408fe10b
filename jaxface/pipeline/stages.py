"""The two compiled stages of the host path: photos to candidates, and candidates to faces."""

import copy
from collections import defaultdict
from collections.abc import Sequence

import jax
import numpy as np

from jaxface import ops
from jaxface.models.detector import DetectorNet
from jaxface.pipeline.batching import Batched
from jaxface.pipeline.canvas import place
from jaxface.pipeline.detection import Candidates, detect, to_photo
from jaxface.pipeline.face import Measurement, measure
from jaxface.pipeline.networks import FaceNetworks
from jaxface.pipeline.patch import PATCH_SIZE, Window, window_around
from jaxface.pipeline.resample import cut_canvas, cut_window

FACE_BATCH, _PATCHES_AT_ONCE = 4, 64
_BATCH_PIXELS = 4 * 384 * 384
_PIXELS_PER_SLOT = 128
"""Less than the smallest face covers, so no crowd fills the slots."""


def find_candidates(network: DetectorNet, canvas: jax.Array, *, min_score: float) -> Candidates:
    count = canvas.shape[0] * canvas.shape[1] // _PIXELS_PER_SLOT
    return detect(network, canvas / 255, count=count, min_score=min_score)


def measure_face(networks: FaceNetworks, patch: jax.Array, window: Window, view: ops.View) -> Measurement:
    return measure(networks, patch / 255, window, view)


def cut_patch(photo: np.ndarray, view: ops.View) -> tuple[np.ndarray, Window, ops.View]:
    """What a compiled face stage takes for the face at `view`: its patch, that patch's window, and the view."""
    window = window_around(view, photo.shape, np)
    return cut_window(photo, window.origin, int(window.side), PATCH_SIZE), window, view


class DetectorStage:
    def __init__(self, network: DetectorNet, *, min_score: float) -> None:
        self._run = Batched(find_candidates, network, min_score=min_score)

    def __call__(self, photos: Sequence[np.ndarray]) -> list[Candidates]:
        """Every candidate in each uint8 photo, in the photo's pixels."""
        placements = [place(*photo.shape[:2]) for photo in photos]
        buckets, results = defaultdict(list), {}
        for index, placement in enumerate(placements):
            buckets[placement.canvas].append(index)
        for (height, width), indices in buckets.items():
            canvases = [(cut_canvas(photos[i], placements[i]),) for i in indices]
            batch_size = max(1, _BATCH_PIXELS // (height * width))
            for index, slots in zip(indices, self._run(canvases, batch_size), strict=True):
                views, scores = jax.tree.map(lambda part, used=slots.scores > 0: part[used], slots)
                results[index] = Candidates(to_photo(views, placements[index]), scores)
        return [results[index] for index in range(len(photos))]


class FaceStage:
    def __init__(self, networks: FaceNetworks) -> None:
        self._run = Batched(measure_face, networks)

    def with_weights(self, networks: FaceNetworks) -> "FaceStage":
        """The same compiled code on other networks of the same shapes."""
        other = copy.copy(self)
        other._run = self._run.with_weights(networks)
        return other

    def __call__(self, faces: Sequence[tuple[np.ndarray, ops.View]]) -> list[Measurement]:
        """A measurement for each pair of a uint8 photo and the view in which a face is expected."""
        results = []
        for start in range(0, len(faces), _PATCHES_AT_ONCE):
            examples = [cut_patch(photo, view) for photo, view in faces[start : start + _PATCHES_AT_ONCE]]
            results += self._run(examples, FACE_BATCH)
        return results
