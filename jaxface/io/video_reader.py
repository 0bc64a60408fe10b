"""The frames of a clip, upright and with their numbers and times. A clip is a video file, or photos in order."""

import os
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np

from jaxface.io.decoding.containers import open_video
from jaxface.io.decoding.frame_pixels import FramePixels
from jaxface.io.decoding.timeline import Timeline
from jaxface.io.errors import MediaError
from jaxface.io.inputs import frames_in, is_video
from jaxface.io.photos import count_pages, read_first_page, read_pages
from jaxface.io.selection import WHOLE, Selection

_SQUARE = Fraction(1)

_Offer = tuple[float, Callable[[], tuple[np.ndarray, Fraction]] | str]
"""A frame's time, and a way to get its pixels and their aspect, or the reason why there are none."""


class VideoFrame(NamedTuple):
    time_s: float
    """From the clip's first frame."""
    pixels: np.ndarray | None
    """uint8 RGB, or None if the frame is damaged or missing."""
    pixel_aspect: Fraction = _SQUARE
    """A pixel's width over its height."""
    number: int = 0
    """From 0 at the clip's first frame, whichever frames are read."""
    error: str | None = None
    """Why there are no pixels."""
    stored: np.ndarray | None = None
    """The pixels as they were, if `squared` has changed them."""

    def squared(self) -> "VideoFrame":
        """The frame made as wide as a player shows it."""
        if self.pixels is None or self.pixel_aspect == 1:
            return self
        height, width = self.pixels.shape[:2]
        how = cv2.INTER_CUBIC if self.pixel_aspect > 1 else cv2.INTER_AREA
        pixels = cv2.resize(self.pixels, (max(1, round(width * self.pixel_aspect)), height), interpolation=how)
        return self._replace(pixels=pixels, stored=self.pixels)


def read_video(path: Path, selection: Selection = WHOLE) -> Iterator[VideoFrame]:
    """The selected frames in order, and every damaged one of the range.

    A clip that is cut short gives its good frames, then raises `MediaError`.
    """
    number, time_s, given = 0, 0.0, False
    try:
        with closing(_offers(path, selection)) as offers:
            for time_s, offer in offers:
                if selection.has_ended(time_s):
                    break
                if selection.has_begun(time_s) and (isinstance(offer, str) or number % selection.every == 0):
                    yield _take(offer, number, time_s)
                    given = True
                number += 1
    except MediaError as error:
        raise MediaError(path, error.reason, number) from error
    if not number:
        raise MediaError(path, "the video has no frames")
    if not given:
        ended = "" if selection.has_ended(time_s) else f": its last frame is at {time_s:.3f} s"
        raise MediaError(path, f"the video has no frame in the range that was asked for{ended}", number)


def count_frames(path: Path, selection: Selection = WHOLE) -> int | None:
    """About how many frames will be read, for a progress bar."""
    try:
        if selection.frames and path.is_dir():
            count, rate = len(frames_in(path)), selection.frames
        else:
            with open_video(path) as (_, container, stream):
                rate = float(stream.average_rate or stream.guessed_rate or 0)
                count = stream.frames or (container.duration or 0) / av.time_base * rate
    except MediaError:
        return None
    last = count if selection.end is None else min(count, selection.end * rate)
    return max(0, round((last - selection.start * rate) / selection.every)) or None


def _take(offer: Callable[[], tuple[np.ndarray, Fraction]] | str, number: int, time_s: float) -> VideoFrame:
    if isinstance(offer, str):
        return VideoFrame(time_s, None, number=number, error=offer)
    try:
        return VideoFrame(time_s, *offer(), number)
    except MediaError as error:
        return VideoFrame(time_s, None, number=number, error=f"{Path(error.path).name}: {error.reason}")


def _offers(path: Path, selection: Selection) -> Generator[_Offer, None, None]:
    is_folder = os.path.isdir(path)
    if not is_folder and (is_video(path) or not count_pages(path, 1)):
        with open_video(path) as video:
            pixels_of = FramePixels(video.stream)
            for time_s, frame in Timeline(video, path, selection.start):
                yield time_s, frame if isinstance(frame, str) else partial(pixels_of, frame)
    elif not selection.frames:
        what = "a folder; to read its photos" if is_folder else "a photo; to read its pages"
        raise MediaError(path, f"this is {what} as a clip, give `frames`, their rate")
    elif is_folder:
        for index, photo in enumerate(frames_in(path)):
            yield index / selection.frames, partial(_single_photo, photo)
    else:
        for index, page in enumerate(read_pages(path)):
            yield index / selection.frames, page.reason if isinstance(page, MediaError) else partial(_square, page)


def _single_photo(path: Path) -> tuple[np.ndarray, Fraction]:
    pixels, has_more = read_first_page(path)
    if has_more:
        raise MediaError(path, "it has several pages, so it is not one frame")
    return _square(pixels)


def _square(pixels: np.ndarray) -> tuple[np.ndarray, Fraction]:
    return pixels, _SQUARE
