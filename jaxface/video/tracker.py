"""Analysing a video: a file from end to end, or frames as they come."""

import math
import os
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from jaxface.io.errors import MediaError
from jaxface.io.photos import Photo, to_rgb
from jaxface.io.selection import WHOLE, Selection
from jaxface.io.video_reader import VideoFrame, read_video
from jaxface.runtime.analyzer import FACE_BATCH, Analyzer
from jaxface.runtime.batching import stack
from jaxface.runtime.loading import Run, get_analyzer
from jaxface.runtime.photos import with_boxes
from jaxface.runtime.prefetch import in_own_thread
from jaxface.stages.faces import Faces
from jaxface.stages.forks import refuse_forked_process
from jaxface.stages.inputs import checked_boxes
from jaxface.stages.model import Model
from jaxface.stages.presets import Folder
from jaxface.video.blink_marks import BlinkMarker
from jaxface.video.following import Follower, Shot, Tracked
from jaxface.video.smoothing import Smoother

if TYPE_CHECKING:
    import pandas

_DETECT_EVERY_S = 0.13
_GROUP_BYTES = 20_000_000
_X_OUTPUTS = ("iris_left_x", "iris_right_x")


@dataclass(frozen=True, eq=False)
class Frame:
    """One frame of a video, with its tracked faces.

    >>> frame = next(jaxface.analyze_video("clip.mp4"))
    >>> frame.index, frame.time_s, frame.ids.tolist()
    (0, 0.0, [0])
    """

    index: int
    """From 0 at the clip's first frame, whichever frames were asked for."""
    time_s: float
    """The container's timestamp, from the first frame; or the time that `Tracker.update` was given."""
    faces: Faces
    """In the order of `ids`."""
    ids: np.ndarray
    """(N,), rising: each face's track, numbered from 0 in order of appearance."""
    image: np.ndarray | None = field(repr=False)
    """The upright frame, uint8 RGB; None if it is damaged or missing."""
    pixel_aspect: Fraction
    """A pixel's width over its height. Faces are measured in their true shape, and their points are in `image`."""
    error: str | None = None
    """Why a damaged frame has no faces."""

    def to_pandas(self) -> "pandas.DataFrame":
        """`Faces.to_pandas` after the columns `frame` and `time_s`, with the track's id as `face`.

        >>> next(jaxface.analyze_video("clip.mp4")).to_pandas().columns[:3].tolist()
        ['frame', 'time_s', 'face']
        """
        table = self.faces.to_pandas().assign(face=self.ids, frame=self.index, time_s=self.time_s)
        return table.reindex(columns=["frame", "time_s", *table.columns[:-2]])


def analyze_video(
    path: str | os.PathLike[str],
    *,
    start: float = 0,
    end: float | None = None,
    every: int = 1,
    frames: float | None = None,
    smooth: bool = True,
    model: Folder | Model = "fast",
    boxes: Iterable[ArrayLike] | None = None,
    detector: Run = None,
    landmarks: Run = None,
    expression: Run = None,
    frontal: Photo | None = None,
) -> Iterator[Frame]:
    """Every frame of a local video, with its faces tracked and, unless `smooth` is false, smoothed.

    - `start` and `end` are seconds: only frames from `start` up to, but not at, `end` are given. With `every`, only
      those whose number is a multiple of it, and damaged ones. They keep the clip's own numbers and times.
    - With `frames`, a rate in frames a second, `path` may be a folder of photos or a file of several pages.
    - `boxes` holds those of each frame that is given, as `Tracker.update` takes them.
    - The other options are those of `analyze`.

    A file that cannot be read raises `MediaError`; one that is cut short does so after its good frames.

    >>> [len(frame.faces) for frame in jaxface.analyze_video("clip.mp4")][:3]
    [1, 1, 1]
    """
    selection = Selection(start, end, every, frames)
    analyzer = get_analyzer(model, detector, landmarks, expression, frontal)
    return track_video(analyzer, path, selection, smooth=smooth, boxes=boxes)


