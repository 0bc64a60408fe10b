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


@dataclass(frozen=True, eq=False)
class Frame:
    """One frame of a video, with its tracked faces.

    >>> frame = next(jaxface.analyze_video("clip.mp4"))
    >>> frame.index, frame.time_s, frame.ids.tolist()
    (0, 0.0, [0])
    """

    index: int
    """From 0."""
    time_s: float
    """The container's timestamp, from the first frame; or the time that `Tracker.update` was given."""
    faces: Faces
    """In the order of `ids`."""
    ids: np.ndarray
    """(N,), rising: each face's track, numbered from 0 in order of appearance."""
    image: np.ndarray | None = field(repr=False)
    """The upright frame, uint8 RGB; None if it is damaged."""
    pixel_aspect: Fraction
    """A pixel's width over its height. Points are in the stored pixels; the pose allows for their shape."""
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
    smooth: bool = True,
    model: Folder | Model = "fast",
    boxes: Iterable[ArrayLike] | None = None,
    detector: Run = None,
    landmarks: Run = None,
    expression: Run = None,
    frontal: Photo | None = None,
) -> Iterator[Frame]:
    """Every frame of a local video, with its faces tracked and, unless `smooth` is false, smoothed.

    `boxes` holds those of each frame, as `Tracker.update` takes them. The other options are those of `analyze`.
    A file that cannot be read raises `MediaError`; one that is cut short does so after its good frames.

    >>> [len(frame.faces) for frame in jaxface.analyze_video("clip.mp4")][:3]
    [1, 1, 1]
    """
    return track_video(get_analyzer(model, detector, landmarks, expression, frontal), path, smooth=smooth, boxes=boxes)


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
        self._time_s, self._blinks = -math.inf, BlinkMarker()

    def update(self, image: Photo, time_s: float, *, boxes: ArrayLike | None = None) -> Frame:
        """This image's `Frame`, at once. `time_s` is in seconds on any clock, and must not run backward.

        `boxes` (N, 4) stand in for the detector's in this frame: a face is taken up in each one that holds a face, and
        faces that are being followed go on without one.

        Without the frames to come, `blink` is a guess: it starts late, and marks the start of a long closure too.
        """
        refuse_forked_process()
        if not (math.isfinite(time_s) and time_s >= self._time_s):
            raise ValueError(f"time_s must be finite and not run backward, got {time_s} after {self._time_s}")
        frame = VideoFrame(float(time_s), to_rgb(image).copy(), Fraction(1))  # a camera reuses its buffer
        shot, self._time_s = self._clip.shot(frame, boxes), time_s
        return self._blinks.at_once(self._clip.finish([(frame, self._clip.follower.step(shot, {}))])[0])


def track_video(
    analyzer: Analyzer, path: str | os.PathLike[str], *, smooth: bool, boxes: Iterable[ArrayLike] | None = None
) -> Iterator[Frame]:
    """Decoding and detection run ahead in a thread of their own."""
    clip, failures = _Clip(analyzer, smooth), []
    with (
        closing(in_own_thread(_grouped(clip, Path(path), boxes, failures), 1)) as groups,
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
        self._detected_s, self._count = -math.inf, 0

    def shot(self, frame: VideoFrame, boxes: ArrayLike | None) -> Shot:
        if frame.pixels is None:
            return Shot(frame, None)
        if boxes is not None:
            return Shot(frame, self._analyzer.locate([frame.pixels], [checked_boxes(boxes, frame.pixels.shape)])[0])
        if 0 <= frame.time_s - self._detected_s < _DETECT_EVERY_S:
            return Shot(frame, None)
        self._detected_s = frame.time_s
        return Shot(frame, self._analyzer.detect([frame.pixels])[0])

    def finish(self, frames: Sequence[Tracked]) -> list[Frame]:
        results = []
        for frame, tracked in self._smoother(frames):
            time_s, image, pixel_aspect = frame.time_s, frame.pixels, frame.pixel_aspect
            found = list(tracked.values())
            faces = self._analyzer.faces(stack(found) if found else None, (1, 1) if image is None else image.shape)
            if float(pixel_aspect) != 1 and found:
                stretch = np.array([pixel_aspect, 1], np.float32)
                true = stack(
                    self._analyzer.describe([face._replace(landmarks=face.landmarks * stretch) for face in found])
                )
                faces = replace(faces, outputs={**faces.outputs, **true.outputs.get("pose", {})})
            error = "the frame is damaged" if image is None else None
            results.append(
                Frame(self._count, time_s, faces, np.array(list(tracked), np.int32), image, pixel_aspect, error)
            )
            self._count += 1
        return results


def _grouped(
    clip: _Clip, path: Path, boxes: Iterable[ArrayLike] | None, failures: list[MediaError]
) -> Generator[list[Shot], None, None]:
    """The frames in groups. An error goes to `failures`, so that the frames before it are finished first."""
    group, size = [], 0
    try:
        for frame, own in with_boxes(read_video(path), boxes):
            size += 0 if frame.pixels is None else frame.pixels.nbytes
            group.append(clip.shot(frame, own))
            if len(group) == FACE_BATCH or size > _GROUP_BYTES:
                yield group
                group, size = [], 0
    except MediaError as error:
        failures.append(error)
    yield group
