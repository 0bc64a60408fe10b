"""Following faces from one frame to the next."""

import math
from collections.abc import Generator, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from jaxface import ops
from jaxface.io.video_reader import VideoFrame
from jaxface.runtime.analyzer import Analyzer
from jaxface.stages.steps import Candidates, Measurement
from jaxface.video.appearance import signature
from jaxface.video.identities import Identities, Sighting

_TAKE_UP_ODDS, _KEEP_ODDS = 13 / 7, 3 / 7
"""Against those of the model's `min_score`: 0.65 and 0.3 for 0.5. A face needs more to be taken up at once than in a
photo, since a false box gets a new chance at every detection; and less to be kept, so that it does not flicker."""
_FINDS = 3
"""A face that only a photo would take is taken up when it is found in this many frames in a row."""
_SEARCH_S = 1.0
"""For this long after a face is lost, the detector runs on every frame."""
_JUMP = 0.12
"""A face that moved further than this, in its own sides, was seen off centre and is measured again."""
_CREEP = 0.24
"""One that moved less than this in a group of frames is mostly where it is expected in the next."""
_TURN = 0.2
"""Radians of roll."""
_SAME_PLACE = 0.35
_UNDETECTED_SCORE = 0.2
"""Stands for the detector's score of a followed face that it did not mark."""


Tracked = tuple[VideoFrame, dict[int, Measurement]]
"""A frame and its faces by id, the lowest first."""


class Shot(NamedTuple):
    frame: VideoFrame
    detected: Candidates | None
    """If None, the detector runs only if a face is lost or in doubt."""
    cut: bool = False
    """Whether the picture has little to do with the one before, and so is judged as a photo."""


class _Guess(NamedTuple):
    """A face measured where it was expected a few frames before."""

    start: ops.View
    measurement: Measurement


class _Place(NamedTuple):
    view: ops.View
    frame: int
    """Counted from the first of the group that is being guessed."""


class Judge:
    """Whether a face that is being followed is still there, forward or backward in time."""

    def __init__(self, analyzer: Analyzer) -> None:
        self._analyzer, self.photo_score = analyzer, analyzer.model.min_score
        self.take_up_score, self._keep_score = (
            odds * self.photo_score / (1 + (odds - 1) * self.photo_score) for odds in (_TAKE_UP_ODDS, _KEEP_ODDS)
        )

    def holds(self, followed: Measurement) -> bool:
        """Points that the cascade itself disbelieves would drift, however sure the detector is."""
        return bool(followed.score > self._keep_score and followed.face_logit > 0)

    def found_again(self, image: np.ndarray, face: Measurement) -> Measurement | None:
        """A face of a neighbouring frame in this one."""
        [new] = self._analyzer.measure([(image, face.view, float(face.detector_score))])
        if self.holds(new) and _offset(face.view, new.view) >= _JUMP:
            [new] = self._analyzer.measure([(image, new.view, float(face.detector_score))])
        return new if self.holds(new) else None

    def distinct(self, faces: Sequence[Measurement]) -> list[Measurement]:
        """Best first, without those that are a better one over again."""
        if len(faces) < 2:
            return list(faces)
        boxes, scores = np.array([face.box for face in faces]), np.array([face.score for face in faces])
        return [faces[index] for index in self._analyzer.rank(boxes, scores, 0)]