class Tracker:
    """Tracks and smooths the faces in frames that you give it one by one, from a camera or any loop of your own.

    Use a new one for each video. The options are those of `analyze_video`.

    >>> tracker = jaxface.Tracker()
    >>> [tracker.update(image, index / 30).ids.tolist() for index in range(3)]
    [[0], [0], [0]]
    """

    def __init__(
        self,
        *,
        smooth: bool = True,
        model: Folder | Model = "fast",
        detector: Run = None,
        landmarks: Run = None,
        expression: Run = None,
        frontal: Photo | None = None,
    ) -> None:
        self._clip = _Clip(get_analyzer(model, detector, landmarks, expression, frontal), smooth)
        self._time_s, self._count, self._blinks = -math.inf, 0, BlinkMarker()

    def update(self, image: Photo, time_s: float, *, boxes: ArrayLike | None = None) -> Frame:
        """This image's `Frame`, at once. `time_s` is in seconds on any clock, and must not run backward.

        `boxes` (N, 4) stand in for the detector's in this frame: a face is taken up in each one that holds a face, and
        faces that are being followed go on without one.

        Without the frames to come, `blink` is a guess: it starts late, and marks the start of a long closure too.
        """
        refuse_forked_process()
        if not (math.isfinite(time_s) and time_s >= self._time_s):
            raise ValueError(f"time_s must be finite and not run backward, got {time_s} after {self._time_s}")
        frame = VideoFrame(float(time_s), to_rgb(image).copy(), number=self._count)  # a camera reuses its buffer
        shot, self._time_s, self._count = self._clip.shot(frame, boxes), time_s, self._count + 1
        return self._blinks.at_once(self._clip.finish([(frame, self._clip.follower.step(shot, {}))])[0])


def track_video(
    analyzer: Analyzer,
    path: str | os.PathLike[str],
    selection: Selection = WHOLE,
    *,
    smooth: bool,
    boxes: Iterable[ArrayLike] | None = None,
) -> Iterator[Frame]:
    """Decoding and detection run ahead in a thread of their own."""
    clip, failures = _Clip(analyzer, smooth), []
    with (
        closing(in_own_thread(_grouped(clip, read_video(Path(path), selection), boxes, failures), 1)) as groups,
        closing(clip.follower.follow(groups)) as followed,
    ):
        yield from BlinkMarker().held_back(frame for tracked in followed for frame in clip.finish(tracked))
    if failures:
        raise failures[0]


class _Clip:
    """What happens to each frame of one video before its faces are followed, and after."""

    def __init__(self, analyzer: Analyzer, smooth: bool) -> None:
        self._analyzer, self.follower = analyzer, Follower(analyzer)
        self._smoother = Smoother(analyzer) if smooth else list
        self._detected_s = -math.inf

    def shot(self, frame: VideoFrame, boxes: ArrayLike | None) -> Shot:
        stored, frame = frame.pixels, frame.squared()
        if stored is None or frame.pixels is None:
            return Shot(frame, None)
        if boxes is not None:
            boxes = _widened(checked_boxes(boxes, stored.shape), frame.pixels.shape[1] / stored.shape[1])
            return Shot(frame, self._analyzer.locate([frame.pixels], [boxes])[0])
        if 0 <= frame.time_s - self._detected_s < _DETECT_EVERY_S:
            return Shot(frame, None)
        self._detected_s = frame.time_s
        return Shot(frame, self._analyzer.detect([frame.pixels])[0])

    def finish(self, frames: Sequence[Tracked]) -> list[Frame]:
        results = []
        for frame, tracked in self._smoother(frames):
            image, found, ids = frame.pixels, list(tracked.values()), np.array(list(tracked), np.int32)
            faces = self._analyzer.faces(stack(found) if found else None, (1, 1) if image is None else image.shape)
            if image is not None and frame.stored is not None:
                image, faces = frame.stored, _in_stored_pixels(faces, frame.stored.shape[1], image.shape[1])
            results.append(Frame(frame.number, frame.time_s, faces, ids, image, frame.pixel_aspect, frame.error))
        return results


def _in_stored_pixels(faces: Faces, stored_width: int, shown_width: int) -> Faces:
    factor = stored_width / shown_width
    boxes = _widened(faces.boxes, factor)
    boxes[:, ::2] = boxes[:, ::2].clip(0, stored_width - 1)
    moved = {name: _widened(x[:, None], factor)[:, 0] for name, x in faces.outputs.items() if name in _X_OUTPUTS}
    return replace(faces, boxes=boxes, landmarks=_widened(faces.landmarks, factor), outputs={**faces.outputs, **moved})


def _widened(points: ArrayLike, factor: float) -> np.ndarray:
    """Coordinates x, y, x, y, ... along the last axis, in a picture that is `factor` times as wide."""
    points = np.array(points, np.float32)
    points[..., ::2] = (points[..., ::2] + 0.5) * factor - 0.5
    return points


def _grouped(
    clip: _Clip, frames: Iterable[VideoFrame], boxes: Iterable[ArrayLike] | None, failures: list[MediaError]
) -> Generator[list[Shot], None, None]:
    """The frames in groups. An error goes to `failures`, so that the frames before it are finished first."""
    group, size = [], 0
    try:
        for frame, own in with_boxes(frames, boxes):
            size += 0 if frame.pixels is None else frame.pixels.nbytes
            group.append(clip.shot(frame, own))
            if len(group) == FACE_BATCH or size > _GROUP_BYTES:
                yield group
                group, size = [], 0
    except MediaError as error:
        failures.append(error)
    yield group
