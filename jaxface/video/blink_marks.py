"""The `blink` output of a video's frames."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from jaxface.io.columns import Column, cells_by_name
from jaxface.video.blinks import Blink, BlinkDetector
from jaxface.video.frames import Frame

BLINK = Column("blink", ("blink",))
EYES = ("eye_left_open", "eye_right_open")

_FORGET_S = 60.0
_MOST_BYTES = 1_000_000_000
"""Of the frames that wait. Beyond it, as in 4K at 60 frames a second, a slow blink may lose its first marks."""


def with_blink(columns: tuple[Column, ...]) -> tuple[Column, ...]:
    """The columns that a model's frames have."""
    return (*columns, BLINK) if _has_eyes(columns) else columns


class BlinkMarker:
    """Give it one video's frames in order. Frames of a model without the eyes pass as they are."""

    def __init__(self) -> None:
        self._detectors: dict[int, BlinkDetector] = {}
        self._seen_s: dict[int, float] = {}

    def at_once(self, frame: Frame) -> Frame:
        """Marked by a guess, since whether the eyes will open again in time is not known yet."""
        if not _has_eyes(frame.faces.columns):
            return frame
        self._update(frame)
        return _marked(frame, [self._detectors[face].blinking for face in frame.ids.tolist()])

    def held_back(self, frames: Iterable[Frame]) -> Iterator[Frame]:
        """Frames wait while some face's eyes are closing or shut, for a second of the video at most."""
        held: deque[Frame] = deque()
        for frame in frames:
            if not _has_eyes(frame.faces.columns):
                yield frame
                continue
            held.append(_marked(frame, [False] * len(frame.ids)))
            _mark(held, self._update(frame))
            now_s = _time_s(frame)
            undecided_s = min((each.undecided_from_s(now_s) for each in self._detectors.values()), default=math.inf)
            size = 0 if frame.image is None else frame.image.nbytes
            while held and (_time_s(held[0]) < undecided_s or len(held) * size > _MOST_BYTES):
                yield held.popleft()
        _mark(held, {face: blink for face, each in self._detectors.items() if (blink := each.finish())})
        yield from held

    def _update(self, frame: Frame) -> dict[int, Blink]:
        """The detectors read the rounded cells, so that `summarize` finds the same blinks in the table."""
        columns = [column for column in frame.faces.columns if column.names[0] in EYES]
        cells = cells_by_name(columns, frame.faces.outputs, rounded=True)
        eyes = {face: [cells[name][row] for name in EYES] for row, face in enumerate(frame.ids.tolist())}
        self._detectors |= {face: BlinkDetector() for face in eyes if face not in self._detectors}
        self._seen_s |= dict.fromkeys(eyes, frame.time_s)
        blinks = {}
        for face, detector in list(self._detectors.items()):
            left, right = (math.nan if eye is None else eye for eye in eyes.get(face, (None, None)))
            if blink := detector.update(_time_s(frame), left, right):
                blinks[face] = blink
            if frame.time_s - self._seen_s[face] > _FORGET_S:
                del self._detectors[face], self._seen_s[face]
        return blinks


def _time_s(frame: Frame) -> float:
    return round(frame.time_s, 6)


def _has_eyes(columns: Iterable[Column]) -> bool:
    """And no `blink` of a user's own."""
    names = {column.names[0] for column in columns}
    return names.issuperset(EYES) and "blink" not in names


def _marked(frame: Frame, marks: list[bool]) -> Frame:
    faces = frame.faces
    outputs = {**faces.outputs, "blink": np.array(marks, np.int32)}
    return replace(frame, faces=replace(faces, outputs=outputs, columns=(*faces.columns, BLINK)))


def _mark(frames: Iterable[Frame], blinks: dict[int, Blink]) -> None:
    for face, blink in blinks.items():
        for frame in frames:
            if blink.start_s <= _time_s(frame) < blink.end_s:
                np.asarray(frame.faces.outputs["blink"])[frame.ids == face] = 1
