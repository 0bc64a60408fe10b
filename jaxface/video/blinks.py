"""Finding blinks in the openness of the eyes over time."""

import math
from typing import NamedTuple

LONGEST_BLINK_S = 0.5
"""At half of its depth. A longer closure is no blink."""

_SHORTEST_S, _LONGEST_PARTIAL_S = 0.025, 0.25
_FULL, _PARTIAL = 0.35, 0.6
"""What is left of the opening at the bottom of a dip. A glance down is partial too, but lasts longer than a blink."""
_LEAST_DEPTH = 0.25
"""Of the person's usual opening. Smaller dips are noise."""
_REOPENED = 0.8
_OTHER_EYE = 0.2
"""How much the less open eye counts: enough to help when the other is misread, too little for a wink."""
_FALL_S, _WAIT_S, _GAP_S = 0.3, 1.0, 0.25
"""The lids fall within the first; a dip is judged after the second at the latest; unseen for the third, it is over."""
_SHUT, _CLEARLY_SHUT, _LEVEL_S = 0.25, 0.15, 10.0


class Blink(NamedTuple):
    start_s: float
    """The time of its first frame."""
    end_s: float
    """The time of the first frame after it."""


class _Level:
    """One eye's usual opening: the mean of about its last ten seconds of being open."""

    def __init__(self) -> None:
        self._level, self._frames = 1.0, 0

    def share(self, openness: float, elapsed_s: float) -> float:
        if openness >= _SHUT:
            self._frames += 1
            self._level += (openness - self._level) * max(1 / self._frames, elapsed_s / _LEVEL_S)
        return openness / self._level


class BlinkDetector:
    """Give it one face's frames in order. It keeps about a second of them.

    It mostly follows the more open of the visible eyes, each against its own level, so a wink is no blink. A blink is a
    brief, deep dip from which the eyes come back, if only to where they are when looking down.
    """

    def __init__(self) -> None:
        self._levels = _Level(), _Level()
        self._times: list[float] = []
        self._shares: list[float] = []
        self._eyes: list[set[int]] = []
        """Which eyes each frame showed; none if it follows one that showed none."""
        self._missed = False
        self._top: float | None = None
        """The opening before the dip, while there is one. The kept frames then begin with the last open one."""

    def update(self, time_s: float, left: float, right: float) -> Blink | None:
        """The blink that this frame shows to be over, if any. An eye that is not seen is NaN."""
        elapsed_s, blink = time_s - self._times[-1] if self._times else math.inf, None
        if not elapsed_s:
            return None
        if not 0 < elapsed_s <= _GAP_S:
            elapsed_s, blink = 0.0, self.finish()
        seen = {side: eye for side, eye in enumerate((left, right)) if not math.isnan(eye)}
        missed, self._missed = self._missed, not seen
        if not seen:
            return blink
        shares = [self._levels[side].share(eye, elapsed_s) for side, eye in seen.items()]
        self._eyes.append(set() if missed else set(seen))
        self._times.append(time_s)
        self._shares.append(max(shares) - _OTHER_EYE * (max(shares) - min(shares)))
        if self._top is not None:
            blink = self._follow_dip(self._top)
        if self._top is None:
            self._look_for_dip()
        return blink

    def finish(self) -> Blink | None:
        """The face is gone. Eyes that have not opened again by now have not blinked."""
        blink = None if self._top is None else self._judge(self._top, len(self._shares) - 1)
        self._forget(len(self._times))
        self._top = None
        return blink

    def undecided_from_s(self, now_s: float) -> float:
        """No blink that is yet to be reported starts before this time."""
        if not self._times or now_s - self._times[-1] > _GAP_S:
            return math.inf
        first = 1 + (self._last_open() if self._top is None else 0)
        return self._times[first] if first < len(self._times) else math.nextafter(self._times[-1], math.inf)

    @property
    def shut(self) -> bool:
        """Whether the eyes, when last seen, were at less than a quarter of their usual opening."""
        return bool(self._shares) and self._shares[-1] < _SHUT

    @property
    def blinking(self) -> bool:
        """A guess that needs no later frame: whether this would be a blink if the eyes opened now."""
        return self._top is not None and _is_blink(min(self._shares), self._top, self._times[-1] - self._times[0])

    def _look_for_dip(self) -> None:
        while self._times[-1] - self._times[0] > _FALL_S:
            self._forget(1)
        top, now = max(self._shares), self._shares[-1]
        if now <= _PARTIAL * top and top - now >= _LEAST_DEPTH:
            self._forget(self._last_open())
            self._top = top

    def _follow_dip(self, top: float) -> Blink | None:
        shares, last = self._shares, len(self._shares) - 1
        if shares[last] >= _REOPENED * top:
            end = last
        elif (peak := self._peak_between_dips()) is not None:
            end = peak
        elif self._times[last] - self._times[0] > _WAIT_S:
            end = last
        else:
            return None
        blink, self._top = self._judge(top, end), None
        if blink or end < last or shares[last] >= _REOPENED * top:
            self._forget(end)
        return blink

    def _peak_between_dips(self) -> int | None:
        """Where the eyes were widest, if they opened partly and are closing again."""
        shares = self._shares
        bottom = shares.index(min(shares[:-1]))
        peak = shares.index(max(shares[bottom:]), bottom)
        return peak if shares[peak] - max(shares[bottom], shares[-1]) >= _LEAST_DEPTH else None

    def _judge(self, top: float, end: int) -> Blink | None:
        low = min(self._shares[: end + 1])
        bottom = self._shares.index(low)
        after = max(self._shares[bottom : end + 1])
        rim = top if after >= _REOPENED * top else after
        if rim - low < _LEAST_DEPTH or after <= (low + rim) / 2:
            return None
        half = (low + rim) / 2
        before, beyond = self._around(bottom, end, half)
        width_s = self._crossing(beyond, beyond - 1, half) - self._crossing(before, before + 1, half)
        # Eyes that come in and out of sight make dips of their own, so then they must be seen clearly shut.
        watched = set.intersection(*self._eyes[before : beyond + 1])
        if not _is_blink(low, rim, width_s) or not (watched or low <= _CLEARLY_SHUT):
            return None
        before, beyond = self._around(bottom, end, _REOPENED * rim)
        return Blink(self._times[before + 1], self._times[beyond])

    def _around(self, bottom: int, end: int, height: float) -> tuple[int, int]:
        """The nearest frames on each side of `bottom` that reach `height`."""
        before = next((i for i in range(bottom - 1, -1, -1) if self._shares[i] >= height), 0)
        return before, next((i for i in range(bottom + 1, end) if self._shares[i] >= height), end)

    def _crossing(self, above: int, below: int, height: float) -> float:
        part = (self._shares[above] - height) / (self._shares[above] - self._shares[below])
        return self._times[above] + part * (self._times[below] - self._times[above])

    def _last_open(self) -> int:
        height = _REOPENED * max(self._shares)
        return next((i for i in range(len(self._shares) - 1, -1, -1) if self._shares[i] >= height), 0)

    def _forget(self, frames: int) -> None:
        del self._times[:frames], self._shares[:frames], self._eyes[:frames]


def _is_blink(low: float, rim: float, width_s: float) -> bool:
    longest_s = LONGEST_BLINK_S if low <= _FULL * rim else _LONGEST_PARTIAL_S if low <= _PARTIAL * rim else 0
    return _SHORTEST_S <= width_s <= longest_s
