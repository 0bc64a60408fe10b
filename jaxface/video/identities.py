"""Deciding which of the faces in a frame is which of the people seen before."""

import math
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from jaxface import ops
from jaxface.video.appearance import difference

_MEMORY_S, _MEMORY_FRAMES = 1.0, 15
"""A hidden face keeps its id until both have passed."""
_FAINT_MEMORY_S = 4.0
"""A face that was never seen clearly drops out for seconds without having left. It must then look the same, and
those seen lately have the first claim."""
_ALIKE = 0.16
"""The difference of appearance up to which a face is a known one wherever it turns up."""
_AT_ONCE, _AFTER_A_WHILE, _A_WHILE_S = 0.18, 0.28, 0.35
"""The same where the known one is expected. It grows with the time since that one was last seen well."""
_SMALL_SIDE, _SMALL_ALLOWANCE = 70, 0.4
"""Below this many pixels, noise and compression change a face's look from frame to frame."""
_CLEAR_LOGIT, _DOUBT_ALLOWANCE = 13.0, 1.6
"""A face that the cascade is less sure of is small, blurred or partly covered, and may look more different."""
_GLIMPSE_DOUBT, _CROWDED_DOUBT = 0.45, 0.35
_CROWDED_WITHIN, _INSIDE_WITHIN = 1.4, 0.5
"""Between two faces' centres, in sides of the larger."""
_LOOKS, _LOOK_EVERY_S = 10, 0.15
_LAST_RESORT, _IMPOSSIBLE = 1e3, 1e6


class Sighting(NamedTuple):
    view: ops.View
    look: np.ndarray
    face_logit: float
    time_s: float
    crowded: bool = False
    """Whether another face is close enough to cover this one."""
    sure: bool = True
    """Whether it is surely a face. If not, it can only be a known one."""

    @property
    def centre(self) -> complex:
        return complex(*self.view.centre)


class Track:
    """One person: where they were last seen, how they were moving, and how they have looked."""

    def __init__(self, number: int, first: Sighting) -> None:
        self.number, self.last, self.missed = number, first, 0
        self._velocity = 0j
        self._last_good, self._album = first, deque([first], _LOOKS)
        self._least_doubt = _doubt(first)

    def see(self, new: Sighting, unlike: float) -> None:
        if (elapsed := new.time_s - self.last.time_s) > 0:
            self._velocity += 0.3 * ((new.centre - self.last.centre) / elapsed - self._velocity)
        # A face that was only given the benefit of the doubt must not become the standard for later ones.
        if unlike <= self._allowed(new) or _doubt(new) < _doubt(self._last_good):
            self._last_good = new
            if new.time_s - self._album[-1].time_s >= _LOOK_EVERY_S:
                self._album.append(new)
        self.last, self.missed, self._least_doubt = new, 0, min(self._least_doubt, _doubt(new))

    def is_recent(self, time_s: float) -> bool:
        return self.missed <= _MEMORY_FRAMES or time_s - self.last.time_s <= _MEMORY_S

    def is_remembered(self, time_s: float) -> bool:
        faint = self._least_doubt >= _GLIMPSE_DOUBT
        return self.is_recent(time_s) or (faint and time_s - self.last.time_s <= _FAINT_MEMORY_S)

    def unlike(self, new: Sighting) -> float:
        return difference(new.look, np.array([seen.look for seen in (self._last_good, *self._album)]))

    def cost(self, new: Sighting, unlike: float) -> float:
        """How badly a face fits this track."""
        off_course, moved = self._distances(new)
        resized = abs(math.log(_side(new) / _side(self.last)))
        recent = self.is_recent(new.time_s)
        expected = min(off_course, moved) + resized < 0.7 + 0.05 * (self.missed if recent else _MEMORY_FRAMES)
        doubt = _doubt(new) if self.missed else max(_doubt(new), _doubt(self.last))
        allowed = self._allowed(new) + _DOUBT_ALLOWANCE * doubt if recent else _AFTER_A_WHILE
        if unlike > (allowed if expected else _ALIKE):
            return _IMPOSSIBLE
        return unlike / _ALIKE + off_course + resized + (0 if recent else _LAST_RESORT)

    def fits(self, new: Sighting, unlike: float) -> bool:
        return self.cost(new, unlike) < _IMPOSSIBLE

    def is_near(self, new: Sighting) -> bool:
        return min(self._distances(new)) < 1.2 * max(1, _side(new) / _side(self.last))

    def _distances(self, new: Sighting) -> tuple[float, float]:
        """From where the face would be had it kept moving, and had it stopped; in its own sides."""
        moved, side = new.centre - self.last.centre, _side(self.last)
        off_course = moved - self._velocity * (new.time_s - self.last.time_s)
        return abs(off_course) / side, abs(moved) / side

    def _allowed(self, new: Sighting) -> float:
        waited = min(max((new.time_s - self._last_good.time_s) / _A_WHILE_S, 0), 1)
        with_time = _AT_ONCE + waited * (_AFTER_A_WHILE - _AT_ONCE)
        return with_time + _SMALL_ALLOWANCE * max(0, 1 - _side(new) / _SMALL_SIDE)


