"""A video's results, in the pixels that it stores."""

from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from jaxface.io.video_reader import VideoFrame
from jaxface.stages.faces import Faces
from jaxface.stages.inputs import checked_boxes

if TYPE_CHECKING:
    import pandas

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
    """(N,), rising: each face's track, numbered from 0 in order of appearance. Untracked, its rank in this frame."""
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


def frame_of(squared: VideoFrame, faces: Faces, ids: ArrayLike) -> Frame:
    """The result for the faces that were measured in a frame after `VideoFrame.squared`."""
    image, ids = squared.pixels, np.array(ids, np.int32)
    if image is not None and squared.stored is not None:
        image, faces = squared.stored, _in_stored_pixels(faces, squared.stored.shape[1], image.shape[1])
    return Frame(squared.number, squared.time_s, faces, ids, image, squared.pixel_aspect, squared.error)


def squared_with(frame: VideoFrame, boxes: ArrayLike | None) -> tuple[VideoFrame, np.ndarray | None]:
    """`VideoFrame.squared`, and a user's boxes checked and stretched with it."""
    stored, frame = frame.pixels, frame.squared()
    if boxes is None or stored is None or frame.pixels is None:
        return frame, None
    return frame, _widened(checked_boxes(boxes, stored.shape), frame.pixels.shape[1] / stored.shape[1])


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
