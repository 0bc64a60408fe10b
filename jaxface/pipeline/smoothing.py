"""Smoothing faces over time."""

from collections.abc import Sequence

import numpy as np

from jaxface.pipeline.analyzer import Analyzer, Found
from jaxface.pipeline.tracking import Tracked

_PARTS = np.array([0, 17, 27, 36, 42, 48])
"""Where jaw, brows, nose, each eye and mouth begin. A part's points share one speed."""
_PART_SIZES = np.diff(_PARTS, append=68)

_REST_HZ, _DRIFT_HZ, _EXPRESSION_HZ = 0.7, 1.5, 2.5
_KNEE_SIDES, _KNEE_PIXELS = 0.001, 0.04
"""The drift at which the cutoff has doubled: a share of the face's side, plus what pixel noise causes."""


class FaceFilter:
    """A One Euro filter (Casiez, Roussel and Vogel) on the landmarks, and a low-pass on the expression.

    The cutoff grows with the square of the speed, not with the speed: noise is held down harder, and a
    real move passes sooner. Each part has its own, so a blink or a word does not shake the other parts.
    """

    def __init__(self, shape: np.ndarray, probs: np.ndarray) -> None:
        self.shape, self.probs = shape, probs
        self._drift = np.zeros_like(shape)

    def update(self, shape: np.ndarray, probs: np.ndarray, side: float, elapsed_s: float) -> None:
        change = shape - self.shape
        self._drift = self._drift + _gain(_DRIFT_HZ, elapsed_s) * (change - self._drift)
        squared = np.add.reduceat((self._drift**2).sum(axis=1), _PARTS) / _PART_SIZES
        cutoff = _REST_HZ * (1 + squared / (_KNEE_SIDES * side + _KNEE_PIXELS) ** 2)
        self.shape = self.shape + np.repeat(_gain(cutoff, elapsed_s), _PART_SIZES)[:, None] * change
        self.probs = (self.probs + _gain(_EXPRESSION_HZ, elapsed_s) * (probs - self.probs)).astype(np.float32)


class Smoother:
    """Give it the tracked faces of one video's frames in order, a few frames at a time."""

    def __init__(self, analyzer: Analyzer) -> None:
        self._analyzer, self._time_s = analyzer, 0.0
        self._filters: dict[int, FaceFilter] = {}

    def __call__(self, frames: Sequence[Tracked]) -> list[Tracked]:
        """Box, pose and mouth are derived again from the smoothed points, so that they all agree."""
        smoothed = [
            pair for frame, faces in frames if frame.pixels is not None for pair in self._step(faces, frame.time_s)
        ]
        geometries = self._analyzer.describe([shape for shape, _ in smoothed])
        results = iter(zip(geometries, (probs for _, probs in smoothed), strict=True))

        def renewed(face: Found) -> Found:
            geometry, probs = next(results)
            return face._replace(measurement=face.measurement._replace(geometry=geometry, expression_probs=probs))

        return [(frame, {number: renewed(face) for number, face in faces.items()}) for frame, faces in frames]

    def _step(self, faces: dict[int, Found], time_s: float) -> list[tuple[np.ndarray, np.ndarray]]:
        earlier, self._filters, elapsed_s, self._time_s = self._filters, {}, time_s - self._time_s, time_s
        for number, (measured, _) in faces.items():
            shape, probs = np.asarray(measured.geometry.landmarks), np.asarray(measured.expression_probs)
            if number in earlier and elapsed_s > 0:
                self._filters[number] = earlier[number]
                earlier[number].update(shape, probs, float(measured.geometry.view.side), elapsed_s)
            else:
                self._filters[number] = FaceFilter(shape, probs)
        return [(face.shape, face.probs) for face in self._filters.values()]


def _gain(cutoff_hz: float | np.ndarray, elapsed_s: float) -> np.ndarray:
    return -np.expm1(-2 * np.pi * cutoff_hz * elapsed_s)
