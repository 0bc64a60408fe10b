"""Smoothing faces over time."""

import math
from collections import OrderedDict, defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxface.stages.protocols import Head
from jaxface.stages.steps import FROM_LANDMARKS, Measurement
from jaxface.video.following import Tracked, bytes_of
from jaxface.video.steadying import REACH_FRAMES, REACH_S, steadied

_PIXEL_HEAD_HZ = 2.5
"""For a head that reads pixels and states no cutoff of its own."""
_HELD_BYTES = 80_000_000
"""Of the frames that wait for later ones: three of 4K."""

_Moment = tuple[float, dict[int, Measurement]]


class _Course(NamedTuple):
    """One face in the frames around one of its own."""

    faces: dict[int, Measurement]
    number: int
    times_s: Sequence[float]
    shapes: Sequence[np.ndarray]
    now: int


class Smoother:
    """Smooths the tracked faces of one video, whose frames come in order."""

    def __init__(self, heads: Mapping[str, Head]) -> None:
        self._past, self._courses = deque[_Moment](maxlen=REACH_FRAMES), list[_Course]()
        self._last: dict[int, Measurement] = {}
        wishes = {name: getattr(head, "smoothing", FROM_LANDMARKS) for name, head in heads.items()}
        self._cutoffs_hz: dict[str, Any] = {
            name: _PIXEL_HEAD_HZ if wish == FROM_LANDMARKS else wish for name, wish in wishes.items()
        }

    def at_once(self, tracked: Tracked) -> Tracked:
        """From the earlier frames alone."""
        return self._steadied([self._step(tracked, [])])[0]

    def held_back(self, groups: Iterable[Sequence[Tracked]]) -> Iterator[list[Tracked]]:
        """From the frames on both sides, so each frame waits for a few more."""
        held = deque[Tracked]()
        for group in groups:
            ready = []
            for tracked in group:
                held.append(tracked)
                while len(held) > REACH_FRAMES or (len(held) > 1 and sum(map(bytes_of, held)) > _HELD_BYTES):
                    ready.append(self._step(held.popleft(), held))
            yield self._steadied(ready)
        yield self._steadied([self._step(held.popleft(), held) for _ in range(len(held))])

    def _step(self, tracked: Tracked, coming: Iterable[Tracked]) -> Tracked:
        """Its landmarks stay as they are until `_steadied`."""
        frame, faces = tracked
        if frame.pixels is None:
            return tracked
        future = [(later.time_s, own) for later, own in coming if later.pixels is not None]
        smoothed = {}
        for number, face in faces.items():
            before = _run(number, frame.time_s, reversed(self._past), -1)
            times_s, shapes = zip(
                *before[::-1], (frame.time_s, face.landmarks), *_run(number, frame.time_s, future, 1), strict=True
            )
            self._courses.append(_Course(smoothed, number, times_s, shapes, len(before)))
            smoothed[number] = face._replace(outputs=self._outputs(number, face, frame.time_s))
        self._past.append((frame.time_s, faces))
        self._last = smoothed
        return frame, smoothed

    def _steadied(self, frames: list[Tracked]) -> list[Tracked]:
        """Courses of one length are steadied together, which takes little longer than one alone."""
        alike = defaultdict(list)
        for course in self._courses:
            alike[len(course.shapes), course.now].append(course)
        for (_, now), courses in alike.items():
            shapes, times_s = np.array([each.shapes for each in courses]), np.array([each.times_s for each in courses])
            sides = np.array([each.faces[each.number].view.side for each in courses])
            for (faces, number, *_), landmarks in zip(courses, steadied(shapes, times_s, now, sides), strict=True):
                faces[number] = faces[number]._replace(landmarks=landmarks)
        self._courses = []
        return frames

    def _outputs(self, number: int, face: Measurement, time_s: float) -> OrderedDict:
        """A low-pass on the heads that have run. The others will read the smoothed points."""
        outputs = OrderedDict(face.outputs)
        if number in self._last and (elapsed_s := time_s - self._past[-1][0]) > 0:
            for head in filter(self._cutoffs_hz.get, face.outputs):
                old = self._last[number].outputs[head]
                gain = -math.expm1(-2 * math.pi * self._cutoffs_hz[head] * elapsed_s)
                outputs[head] = OrderedDict((key, _low_pass(old[key], now, gain)) for key, now in outputs[head].items())
        return outputs


def _run(number: int, now_s: float, moments: Iterable[_Moment], direction: int) -> list[tuple[float, Any]]:
    """A face's times and landmarks, from now outward, for as long as it is there and within reach."""
    run = []
    for time_s, faces in moments:
        if number not in faces or not 0 < direction * (time_s - now_s) <= REACH_S:
            break
        run.append((time_s, faces[number].landmarks))
    return run


def _low_pass(old: Any, new: Any, gain: float) -> Any:
    """Integers and booleans pass as they are, and a value that was not finite is not remembered."""
    if new.dtype.kind != "f":
        return new
    known = np.isfinite(old)
    return np.where(known, (1 - gain) * np.where(known, old, 0) + gain * new, new).astype(new.dtype)
