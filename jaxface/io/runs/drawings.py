"""The drawings of a run. Each is whole, or absent."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import numpy as np

from jaxface.io.drawing import draw_faces
from jaxface.io.results import FrameRecord
from jaxface.io.runs.claims import Claim, OnMove, Origin, ending_in
from jaxface.io.video_writer import VideoWriter

PHOTO_ENDING, VIDEO_ENDING = ".faces.jpg", ".faces.mp4"

DrawFrame = Callable[[np.ndarray, FrameRecord, Fraction], None]
"""Takes a frame's pixels, its record and its pixels' aspect."""


class Drawings:
    """Draws the sources that have a name in `names`."""

    def __init__(self, names: Mapping[str, Path], on_move: OnMove | None = None) -> None:
        self.names, self._on_move = names, on_move
        self.saved: list[Path] = []
        """The first drawing of each source."""

    def of_photo(self, source: str) -> Callable[[np.ndarray, FrameRecord], None]:
        """A function that draws each page: `a.faces.jpg`, then `a.faces.1.jpg` and so on."""
        claim = self._claim(source, PHOTO_ENDING)

        def draw(pixels: np.ndarray, record: FrameRecord) -> None:
            ending = f".faces.{record.frame}.jpg" if record.frame else PHOTO_ENDING
            path = claim.save(ending, draw_faces(pixels, record.faces))
            if not record.frame:
                self.saved.append(path)

        return draw

    @contextmanager
    def of_clip(self, source: str, *, resumed: bool = False) -> Iterator[DrawFrame]:
        """However the clip ends, the frames so far are kept if they can be made to play."""
        claim = self._claim(source, VIDEO_ENDING)
        if resumed:
            claim.remove_partials()

        def draw(pixels: np.ndarray, record: FrameRecord, pixel_aspect: Fraction) -> None:
            time_s = record.time_s or 0
            caption = f"frame {record.frame}   {time_s:.3f} s"
            writer.write(draw_faces(pixels, record.faces, caption), time_s, pixel_aspect)

        with claim.partial() as partial:
            writer = VideoWriter(partial, claim.origin.stamp)
            try:
                yield draw
            finally:
                if writer.close():
                    self.saved.append(claim.settle(partial, VIDEO_ENDING))

    def _claim(self, source: str, ending: str) -> Claim:
        return Claim(self.names[source], Origin.of(source), lambda name: [ending_in(name, ending)], self._on_move)
