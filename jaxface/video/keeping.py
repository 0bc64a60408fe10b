"""Choosing among a frame's faces once they are tracked, and saving their crops."""

import functools
import os
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from jaxface.io.runs.claims import Origin
from jaxface.io.video_reader import VideoFrame
from jaxface.runtime.crops import ClipCrops, checked_folder, cut_faces, name_in
from jaxface.runtime.photos import largest_of
from jaxface.stages.presets import Folder
from jaxface.video.frames import Frame


def keeper(
    path: str | os.PathLike[str] | None, *, largest: bool, crops: Folder | None, track: bool = True
) -> Callable[[Frame], Frame]:
    """`kept` for the frames of a file. Those without one count as a new source, named `camera`."""
    folder = checked_folder(crops)
    saved = folder and ClipCrops(name_in(folder, path or "camera"), Origin.of(path or os.urandom(16)))
    return functools.partial(kept, largest=largest, crops=saved, track=track)


def kept(frame: Frame, *, largest: bool, crops: ClipCrops | None, track: bool) -> Frame:
    """Without tracking, ids are ranks among the faces that are kept, as in a photo."""
    if largest:
        chosen = largest_of(frame.faces)
        frame = replace(frame, faces=frame.faces[chosen], ids=frame.ids[chosen] if track else frame.ids[:1])
    if crops:
        crops.save(_cut(frame), frame.index, frame.ids.tolist())
    return frame


def _cut(frame: Frame) -> list[np.ndarray]:
    """Faces keep their true shape where the pixels are not square."""
    if frame.image is None or not frame.faces:
        return []
    shown = VideoFrame(frame.time_s, frame.image, frame.pixel_aspect).squared().pixels
    assert shown is not None
    stretch = np.array([shown.shape[1] / frame.image.shape[1], 1], np.float32)
    return cut_faces(shown, (np.asarray(frame.faces.landmarks) + 0.5) * stretch - 0.5)
