"""The frames of a video file, upright and with their times."""

from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import BinaryIO, NamedTuple

import av
import numpy as np
from av.container import InputContainer
from av.error import FFmpegError
from av.video.reformatter import VideoReformatter

from jaxface.io.errors import MAX_PIXELS, MediaError, require_content, too_large
from jaxface.io.video_timeline import Timeline

# Only containers that hold their own frames, and no protocol: a playlist can name any file or host.
_OPTIONS = {"format_whitelist": "mov,matroska,avi", "protocol_whitelist": "none"}


class VideoFrame(NamedTuple):
    time_s: float
    """From the first frame."""
    pixels: np.ndarray | None
    """uint8 RGB, or None if the frame is damaged."""
    pixel_aspect: Fraction
    """A pixel's width over its height."""


def read_video(path: Path) -> Iterator[VideoFrame]:
    """Every frame in order. A clip that is cut short gives its good frames, then raises `MediaError`."""
    require_content(path)
    try:
        with path.open("rb") as file, _open(file, path) as container:
            first, aspect = None, container.streams.video[0].sample_aspect_ratio or Fraction(1)
            colours = VideoReformatter()  # setting one up costs more than converting a small frame
            for time, frame in Timeline(container, path):
                first = time if first is None else first
                picture = (None, aspect) if frame is None or frame.is_corrupt else _upright(frame, aspect, colours)
                yield VideoFrame(float(time - first), *picture)
            if first is None:
                raise MediaError(path, "the video has no frames")
    except (FFmpegError, OSError) as error:
        raise MediaError(path, f"cannot read the video: {error.strerror}") from error


def count_frames(path: Path) -> int | None:
    """About how many frames the header promises, for a progress bar."""
    try:
        require_content(path)
        with path.open("rb") as file, _open(file, path) as container:
            stream = container.streams.video[0]
            return stream.frames or round((container.duration or 0) / av.time_base * (stream.average_rate or 0)) or None
    except (MediaError, OSError):
        return None


def _open(file: BinaryIO, path: Path) -> InputContainer:
    try:
        # Opening decodes a first frame to learn the format, so the limit has to hold there too.
        options = {"max_pixels": str(MAX_PIXELS)}
        container = av.open(file, "r", options=options, container_options=_OPTIONS, metadata_errors="replace")
    except FFmpegError as error:
        raise MediaError(path, "not an MP4, MOV, MKV, AVI or WebM video, or cut off before its index") from error
    if not container.streams.video or container.streams.video[0].codec_context is None:
        container.close()
        raise MediaError(path, "the file holds no video that can be decoded")
    if container.streams.video[0].width * container.streams.video[0].height > MAX_PIXELS:
        container.close()
        raise too_large(path)
    return container


def _upright(frame: av.VideoFrame, aspect: Fraction, colours: VideoReformatter) -> tuple[np.ndarray, Fraction]:
    """The pixels and their aspect, turned and mirrored as the display matrix says."""
    pixels = colours.reformat(frame, format="rgb24", threads=1).to_ndarray()
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return pixels, aspect
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5]
    if abs(b) > abs(a):
        pixels, aspect, a, d = pixels.swapaxes(0, 1), 1 / aspect, c, b
    return np.ascontiguousarray(pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]), aspect
