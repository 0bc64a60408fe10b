"""Turning a signal, frame by frame, into stretches of time."""

import math
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

Report = Callable[[float, float], None]
"""Takes the start and the end of an event, in seconds."""

_ROUNDING_S = 1e-4
"""Times in a table are rounded, so lengths that should be equal differ by this."""
_MOVE_S = 0.3
_PAUSE_S, _LONGEST_STROKE_S, _DOMINANCE = 0.2, 0.8, 1.5
_QUICKEST_STROKE_S, _CALM_S = 0.12, 0.04
"""The pose of a half-covered face flickers faster than a head can turn. `_CALM_S` is a low-pass against that."""


class Episodes:
    """Joins stretches that follow within `pause_s`, and counts those that then last `shortest_s`."""

    def __init__(self, report: Report, *, shortest_s: float, pause_s: float) -> None:
        self._report, self._shortest_s, self._pause_s = report, shortest_s - _ROUNDING_S, pause_s + _ROUNDING_S
        self._start_s = self._end_s = -math.inf
        self._unseen_s = self._unseen_since_s = 0.0
        self.count, self.total_s = 0, 0.0

    def add(self, start_s: float, end_s: float) -> None:
        if start_s - self._end_s > self._pause_s:
            self.finish()
            self._start_s = start_s
        self._end_s = max(self._end_s, end_s)
        self._unseen_s, self._unseen_since_s = self._unseen_s + self._unseen_since_s, 0.0

    def skip(self, gap_s: float) -> None:
        """The face was not seen for this long. An episode may bridge that time, but the total leaves it out."""
        self._unseen_since_s += gap_s

    def reaches(self, time_s: float) -> bool:
        return time_s - self._end_s <= _ROUNDING_S

    def finish(self) -> None:
        if self._end_s - self._start_s >= self._shortest_s:
            self.count += 1
            self.total_s += self._end_s - self._start_s - self._unseen_s
            self._report(self._start_s, self._end_s)
        self._start_s = self._end_s = -math.inf
        self._unseen_s = self._unseen_since_s = 0.0


class Move(NamedTuple):
    start_s: float
    end_s: float
    along: float
    across: float


class Moves:
    """Notices when a signal has changed by `size` within 0.3 s."""

    def __init__(self, size: float) -> None:
        self._size = size
        self._recent: deque[tuple[float, float, float]] = deque()

    def update(self, time_s: float, value: float, other: float = 0.0) -> Move | None:
        """The latest such change, with that of the `other` signal over the same time."""
        self._recent.appendleft((time_s, value, other))
        while time_s - self._recent[-1][0] > _MOVE_S + _ROUNDING_S:
            self._recent.pop()
        for earlier_s, earlier, earlier_other in self._recent:
            if abs(value - earlier) >= self._size:
                since = (frame for frame in reversed(self._recent) if frame[0] > earlier_s)
                end_s = next(then_s for then_s, then, _ in since if abs(then - earlier) >= self._size)
                return Move(earlier_s, end_s, value - earlier, other - earlier_other)
        return None


class Swings:
    """Counts bouts of at least `strokes` quick turns of the head to and fro, mostly about one axis."""

    def __init__(self, report: Report, *, degrees: float, strokes: int) -> None:
        self._report, self._moves, self._needed = report, Moves(degrees), strokes
        self._stroke: _Bout | None = None
        self._bout: _Bout | None = None
        self._rising, self._time_s, self._angle = False, -math.inf, 0.0
        self.count = 0

    def update(self, time_s: float, angle: float, other_angle: float) -> None:
        self._angle = angle + (self._angle - angle) * math.exp((self._time_s - time_s) / _CALM_S)
        self._time_s = time_s
        if not (move := self._moves.update(time_s, self._angle, other_angle)):
            return
        if self._stroke and move.start_s - self._stroke.end_s > _PAUSE_S:
            self.finish()
        elif self._stroke and (move.along > 0) != self._rising:
            self._end_stroke()
        part = _Bout(move.start_s, move.end_s, abs(move.along), abs(move.across), 0 if self._stroke else 1)
        self._stroke, self._rising = _joined(self._stroke, part), move.along > 0

    def finish(self) -> None:
        self._end_stroke()
        self._end_bout()

    def _end_stroke(self) -> None:
        stroke, self._stroke = self._stroke, None
        if stroke and stroke.end_s - stroke.start_s <= _LONGEST_STROKE_S:
            self._bout = _joined(self._bout, stroke)
        else:
            self._end_bout()

    def _end_bout(self) -> None:
        bout, self._bout = self._bout, None
        if not bout or bout.along < _DOMINANCE * bout.across:
            return
        if self._needed <= bout.strokes <= (bout.end_s - bout.start_s) / _QUICKEST_STROKE_S:
            self.count += 1
            self._report(bout.start_s, bout.end_s)


class _Bout(NamedTuple):
    start_s: float
    end_s: float
    along: float
    across: float
    strokes: int


def _joined(first: _Bout | None, then: _Bout) -> _Bout:
    if first is None:
        return then
    sums = first.along + then.along, first.across + then.across, first.strokes + then.strokes
    return _Bout(first.start_s, max(first.end_s, then.end_s), *sums)
