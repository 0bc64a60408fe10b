"""Analysing a video, frame by frame."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from fractions import Fraction
from pathlib import Path
from typing import Unpack

import numpy as np

from jaxface import ops
from jaxface.io.video_reader import read_video
from jaxface.pipeline.analyzer import Analyzer
from jaxface.pipeline.faces import Faces
from jaxface.pipeline.frontal import Choices, analyzer_for
from jaxface.pipeline.tracking import Tracker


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
    tracker = Tracker(analyzer, smooth=smooth)
    for index, (time_s, image, pixel_aspect) in enumerate(read_video(Path(path))):
        tracked = {} if image is None else tracker.step(image, time_s)
        faces = analyzer.faces(list(tracked.values()), (1, 1) if image is None else image.shape)
        if pixel_aspect != 1 and faces:
            true_shapes = analyzer.describe(faces.landmarks * [float(pixel_aspect), 1])
            faces = replace(faces, pose=ops.Pose(*np.transpose([geometry.pose for geometry in true_shapes])))
        error = "the frame is damaged" if image is None else None
        yield Frame(index, time_s, faces, np.array(list(tracked), np.int32), image, pixel_aspect, error)
