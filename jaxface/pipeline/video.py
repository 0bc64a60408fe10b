"""Analysing a video, frame by frame."""

import math
import os
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import Unpack

import numpy as np

from jaxface import ops
from jaxface.io.errors import MediaError
from jaxface.io.video_reader import read_video
from jaxface.pipeline.ahead import ahead
from jaxface.pipeline.analyzer import Analyzer
from jaxface.pipeline.faces import Faces
from jaxface.pipeline.frontal import Choices, analyzer_for
from jaxface.pipeline.smoothing import Smoother
from jaxface.pipeline.stages import FACE_BATCH
from jaxface.pipeline.tracking import Shot, Tracker

_DETECT_EVERY_S = 0.13
_GROUP_BYTES = 20_000_000


@dataclass(frozen=True, eq=False)
class Frame:
    index: int
    """From 0."""
    time_s: float
    """The container's timestamp, from the first frame."""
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


def analyze_video(path: str | os.PathLike[str], *, smooth: bool = True, **choices: Unpack[Choices]) -> Iterator[Frame]:
    """Every frame of a local video, with its faces tracked and, unless `smooth` is false, smoothed.

    A file that cannot be read raises `MediaError`; one that is cut short does so after its good frames.
    """
    yield from track_video(analyzer_for(**choices), path, smooth=smooth)


def track_video(analyzer: Analyzer, path: str | os.PathLike[str], *, smooth: bool) -> Iterator[Frame]:
    """Decoding and detection run ahead in a thread of their own."""
    failures = []
    with (
        closing(ahead(_grouped(analyzer, Path(path), failures), 1)) as groups,
        closing(Tracker(analyzer).follow(groups)) as followed,
    ):
        frames = chain.from_iterable(map(Smoother(analyzer), followed) if smooth else followed)
        for index, ((time_s, image, pixel_aspect), tracked) in enumerate(frames):
            faces = analyzer.faces(list(tracked.values()), (1, 1) if image is None else image.shape)
            if pixel_aspect != 1 and faces:
                true_shapes = analyzer.describe(faces.landmarks * [float(pixel_aspect), 1])
                faces = replace(faces, pose=ops.Pose(*np.transpose([geometry.pose for geometry in true_shapes])))
            error = "the frame is damaged" if image is None else None
            yield Frame(index, time_s, faces, np.array(list(tracked), np.int32), image, pixel_aspect, error)
    if failures:
        raise failures[0]


def _grouped(analyzer: Analyzer, path: Path, failures: list[MediaError]) -> Generator[list[Shot], None, None]:
    """The frames in groups. An error goes to `failures`, so that the frames before it are finished first."""
    group, size, detected_s = [], 0, -math.inf
    try:
        for frame in read_video(path):
            detected = None
            if frame.pixels is not None:
                size += frame.pixels.nbytes
                if not 0 <= frame.time_s - detected_s < _DETECT_EVERY_S:
                    detected, detected_s = analyzer.detect([frame.pixels])[0], frame.time_s
            group.append(Shot(frame, detected))
            if len(group) == FACE_BATCH or size > _GROUP_BYTES:
                yield group
                group, size = [], 0
    except MediaError as error:
        failures.append(error)
    yield group
