"""Opening a video file, and nothing but that file."""

import functools
import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple

import av
from av.container import InputContainer
from av.error import FFmpegError
from av.stream import Disposition

from jaxface.io.errors import MAX_PIXELS, MediaError, require_content, too_large

_REFERENCES = {"concat", "dash", "hls", "image2", "imf", "rtp", "rtsp", "sap", "sdp", "vobsub", "webm_dash_manifest"}
_TEXT_ART = {"adf", "bin", "idf", "tty", "xbin"}
"""FFmpeg would play any text file as a film of its letters."""


class OpenVideo(NamedTuple):
    file: BinaryIO
    container: InputContainer
    stream: av.VideoStream

    @property
    def kind(self) -> str:
        """FFmpeg's first name for the container: `mov` for MP4 too, `matroska` for WebM."""
        return self.container.format.name.partition(",")[0]


class _File(io.BufferedReader):
    def seek(self, offset: int, whence: int = 0, /) -> int:
        """FFmpeg follows damaged offsets and copes with a failure, but an exception would end the reading."""
        try:
            return super().seek(offset, whence)
        except OSError:
            return -1


@contextmanager
def open_video(path: Path) -> Iterator[OpenVideo]:
    """The first video stream that is not cover art. Errors of FFmpeg or the disk become `MediaError`."""
    require_content(path)
    try:
        with _File(io.FileIO(path)) as file, _open_container(file, path) as container:
            streams = [s for s in container.streams.video if Disposition.attached_pic not in s.disposition]
            streams = [stream for stream in streams if stream.codec_context is not None]
            if not streams:
                raise MediaError(path, "the file holds no video that can be decoded")
            stream = max(streams, key=lambda stream: stream.width > 0)  # a broadcast may list streams that it lacks
            if stream.width * stream.height > MAX_PIXELS:
                raise too_large(path)
            stream.codec_context.options = {"max_pixels": str(MAX_PIXELS)}
            yield OpenVideo(file, container, stream)
    except (FFmpegError, OSError) as error:
        raise MediaError(path, f"cannot read the video: {error.strerror}") from error


def _open_container(file: BinaryIO, path: Path) -> InputContainer:
    # Without a protocol, no format can open another file or a connection.
    allowed = {"format_whitelist": _self_contained_formats(), "protocol_whitelist": "none"}
    try:
        # Opening decodes a first frame to learn the format, so the limit has to hold there too.
        options = {"max_pixels": str(MAX_PIXELS)}
        return av.open(file, "r", options=options, container_options=allowed, metadata_errors="replace")
    except FFmpegError as error:
        reason = "not a video in a known format, or cut off before its index; playlists are not followed"
        raise MediaError(path, reason) from error


@functools.cache
def _self_contained_formats() -> str:
    formats = [av.ContainerFormat(name, "r") for name in av.formats_available if av.ContainerFormat(name).is_input]
    return ",".join({found.name for found in formats if not found.no_file} - _REFERENCES - _TEXT_ART)
