"""Smoothing faces over time."""

from collections import OrderedDict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jaxface.runtime.analyzer import Analyzer
from jaxface.stages.steps import FROM_LANDMARKS, Measurement
from jaxface.video.following import Tracked

_PARTS = np.array([0, 17, 27, 36, 42, 48])
"""Where jaw, brows, nose, each eye and mouth begin. A part's points share one speed."""
_PART_SIZES = np.diff(_PARTS, append=68)
_EYES, _UPPER_LIDS, _LOWER_LIDS = slice(3, 5), np.array([[37, 38], [43, 44]]), np.array([[41, 40], [47, 46]])
_BLINK_SIDES = 0.012
"""An eye whose height changes by this share of the face's side, a fifth of a blink, is not smoothed at all."""

_REST_HZ, _DRIFT_HZ = 0.7, 1.5
_PIXEL_HEAD_HZ = 2.5
"""For a head that reads pixels and states no cutoff of its own."""
_KNEE_SIDES, _KNEE_PIXELS = 0.001, 0.04
"""The drift at which the cutoff has doubled: a share of the face's side, plus what pixel noise causes."""


class FaceFilter:
    """A One Euro filter (Casiez, Roussel and Vogel) on the landmarks, and a low-pass on some heads' outputs.

    The cutoff grows with the square of the speed, not with the speed: noise is held down harder, and a
    real move passes sooner. Each part has its own, so a blink or a word does not shake the other parts.
    """

    def __init__(self, first: Measurement, cutoffs_hz: Mapping[str, float]) -> None:
        self.face, self._cutoffs_hz = first, cutoffs_hz
        self._drift = np.zeros_like(first.landmarks)

    def update(self, new: Measurement, elapsed_s: float) -> None:
        change = np.subtract(new.landmarks, self.face.landmarks)
        self._drift = self._drift + _gain(_DRIFT_HZ, elapsed_s) * (change - self._drift)
        squared = np.add.reduceat((self._drift**2).sum(axis=1), _PARTS) / _PART_SIZES
        cutoff = _REST_HZ * (1 + squared / (_KNEE_SIDES * float(new.view.side) + _KNEE_PIXELS) ** 2)
        gain = _gain(cutoff, elapsed_s)
        closing = np.linalg.norm((change[_UPPER_LIDS] - change[_LOWER_LIDS]).mean(axis=1), axis=1)
        gain[_EYES] = np.maximum(gain[_EYES], np.minimum(closing / (_BLINK_SIDES * float(new.view.side)), 1) ** 2)
        moved = self.face.landmarks + np.repeat(gain, _PART_SIZES)[:, None] * change
        outputs = OrderedDict(new.outputs)
        for head, cutoff_hz in self._cutoffs_hz.items():
            old, gain = self.face.outputs[head], _gain(cutoff_hz, elapsed_s)
            outputs[head] = OrderedDict((name, _low_pass(old[name], now, gain)) for name, now in outputs[head].items())
        self.face = new._replace(landmarks=moved.astype(np.float32), outputs=outputs)


class Smoother:
    """Give it the tracked faces of one video's frames in order, a few frames at a time."""

    def __init__(self, analyzer: Analyzer) -> None:
        self._analyzer, self._time_s = analyzer, 0.0
        self._filters: dict[int, FaceFilter] = {}
        run_again = analyzer.describe([analyzer.blank])[0].outputs
        wishes = {name: getattr(head, "smoothing", FROM_LANDMARKS) for name, head in analyzer.model.heads.items()}
        self._cutoffs_hz = {
            name: _PIXEL_HEAD_HZ if wish == FROM_LANDMARKS else float(wish)
            for name, wish in wishes.items()
            if wish is not None and name not in run_again
        }

    def __call__(self, frames: Sequence[Tracked]) -> list[Tracked]:
        """The box and the heads that read only the points are derived again from the smoothed ones, so all agree."""
        smoothed = [
            face for frame, faces in frames if frame.pixels is not None for face in self._step(faces, frame.time_s)
        ]
        renewed = (
            new._replace(outputs=OrderedDict({**old.outputs, **new.outputs}))
            for old, new in zip(smoothed, self._analyzer.describe(smoothed), strict=True)
        )
        return [(frame, {number: next(renewed) for number in faces}) for frame, faces in frames]

    def _step(self, faces: dict[int, Measurement], time_s: float) -> list[Measurement]:
        earlier, self._filters, elapsed_s, self._time_s = self._filters, {}, time_s - self._time_s, time_s
        for number, face in faces.items():
            if number in earlier and elapsed_s > 0:
                self._filters[number] = earlier[number]
                earlier[number].update(face, elapsed_s)
            else:
                self._filters[number] = FaceFilter(face, self._cutoffs_hz)
        return [each.face for each in self._filters.values()]


def _low_pass(old: Any, new: Any, gain: np.ndarray) -> Any:
    """Integers and booleans pass as they are, and a value that was not finite is not remembered."""
    if new.dtype.kind != "f":
        return new
    return np.where(np.isfinite(old), old + gain * (new - np.nan_to_num(old)), new).astype(new.dtype)


def _gain(cutoff_hz: float | np.ndarray, elapsed_s: float) -> np.ndarray:
    return -np.expm1(-2 * np.pi * cutoff_hz * elapsed_s)
