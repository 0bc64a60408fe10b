"""Finding each track's resting face as a video runs, and measuring its blendshapes from that."""

from dataclasses import replace
from functools import partial
from typing import Any, cast

import jax
import numpy as np

from jaxface.io.columns import SHOWN_FROM
from jaxface.models.blendshapes import POINTS, RestingFace
from jaxface.runtime.analyzer import Analyzer
from jaxface.runtime.batching import unstack
from jaxface.runtime.neutral import observe, usable_openness
from jaxface.stages.faces import Faces
from jaxface.stages.shipped.blendshapes import MOUTH, BlendshapeHead

_FIRST_INTERVAL_S, _MOST_SAMPLES, _ENOUGH_SAMPLES = 0.09, 128, 15
_ABSENT_TRACKS = 64
"""So many tracks are remembered while they are out of sight."""
_MOST_TURN_DEG = 40
_STILL_MOUTH = np.array([0.12 if name == "jawOpen" else 0.35 for name in MOUTH])
"""Above any of these, measured from the average face, a mouth is doing something."""
_PART = np.isin(POINTS, np.r_[:17, 48:68]).astype(int)
"""For each point, its place in `RestingFace.known`."""


class History:
    """Samples that are spread evenly over a track. When there are too many, every second one is dropped."""

    def __init__(self) -> None:
        self._samples: list[np.ndarray] = []
        self._interval_s, self._last_s = _FIRST_INTERVAL_S, -np.inf

    def add(self, sample: np.ndarray, time_s: float) -> bool:
        """Whether it was taken."""
        if time_s - self._last_s < self._interval_s:
            return False
        if len(self._samples) == _MOST_SAMPLES:
            self._samples, self._interval_s = self._samples[::2], 2 * self._interval_s
        self._samples.append(sample)
        self._last_s = time_s
        return True

    @property
    def trust(self) -> float:
        return min(len(self._samples) / _ENOUGH_SAMPLES, 1)

    def toward_median(self, start: Any) -> np.ndarray:
        return start + self.trust * (np.median(self._samples, axis=0) - start) if self._samples else start


class Track:
    """The brows, the mouth and each eye have their own history, since each may be hidden or moving alone."""

    def __init__(self, start: RestingFace) -> None:
        self.resting = self._start = start
        self._parts, self._eyes = (History(), History()), (History(), History())

    def add(self, seen: RestingFace, outputs: dict[str, Any], time_s: float) -> None:
        if max(abs(outputs["yaw_deg"]), abs(outputs["pitch_deg"])) > _MOST_TURN_DEG:
            return
        brows, mouth = self._parts
        taken = [brows.add(seen.offsets, time_s)]
        if outputs.get("mouth_visible", 1) >= SHOWN_FROM and np.all(outputs["bs_mouth"] < _STILL_MOUTH):
            taken.append(mouth.add(seen.offsets, time_s))
        for eye, openness, usable in zip(self._eyes, seen.openness, usable_openness(seen, outputs), strict=True):
            taken.append(usable and eye.add(openness, time_s))
        if any(taken):
            upper, lower = (part.toward_median(self._start.offsets) for part in self._parts)
            openness = [eye.toward_median(start) for eye, start in zip(self._eyes, self._start.openness, strict=True)]
            parts = np.where(_PART[:, None], lower, upper), openness, [brows.trust, mouth.trust]
            self.resting = RestingFace(*(np.array(part, np.float32) for part in parts))


class RestingFaces:
    """Give it the faces of one video's frames in order. A frame is measured from what the frames before it showed."""

    def __init__(self, analyzer: Analyzer) -> None:
        head = cast(BlendshapeHead, analyzer.model.heads["blendshapes"])
        self._observe, self._start = partial(analyzer.on_faces, observe, head), jax.device_get(head.network.own)
        self._tracks: dict[int, Track] = {}

    def __call__(self, faces: Faces, ids: list[int], time_s: float) -> Faces:
        if not ids:
            return faces
        present = {number: self._tracks.pop(number, None) or Track(self._start) for number in ids}
        self._tracks = dict(list(self._tracks.items())[-_ABSENT_TRACKS:]) | present
        tracks, outputs = list(present.values()), unstack(dict(faces.outputs))
        examples = zip(faces.landmarks, outputs, [track.resting for track in tracks], strict=True)
        seen, shapes = self._observe(examples)
        for track, face, own in zip(tracks, unstack(seen), outputs, strict=True):
            track.add(face, own, time_s)
        return replace(faces, outputs={**faces.outputs, **shapes})
