"""From a decoded video frame to upright RGB without combing."""

from fractions import Fraction

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

_TOP_FIRST, _BOTTOM_FIRST = (2, 4), (3, 5)
"""Values of FFmpeg's `AVFieldOrder`."""
_WIDEST_PIXEL = 8
"""A pixel shape beyond this is a wrong tag."""


class FramePixels:
    """Gives a frame's stored pixels, turned and mirrored as the display matrix says, and their width over height."""

    def __init__(self, stream: av.VideoStream) -> None:
        self._codec = codec = stream.codec_context
        self._colours = VideoReformatter()  # setting one up costs more than converting a small frame
        # The container overrules the codec. The codec's own value may change within a broadcast.
        stated = stream.sample_aspect_ratio
        self._aspect = stated if stated != codec.sample_aspect_ratio else None
        self._kept_field = int(codec.field_order in _BOTTOM_FIRST)
        # Codecs for capture cards mark no frames; the container speaks for them.
        self._all_interlaced = codec.codec.intra_only and codec.field_order in _TOP_FIRST + _BOTTOM_FIRST

    def __call__(self, frame: av.VideoFrame) -> tuple[np.ndarray, Fraction]:
        pixels = self._colours.reformat(frame, format="rgb24", threads=1).to_ndarray()
        if frame.format.name == "rgb24":  # nothing was converted, and the decoder may still need these
            pixels = pixels.copy()
        if frame.interlaced_frame or self._all_interlaced:
            _keep_one_field(pixels, self._kept_field)
        aspect = self._aspect or self._codec.sample_aspect_ratio or Fraction(1)
        aspect = aspect if 1 / _WIDEST_PIXEL <= aspect <= _WIDEST_PIXEL else Fraction(1)
        if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
            return pixels, aspect
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5]
        if abs(b) > abs(a):
            pixels, aspect, a, d = pixels.swapaxes(0, 1), 1 / aspect, c, b
        return np.ascontiguousarray(pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]), aspect


def _keep_one_field(pixels: np.ndarray, field: int) -> None:
    """The other rows were filmed later than the frame's time. Each becomes the mean of its neighbours."""
    if len(pixels) > 1:
        kept = np.pad(pixels[field::2], ((field, 1), (0, 0), (0, 0)), mode="edge")
        others = pixels[1 - field :: 2]
        others[:] = cv2.addWeighted(kept[: len(others)], 0.5, kept[1 : len(others) + 1], 0.5, 0)
