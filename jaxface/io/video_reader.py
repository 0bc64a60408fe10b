"""The frames of a video file, upright and with their times."""

import heapq
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import BinaryIO, NamedTuple

import av
import numpy as np
from av.container import InputContainer

from jaxface.io.errors import MAX_PIXELS, MediaError, require_content, too_large

# Only containers that hold their own frames, and no protocol: a playlist can name any file or host.
_OPTIONS = {"format_whitelist": "mov,matroska,avi", "protocol_whitelist": "none"}


class VideoFrame(NamedTuple):
    time_s: float
    """From the first frame."""
    pixels: np.ndarray | None
    """uint8 RGB, or None if the frame is damaged."""


def read_video(path: Path) -> Iterator[VideoFrame]:
    """Every frame in order. A clip that is cut short gives its good frames, then raises `MediaError`."""
    require_content(path)
    try:
        with path.open("rb") as file, _open(file, path) as container:
            first = None
            for time, frame in _Decoder(container, path):
                first = time if first is None else first
                yield VideoFrame(float(time - first), None if frame is None or frame.is_corrupt else _upright(frame))
            if first is None:
                raise MediaError(path, "the video has no frames")
    except (av.FFmpegError, OSError) as error:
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
    except av.FFmpegError as error:
        raise MediaError(path, "not an MP4, MOV, MKV, AVI or WebM video, or cut off before its index") from error
    if not container.streams.video or container.streams.video[0].codec_context is None:
        container.close()
        raise MediaError(path, "the file holds no video that can be decoded")
    if container.streams.video[0].width * container.streams.video[0].height > MAX_PIXELS:
        container.close()
        raise too_large(path)
    return container


class _Decoder:
    """Gives each frame with its time in seconds; None stands for a frame that could not be decoded."""

    def __init__(self, container: InputContainer, path: Path) -> None:
        self._container, self._path, self._stream = container, path, container.streams.video[0]
        self._is_avi = container.format.name == "avi"
        self._period = 1 / (self._stream.average_rate or self._stream.guessed_rate or Fraction(25))
        self._due: list[Fraction] = []
        """A heap of the times of the frames that went into the decoder and have not come out."""
        self._last: Fraction | None = None

    def __iter__(self) -> Iterator[tuple[Fraction, av.VideoFrame | None]]:
        ends, start, packets, torn = {}, Fraction(0), 0, False
        for packet in self._container.demux():
            stamp = packet.dts if self._is_avi or packet.pts is None else packet.pts
            if not packet.size or stamp is None:
                continue
            if torn := packet.is_corrupt:
                continue
            time, index = stamp * packet.time_base, packet.stream.index
            ends[index] = max(ends.get(index, 0), time + ((packet.duration or 0) * packet.time_base or self._period))
            start = min(start, time)
            if index == self._stream.index:
                packets += 1
                if not packet.is_discard:
                    heapq.heappush(self._due, time)
                yield from self._decode(packet)
        promised = None if packets >= self._stream.frames > 0 else self._missing(ends, start)
        if not (torn or promised):
            yield from self._decode(None)
            yield from ((time, None) for time in sorted(self._due))
            return
        # Frames are stored out of order, so the last ones may lie beyond a gap; their numbers would be wrong.
        previous = self._last
        for time, frame in self._decode(None):
            if previous is not None and time - previous > 1.5 * self._period:
                break
            previous = time
            yield time, frame
        detail = f": its header promises {float(promised):.2f} s" if promised else ""
        raise MediaError(self._path, f"the video is cut short{detail}")

    def _decode(self, packet: av.Packet | None) -> Iterator[tuple[Fraction, av.VideoFrame | None]]:
        try:
            frames = self._stream.codec_context.decode(packet)
        except av.FFmpegError:
            return  # its time stays due, and is given up when a later frame comes out
        for frame in frames:
            # AVI has no presentation times: its frames take the stored times in order.
            if not self._is_avi and frame.pts is not None and self._stream.time_base:
                time = frame.pts * self._stream.time_base
            else:
                time = self._due[0] if self._due else (self._last or 0) + self._period
            while self._due and self._due[0] <= time:
                lost = heapq.heappop(self._due)
                if lost < time and self._last is not None:
                    yield lost, None
            self._last = time
            yield time, frame

    def _missing(self, ends: dict[int, Fraction], start: Fraction) -> Fraction | None:
        """The length that the header promises, if the packets ended well before it."""
        stream, reached = self._stream, ends.get(self._stream.index, 0)
        if self._is_avi and stream.time_base:
            promised = stream.frames * stream.time_base
        elif stream.duration and stream.time_base:
            promised = (stream.duration + (stream.start_time or 0)) * stream.time_base
        else:  # Matroska states one length, that of its longest stream, with the sound's lead-in before zero
            promised = Fraction(self._container.duration or 0, av.time_base)
            reached = max(ends.values(), default=0) - start
        return promised if promised - reached > 1.5 * self._period else None


def _upright(frame: av.VideoFrame) -> np.ndarray:
    """The pixels, turned and mirrored as the display matrix says."""
    pixels = frame.to_ndarray(format="rgb24")
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return pixels
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5]
    if abs(b) > abs(a):
        pixels, a, d = pixels.swapaxes(0, 1), c, b
    return np.ascontiguousarray(pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1])