def _side(sighting: Sighting) -> float:
    return max(float(sighting.view.side), 1.0)


def _doubt(sighting: Sighting) -> float:
    return min(max(1 - sighting.face_logit / _CLEAR_LOGIT, _CROWDED_DOUBT * sighting.crowded), 1)


def _gaps(faces: Sequence[Sighting]) -> list[list[float]]:
    """Between each pair's centres, in sides of the larger; infinite from a face to itself."""
    places = [(face.centre, _side(face)) for face in faces]
    return [[math.inf if a is b else abs(a[0] - b[0]) / max(a[1], b[1]) for b in places] for a in places]


def _is_glimpse(face: Sighting, gap_to_known: float, hidden: Sequence[Track]) -> bool:
    """Whether an unknown face is likely part of someone who is being covered, and so has wrong points."""
    doubtful = _doubt(face) >= _GLIMPSE_DOUBT
    if any(track.is_near(face) for track in hidden):
        return doubtful or gap_to_known < _CROWDED_WITHIN
    return doubtful and gap_to_known < _INSIDE_WITHIN


class Identities:
    def __init__(self) -> None:
        self._tracks: list[Track] = []
        self._count = 0

    def assign(self, faces: Sequence[Sighting], time_s: float, *, cut: bool = False) -> dict[int, int]:
        """The index in `faces`, those of the next frame, for each id. A glimpse gets none.

        At a `cut`, those who have vanished are gone rather than covered.
        """
        self._tracks = [track for track in self._tracks if track.is_remembered(time_s)]
        gaps = _gaps(faces)
        faces = [f._replace(crowded=min(row) < _CROWDED_WITHIN) for f, row in zip(faces, gaps, strict=True)]
        unlike = [{track: track.unlike(face) for track in self._tracks} for face in faces]
        costs = np.array(
            [[t.cost(face, row[t]) for t in self._tracks] for face, row in zip(faces, unlike, strict=True)]
        )
        costs = costs.reshape(len(faces), len(self._tracks))
        pairs = zip(*linear_sum_assignment(costs), strict=True)
        known = {face: self._tracks[track] for face, track in pairs if costs[face, track] < _IMPOSSIBLE}
        for track in self._tracks:
            track.missed += 1
        hidden = [track for track in self._tracks if track not in known.values() and track.is_recent(time_s)]
        to_known = [min((row[index] for index in known), default=math.inf) for row in gaps]
        for index, face in enumerate(faces):
            if index in known:
                known[index].see(face, unlike[index][known[index]])
            elif face.sure and not _is_glimpse(face, to_known[index], [] if cut else hidden):
                known[index] = Track(self._count, face)
                self._tracks.append(known[index])
                self._count += 1
        return {track.number: index for index, track in known.items()}
