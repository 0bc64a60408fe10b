"""The times of a clip's frames in the order they are shown, and the times of those that a gap has swallowed."""

import heapq
import statistics
from collections import deque
from fractions import Fraction

_MOST_MISSING = 100_000
"""A longer gap is a wrong timestamp, and counts as one frame."""


def frames_within(gap: float, step: float) -> int:
    """How many frames have room between two that are `gap` apart. Film on video has steps of 2 and 3 in turn."""
    return max(0, round(gap / step - 0.01) - 1)


class Clock:
    """Takes times in ticks of `tick` seconds, and gives seconds from the first frame."""

    def __init__(self, tick: Fraction, stated_step: float) -> None:
        self._tick, self._stated_step = tick, stated_step
        self._due: list[float] = []
        self._origin: float | None = None
        self._last = 0.0
        self._steps = deque[float](maxlen=15)

    def expect(self, time: float) -> None:
        heapq.heappush(self._due, time)

    def drop(self) -> None:
        heapq.heappop(self._due)

    def advance(self, after_loss: bool) -> list[float]:
        """The next time that is due. After a loss, it is preceded by those that have room in the gap."""
        time = heapq.heappop(self._due)
        if self._origin is None:
            self._origin = self._last = time
        last, self._last = self._last, time
        lost = frames_within(time - last, self.usual_step()) if after_loss else 0
        if time > last and not lost:
            self._steps.append(time - last)
        return [*self._spaced(last, (time - last) / (lost + 1), lost), self._seconds(time)]

    def run_on(self, count: int) -> list[float]:
        """Times for frames after the last."""
        return [] if self._origin is None else self._spaced(self._last, self.usual_step(), count)

    def usual_step(self) -> float:
        """Between the latest frames. The header's is more exact than rounded times, where it agrees with them."""
        steps = self._steps or [self._stated_step]
        median = statistics.median_low(steps)
        step = statistics.fmean(step for step in steps if median / 1.6 < step < 1.6 * median)
        return self._stated_step if abs(step / self._stated_step - 1) < 0.02 else step

    def ticks(self, time_s: float) -> float:
        return (self._origin or 0) + time_s / self._tick

    def _spaced(self, after: float, step: float, count: int) -> list[float]:
        return [self._seconds(after + (index + 1) * step) for index in range(count if count <= _MOST_MISSING else 1)]

    def _seconds(self, time: float) -> float:
        return (time - (self._origin or 0)) * self._tick.numerator / self._tick.denominator