class Follower:
    """Follows the faces of one video."""

    def __init__(self, analyzer: Analyzer) -> None:
        self._analyzer, self._judge, self._identities = analyzer, Judge(analyzer), Identities()
        self._faces: dict[int, Measurement] = {}
        self._proven: set[int] = set()
        self._doubtful: list[tuple[ops.View, int]] = []
        self._lost_s = -math.inf

    def follow(self, groups: Iterable[Sequence[Shot]]) -> Generator[list[Tracked], None, None]:
        """A face that has been nearly still is sought in all frames of the next group at once.

        That makes a batch, which is computed while this group's faces get their ids.
        """
        with ThreadPoolExecutor(1) as pool:
            earlier, shots, pending = {}, (), pool.submit(list)
            for coming in chain(groups, [()]):
                guesses = pending.result()
                places = {number: _Place(face.view, -1 - len(shots)) for number, face in self._faces.items()}
                for number, guess in guesses[-1].items() if guesses else ():
                    if number in places:
                        places[number] = _Place(guess.measurement.view, -1)
                still = {n: (earlier[n], now) for n, now in places.items() if n in earlier and _crept(earlier[n], now)}
                pending = pool.submit(self._guess, coming, still)
                yield [(shot.frame, self.step(shot, guessed)) for shot, guessed in zip(shots, guesses, strict=True)]
                earlier = {n: _Place(view, index - len(coming)) for n, (view, index) in places.items()}
                shots = coming

    def _guess(self, shots: Sequence[Shot], courses: dict[int, tuple[_Place, _Place]]) -> list[dict[int, _Guess]]:
        """Each face goes on as it came. From a fixed place, a slow drift would ripple with the groups."""
        starts = [
            {number: _expected(*course, index) for number, course in courses.items() if shot.frame.pixels is not None}
            for index, shot in enumerate(shots)
        ]
        faces: Any = [
            (s.frame.pixels, view, 0) for s, views in zip(shots, starts, strict=True) for view in views.values()
        ]
        measured = iter(self._analyzer.measure(faces))
        return [{number: _Guess(view, next(measured)) for number, view in views.items()} for views in starts]

    def step(self, shot: Shot, guesses: dict[int, _Guess]) -> dict[int, Measurement]:
        """The faces in the next frame, by id."""
        time_s, image, detected = shot.frame.time_s, shot.frame.pixels, shot.detected
        if image is None:
            return {}
        followed = self._followed(image, guesses)
        steady = [
            new
            for old, new in zip(self._faces.values(), followed, strict=True)
            if self._judge.holds(new) and _offset(old.view, new.view) < _JUMP
        ]
        searching = self._doubtful or time_s - self._lost_s < _SEARCH_S
        if detected or searching or len(found := self._judge.distinct(steady)) < len(followed):
            detected = detected or self._analyzer.detect([image])[0]
            found = self._judge.distinct(self._with_detections(image, followed, detected))
        faces = self._identified(shot, image, found)
        if self._faces.keys() - faces.keys() and not shot.cut:
            self._lost_s = time_s
        self._faces = faces
        return faces

    def _identified(self, shot: Shot, image: np.ndarray, found: Sequence[Measurement]) -> dict[int, Measurement]:
        """A doubtful face may be a known one at once. To be a new one, it must be found again and again."""
        time_s, judge = shot.frame.time_s, self._judge
        finds = [self._finds(face, shot.cut) for face in found]
        sightings = [sighting(image, face, time_s, sure=n >= _FINDS) for face, n in zip(found, finds, strict=True)]
        indices = self._identities.assign(sightings, time_s, cut=shot.cut)
        self._doubtful = [
            (found[i].view, count) for i, count in enumerate(finds) if 0 < count < _FINDS and i not in indices.values()
        ]
        faces = {number: found[index] for number, index in sorted(indices.items())}
        self._proven |= {number for number, face in faces.items() if face.score > judge.take_up_score}
        # One that was never more than doubtful may be a false box, so it lasts no longer than in photos.
        return {n: face for n, face in faces.items() if n in self._proven or face.score > judge.photo_score}

    def _finds(self, face: Measurement, cut: bool) -> int:
        """In how many frames in a row a photo would have had this face. A sure one counts as enough."""
        if face.score <= self._judge.photo_score:
            return 0
        if cut or face.score > self._judge.take_up_score:
            return _FINDS
        return 1 + max((count for view, count in self._doubtful if _offset(view, face.view) < _SAME_PLACE), default=0)

    def _followed(self, image: np.ndarray, guesses: dict[int, _Guess]) -> list[Measurement]:
        """Each face of the last frame in this one: its guess if it stayed still, or else measured afresh."""
        faces = {}
        for number, (start, measurement) in guesses.items():
            if old := self._faces.get(number):
                new = self._analyzer.rescored(measurement, float(old.detector_score))
                if self._judge.holds(new) and all(_is_still(start, face.view) for face in (old, new)):
                    faces[number] = new
        moved = {n: (face.view, face.detector_score) for n, face in self._faces.items() if n not in faces}
        faces.update(zip(moved, self._measure(image, list(moved.values())), strict=True))
        return [faces[number] for number in self._faces]

    def _with_detections(
        self, image: np.ndarray, followed: Sequence[Measurement], detected: Candidates
    ) -> list[Measurement]:
        """The followed faces that hold up, and the faces that only the detector has."""
        views, scores, _ = detected
        candidates = list(zip(map(ops.View, *views), scores, strict=True))
        kept, again = [], []
        for old, new in zip(self._faces.values(), followed, strict=True):
            near = (score for view, score in candidates if _offset(new.view, view) < _SAME_PLACE)
            new = self._analyzer.rescored(new, float(next(near, _UNDETECTED_SCORE)))
            if not self._judge.holds(new):
                continue
            if _offset(old.view, new.view) < _JUMP:
                kept.append(new)
            else:
                again.append((new.view, new.detector_score))
        kept += filter(self._judge.holds, self._measure(image, again))
        others = [each for each in candidates if all(_offset(face.view, each[0]) >= _SAME_PLACE for face in kept)]
        return kept + [face for face in self._measure(image, others) if face.score > self._judge.photo_score]

    def _measure(self, image: np.ndarray, candidates: Sequence[tuple[ops.View, Any]]) -> list[Measurement]:
        return self._analyzer.measure([(image, view, score) for view, score in candidates])


def sighting(image: np.ndarray, face: Measurement, time_s: float, *, sure: bool = True) -> Sighting:
    return Sighting(face.view, signature(image, face.view), float(face.face_logit), time_s, sure=sure)


def bytes_of(tracked: Tracked) -> int:
    return sum(pixels.nbytes for pixels in (tracked[0].pixels, tracked[0].stored) if pixels is not None)


def _crept(before: _Place, now: _Place) -> bool:
    return before.frame < now.frame and _is_still(before.view, now.view, _CREEP)


def _expected(before: _Place, now: _Place, index: int) -> ops.View:
    onward = (index - now.frame) / (now.frame - before.frame)
    return now.view._replace(centre=now.view.centre + (now.view.centre - before.view.centre) * onward)


def _is_still(a: ops.View, b: ops.View, within: float = _JUMP) -> bool:
    return _offset(a, b) < within and math.dist(a.down, b.down) < _TURN


def _offset(a: ops.View, b: ops.View) -> float:
    """How far apart two views are: the shift in sides, or half the log of the ratio of sides."""
    side, other = max(float(a.side), 1.0), max(float(b.side), 1.0)
    return max(math.dist(a.centre, b.centre) / side, abs(math.log(other / side)) / 2)
