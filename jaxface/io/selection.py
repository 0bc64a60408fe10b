"""Which frames of a clip to read."""

import math
from dataclasses import dataclass
from numbers import Integral


@dataclass(frozen=True)
class Selection:
    start: float = 0
    """Seconds from the first frame. A frame at this time is included."""
    end: float | None = None
    """A frame at this time is not."""
    every: int = 1
    """Only frames whose number is a multiple of this, so that ranges read apart join up."""
    frames: float | None = None
    """Frames a second, to read a folder of photos or the pages of one as a clip."""

    def __post_init__(self) -> None:
        if not 0 <= self.start < math.inf:
            raise ValueError(f"start must be 0 or more seconds, got {self.start}")
        if self.end is not None and not self.end > self.start:
            raise ValueError(f"end must be later than start, got start {self.start} and end {self.end}")
        if not isinstance(self.every, Integral) or self.every < 1:
            raise ValueError(f"every must be a whole number from 1, got {self.every}")
        if self.frames is not None and not 0 < self.frames < math.inf:
            raise ValueError(f"frames must be a number of frames a second above 0, got {self.frames}")

    # Times are compared as a table shows them, so one that was copied from a table selects its own frame.
    def has_begun(self, time_s: float) -> bool:
        return not self.start or round(time_s, 6) >= round(self.start, 6)

    def has_ended(self, time_s: float) -> bool:
        return self.end is not None and round(time_s, 6) >= round(self.end, 6)


WHOLE = Selection()
