"""Writing frames, with their times, to an H.264 MP4."""

from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.container import OutputContainer
from av.error import FFmpegError

_TICK = Fraction(1, 90_000)


class VideoWriter:
    """Creates its file at the first frame, whose size all later ones are scaled to. The clip has no sound."""

    def __init__(self, path: Path, comment: str = "") -> None:
        self._path, self._comment = path, comment
        self._has_frames = False
        self._output: tuple[OutputContainer, av.VideoStream] | None = None
        self._tick = -1

    def write(self, pixels: np.ndarray, time_s: float, pixel_aspect: Fraction = Fraction(1)) -> None:
        if pixels.shape[0] % 2 or pixels.shape[1] % 2:  # H.264's colour planes need even sides
            pixels = np.pad(pixels, ((0, pixels.shape[0] % 2), (0, pixels.shape[1] % 2), (0, 0)), mode="edge")
        self._output = self._output or self._start(pixels.shape[0], pixels.shape[1], pixel_aspect)
        frame = av.VideoFrame.from_ndarray(pixels, format="rgb24")
        self._tick = max(self._tick + 1, round(time_s / _TICK))
        frame.pts, frame.time_base = self._tick, _TICK
        self._encode(frame)
        self._has_frames = True

    def close(self) -> bool:
        """Whether there is now a whole clip: it has frames, and no write failed."""
        self._encode(None)
        if not self._output:
            return False
        (container, _), self._output = self._output, None
        container.close()
        return self._has_frames

    def _encode(self, frame: av.VideoFrame | None) -> None:
        if not self._output:
            return
        container, stream = self._output
        try:
            container.mux(stream.encode(frame))
        except FFmpegError:
            self._output = None  # another write to a container that has failed crashes FFmpeg
            with suppress(FFmpegError):
                container.close()
            raise

    def _start(self, height: int, width: int, pixel_aspect: Fraction) -> tuple[OutputContainer, av.VideoStream]:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        # An absolute path cannot be taken for a URL. Until it is closed, the file is in fragments that play.
        options = {"movflags": "hybrid_fragmented+frag_keyframe"}
        container = av.open(str(self._path.resolve()), "w", format="mp4", container_options=options)
        container.metadata["comment"] = self._comment
        stream = container.add_stream("h264", rate=30, options={"preset": "veryfast", "crf": "20", "bf": "0"})
        stream.width, stream.height, stream.pix_fmt = width, height, "yuv420p"
        stream.time_base = stream.codec_context.time_base = _TICK
        stream.codec_context.sample_aspect_ratio = pixel_aspect
        return container, stream
