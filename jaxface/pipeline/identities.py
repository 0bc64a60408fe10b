"""Deciding which of the faces in a frame is which of the people seen before."""

from collections import deque
from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from jaxface import ops
from jaxface.pipeline.appearance import difference

_MEMORY_S, _MEMORY_FRAMES = 1.0, 15
"""A hidden face keeps its id until both have passed."""
_ALIKE, _NOT_UNLIKE = 0.16, 0.24
"""The differences of appearance up to which a face is a known one: anywhere, and where that one is expected."""
_LOOKS, _LOOK_EVERY_S = 10, 0.15
_IMPOSSIBLE = 1e6


class Track:
    """One person: where and when they were last seen, how they were moving, and how they have looked."""

    def __init__(self, number: int, view: ops.View, look: np.ndarray, time_s: float) -> None:
        self.number, self.view, self.time_s, self.missed = number, view, time_s, 0
        self._velocity = np.zeros(2)
        self._look, self._looks, self._look_time_s = look, deque([look], _LOOKS), time_s

    def see(self, view: ops.View, look: np.ndarray, time_s: float) -> None:
        if time_s > self.time_s:
            self._velocity += 0.3 * (
                np.subtract(view.centre, self.view.centre) / (time_s - self.time_s) - self._velocity
            )
        if time_s - self._look_time_s >= _LOOK_EVERY_S:
            self._looks.append(look)
            self._look_time_s = time_s
        self.view, self._look, self.time_s, self.missed = view, look, time_s, 0

    def cost(self, view: ops.View, look: np.ndarray, time_s: float) -> float:
        """How badly a face fits this track."""
        unlike = difference(look, np.stack([self._look, *self._looks]))
        moved, side = np.subtract(view.centre, self.view.centre), float(self.view.side)
        off_course = float(np.linalg.norm(moved - self._velocity * (time_s - self.time_s))) / side
        resized = abs(float(np.log(view.side / side)))
        expected = min(off_course, float(np.linalg.norm(moved)) / side) + resized < 0.7 + 0.05 * self.missed
        if unlike > (_NOT_UNLIKE if expected else _ALIKE):
            return _IMPOSSIBLE
        return 2 * unlike / _ALIKE + off_course + resized


class Identities:
    def __init__(self) -> None:
        self._tracks: list[Track] = []
        self._count = 0

    def assign(self, views: Sequence[ops.View], looks: Sequence[np.ndarray], time_s: float) -> list[int]:
        """An id for each face of the next frame."""
        self._tracks = [t for t in self._tracks if t.missed <= _MEMORY_FRAMES or time_s - t.time_s <= _MEMORY_S]
        faces = list(zip(views, looks, strict=True))
        costs = np.array([[track.cost(*face, time_s) for track in self._tracks] for face in faces])
        costs = costs.reshape(len(faces), len(self._tracks))
        pairs = zip(*linear_sum_assignment(costs), strict=True)
        known = {face: self._tracks[track] for face, track in pairs if costs[face, track] < _IMPOSSIBLE}
        for track in self._tracks:
            track.missed += 1
        for index, face in enumerate(faces):
            if index in known:
                known[index].see(*face, time_s)
            else:
                known[index] = Track(self._count, *face, time_s)
                self._tracks.append(known[index])
                self._count += 1
        return [known[index].number for index in range(len(faces))]
