"""Analysing a video: a file from end to end, or frames as they come."""

import math
import os
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from itertools import chain, starmap
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from jaxface.forks import refuse_forked_process
from jaxface.io.errors import MediaError
from jaxface.io.photos import Photo, to_rgb
from jaxface.io.selection import WHOLE, Selection
from jaxface.io.video_reader import VideoFrame, read_video
from jaxface.runtime.analyzer import Analyzer
from jaxface.runtime.batching import grouped
from jaxface.runtime.loading import Names, Run, get_analyzer
from jaxface.runtime.neutral import refuse_auto
from jaxface.runtime.photos import map_groups, with_boxes
from jaxface.runtime.prefetch import in_own_thread
from jaxface.stages.model import Model
from jaxface.stages.presets import Folder
from jaxface.video.blink_marks import BlinkMarker
from jaxface.video.following import Follower, Shot, Tracked
from jaxface.video.frames import Frame, frame_of, squared_with
from jaxface.video.keeping import keeper
from jaxface.video.looking_back import HELD_BYTES, look_back
from jaxface.video.lookout import Lookout
from jaxface.video.resting import RestingFaces
from jaxface.video.smoothing import Smoother

_GROUP_FRAMES, _GROUP_BYTES = 4, 20_000_000
"""A face is sought in a group's frames at once. Its place is not known well enough for more."""
_NO_SIZE = 1, 1

_Given = tuple[VideoFrame, np.ndarray | None]
"""A frame with square pixels, and the user's boxes."""


def analyze_video(
    path: str | os.PathLike[str],
    *,
    start: float = 0,
    end: float | None = None,
    every: int = 1,
    frames: float | None = None,
    track: bool = True,
    smooth: bool = True,
    model: Folder | Model = "fast",
    boxes: Iterable[ArrayLike] | None = None,
    largest: bool = False,
    min_score: float | None = None,
    min_face: float | None = None,
    outputs: Names | None = None,
    crops: Folder | None = None,
    detector: Run = None,
    landmarks: Run = None,
    expression: Run = None,
    frontal: Photo | None = None,
    neutral: Photo | None = None,
) -> Iterator[Frame]:
    """Every frame of a local video, with its faces tracked and, unless `smooth` is false, smoothed.

    - `start` and `end` are seconds: only frames from `start` up to, but not at, `end` are given. With `every`, only
      those whose number is a multiple of it, and damaged ones. They keep the clip's own numbers and times.
    - With `frames`, a rate in frames a second, `path` may be a folder of photos or a file of several pages.
    - With `track=False` frames are analysed as photos: `ids` are ranks, and there is no smoothing or `blink`.
    - `boxes` holds those of each frame that is given, as `Tracker.update` takes them. No track starts before its box.
    - `largest` keeps the largest face of each frame, with its track's id.
    - `neutral` may also be `"auto"`, to measure each track's blendshapes from its own resting face.
    - The other options are those of `analyze`.

    A file that cannot be read raises `MediaError`; one that is cut short does so after its good frames.

    >>> [len(frame.faces) for frame in jaxface.analyze_video("clip.mp4")][:3]
    [1, 1, 1]
    """
    if not track:
        refuse_auto(neutral)
    selection = Selection(start, end, every, frames)
    analyzer = get_analyzer(
        model,
        detector,
        landmarks,
        expression,
        frontal,
        neutral,
        outputs=outputs,
        min_score=min_score,
        min_face=min_face,
    )
    keep = keeper(path, largest=largest, crops=crops, track=track)
    return (keep(frame) for frame in track_video(analyzer, path, selection, smooth=smooth, track=track, boxes=boxes))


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
        largest: bool = False,
        min_score: float | None = None,
        min_face: float | None = None,
        outputs: Names | None = None,
        crops: Folder | None = None,
        detector: Run = None,
        landmarks: Run = None,
        expression: Run = None,
        frontal: Photo | None = None,
        neutral: Photo | None = None,
    ) -> None:
        analyzer = get_analyzer(
            model,
            detector,
            landmarks,
            expression,
            frontal,
            neutral,
            outputs=outputs,
            min_score=min_score,
            min_face=min_face,
        )
        self._clip, self._keep = _Clip(analyzer, smooth), keeper(None, largest=largest, crops=crops)
        self._time_s, self._count, self._blinks = -math.inf, 0, BlinkMarker()

    def update(self, image: Photo, time_s: float, *, boxes: ArrayLike | None = None) -> Frame:
        """This image's `Frame`, at once. `time_s` is in seconds on any clock, and must not run backward.

        `boxes` (N, 4) stand in for the detector's in this frame: a face is taken up in each one that holds a face, and
        faces that are being followed go on without one.

        It cannot look back as `analyze_video` does, so a face may lack its first frames: up to 0.2 s of them, or more
        while it is doubtful. Without the frames to come, smoothing does less, and `blink` is a guess: it starts late,
        and marks the start of a long closure too.
        """
        refuse_forked_process()
        if not (math.isfinite(time_s) and time_s >= self._time_s):
            raise ValueError(f"time_s must be finite and not run backward, got {time_s} after {self._time_s}")
        frame = VideoFrame(float(time_s), to_rgb(image).copy(), number=self._count)  # a camera reuses its buffer
        shot, self._time_s, self._count = self._clip.shot(*squared_with(frame, boxes)), time_s, self._count + 1
        tracked, smoother = (frame, self._clip.follower.step(shot, {})), self._clip.smoother
        [finished] = self._clip.finish([smoother.at_once(tracked) if smoother else tracked])
        return self._keep(self._blinks.at_once(finished))


