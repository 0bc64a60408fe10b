"""Smoothing one face over time."""

import numpy as np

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


def _gain(cutoff_hz: float | np.ndarray, elapsed_s: float) -> np.ndarray:
    return -np.expm1(-2 * np.pi * cutoff_hz * elapsed_s)