def track_video(
    analyzer: Analyzer,
    path: str | os.PathLike[str],
    selection: Selection = WHOLE,
    *,
    smooth: bool,
    track: bool = True,
    boxes: Iterable[ArrayLike] | None = None,
) -> Iterator[Frame]:
    """A clip that is cut short raises its error once the frames before it are finished."""
    failures = []
    with closing(_read(read_video(Path(path), selection), boxes, failures)) as frames:
        yield from _tracked(analyzer, frames, smooth, boxes is None) if track else _as_photos(analyzer, frames)
    if failures:
        raise failures[0]


def _tracked(analyzer: Analyzer, frames: Iterable[_Given], smooth: bool, looks_back: bool) -> Iterator[Frame]:
    """Decoding and detection run ahead in one thread and following in another, so a slow moment stalls neither."""
    clip = _Clip(analyzer, smooth, HELD_BYTES if looks_back else 0)
    groups = grouped(starmap(clip.shot, frames), lambda shot: shot.frame.pixels, _GROUP_FRAMES, _GROUP_BYTES)
    with closing(in_own_thread(groups, 1)) as shots, closing(in_own_thread(clip.follower.follow(shots), 2)) as followed:
        whole = chain.from_iterable(look_back(analyzer, followed) if looks_back else followed)
        whole = grouped(whole, lambda tracked: tracked[0].pixels, 2 * _GROUP_FRAMES, _GROUP_BYTES)
        smoothed = clip.smoother.held_back(whole) if clip.smoother else whole
        yield from BlinkMarker().held_back(chain.from_iterable(map(clip.finish, smoothed)))


def _as_photos(analyzer: Analyzer, frames: Iterable[_Given]) -> Iterator[Frame]:
    def work(group: list[_Given]) -> list[Frame]:
        photos = [frame.pixels for frame, _ in group if frame.pixels is not None]
        found = iter(analyzer(photos, [boxes for _, boxes in group if boxes is not None] or None))
        faces = [analyzer.faces([()], [_NO_SIZE])[0] if frame.pixels is None else next(found) for frame, _ in group]
        return [frame_of(frame, own, range(len(own))) for (frame, _), own in zip(group, faces, strict=True)]

    return map_groups(analyzer.hardware, work, frames, lambda given: given[0].pixels)


class _Clip:
    """What happens to each frame of one video before its faces are followed, and after."""

    def __init__(self, analyzer: Analyzer, smooth: bool, held_bytes: int = 0) -> None:
        self._analyzer, self.follower = analyzer, Follower(analyzer)
        self.smoother = Smoother(analyzer.model.heads) if smooth else None
        self._lookout = Lookout(held_bytes)
        self._resting = RestingFaces(analyzer) if analyzer.neutral_from_tracks else None

    def shot(self, frame: VideoFrame, boxes: np.ndarray | None) -> Shot:
        if frame.pixels is None:
            return Shot(frame, None)
        if boxes is not None:
            return Shot(frame, self._analyzer.locate([frame.pixels], [boxes])[0])
        due, cut = self._lookout.see(frame.pixels, frame.time_s)
        return Shot(frame, self._analyzer.detect([frame.pixels])[0] if due else None, cut)

    def finish(self, group: Sequence[Tracked]) -> list[Frame]:
        sizes = [_NO_SIZE if frame.pixels is None else frame.pixels.shape for frame, _ in group]
        results, frames = self._analyzer.faces([list(faces.values()) for _, faces in group], sizes), []
        for (frame, faces), found in zip(group, results, strict=True):
            ids = list(faces)
            frames.append(frame_of(frame, self._resting(found, ids, frame.time_s) if self._resting else found, ids))
        return frames


def _read(
    frames: Iterable[VideoFrame], boxes: Iterable[ArrayLike] | None, failures: list[MediaError]
) -> Generator[_Given, None, None]:
    """An error goes to `failures`."""
    try:
        yield from starmap(squared_with, with_boxes(frames, boxes))
    except MediaError as error:
        failures.append(error)
