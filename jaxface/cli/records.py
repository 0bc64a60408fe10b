"""From files to the records of a table, drawing and cropping them on the way."""

from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from itertools import groupby, islice
from pathlib import Path

import numpy as np

from jaxface.cli.job import Job
from jaxface.io.errors import MediaError
from jaxface.io.inputs import is_clip
from jaxface.io.photos import count_pages, read_first_page, read_pages
from jaxface.io.results import FrameRecord
from jaxface.io.runs.claims import OnMove, Origin
from jaxface.io.runs.drawings import DrawFrame, Drawings
from jaxface.io.runs.kept_rows import KeptRows
from jaxface.io.selection import Selection
from jaxface.io.video_reader import VideoFrame, count_frames, read_video
from jaxface.runtime.analyzer import Analyzer
from jaxface.runtime.crops import ClipCrops, PhotoCrops, cut_faces
from jaxface.runtime.photos import largest_of, map_photos
from jaxface.stages.faces import Faces


def count_records(sources: Sequence[str], selection: Selection) -> int:
    """About how many records there will be."""
    return sum((is_clip(source, selection) and count_frames(Path(source), selection)) or 1 for source in sources)


@dataclass(frozen=True)
class Recorder:
    """A record's pictures are saved before it is given, so a resumed run lacks none of those of the kept rows."""

    analyzer: Analyzer
    job: Job
    drawings: Drawings
    crops: Mapping[str, Path]
    """The name for each source's crops."""
    on_move: OnMove

    def records(self, sources: Sequence[str], kept: KeptRows | None) -> Generator[FrameRecord, None, None]:
        """A record for each photo, frame and failure, in order, after those that are `kept`."""
        if kept:
            source, *sources = sources[kept.restart.source :]
            if is_clip(source, self.job.selection):
                yield from self._clip(source, kept)
            elif kept.restart.frame:
                yield from self._pages(source, kept.restart.frame)
            else:
                sources = [source, *sources]
        for clips, group in groupby(sources, lambda source: is_clip(source, self.job.selection)):
            if clips:
                for source in group:
                    yield from self._clip(source, None)
            else:
                yield from self._photos(list(group))

    def _photos(self, sources: Sequence[str]) -> Iterator[FrameRecord]:
        several = set()

        def read(source: str) -> np.ndarray:
            pixels, has_more = read_first_page(Path(source))
            if has_more:
                several.add(source)
            return pixels

        def finish(source: str, pixels: np.ndarray, faces: Faces) -> FrameRecord:
            return self._page_recorder(source)(0, pixels, faces)

        for source, result in zip(sources, map_photos(self.analyzer, sources, read, finish), strict=True):
            failed = isinstance(result, MediaError)
            yield FrameRecord(source, error=result.reason) if failed else result
            if source in several or (failed and count_pages(Path(source), 2) > 1):
                yield from self._pages(source, 1)

    def _pages(self, source: str, first: int) -> Iterator[FrameRecord]:
        def read(page: np.ndarray | MediaError) -> np.ndarray:
            if isinstance(page, MediaError):
                raise page
            return page

        record = self._page_recorder(source)
        with closing(read_pages(Path(source))) as pages:
            results = map_photos(self.analyzer, islice(pages, first, None), read, lambda _, *found: found)
            for number, result in enumerate(results, first):
                failed = isinstance(result, MediaError)
                yield FrameRecord(source, number, error=result.reason) if failed else record(number, *result)

    def _page_recorder(self, source: str) -> Callable[[int, np.ndarray, Faces], FrameRecord]:
        draw = self.drawings.of_photo(source) if source in self.drawings.names else None
        crops = PhotoCrops(self.crops[source], Origin.of(source), self.on_move) if source in self.crops else None

        def record(page: int, pixels: np.ndarray, faces: Faces) -> FrameRecord:
            faces = faces[largest_of(faces)] if self.job.largest else faces
            result = FrameRecord(source, page, faces=faces.records())
            if draw:
                draw(pixels, result)
            if crops:
                crops.save(cut_faces(pixels, np.asarray(faces.landmarks)), page)
            return result

        return record

    def _clip(self, source: str, earlier: KeptRows | None) -> Iterator[FrameRecord]:
        # These are slow to import, and photos do without them.
        from jaxface.video.keeping import kept
        from jaxface.video.rejoining import rejoined
        from jaxface.video.tracker import track_video

        selection, track, draw = self.job.selection, self.job.tracking["track"], None
        # With --largest the table lacks the other faces' ids, and only tracking from the start gives them again.
        replayed = track and self.job.largest
        crops = ClipCrops(self.crops[source], Origin.of(source), self.on_move) if source in self.crops else None
        with ExitStack() as stack:
            if source in self.drawings.names:
                draw = stack.enter_context(self.drawings.of_clip(source, resumed=bool(earlier)))
            try:
                if earlier and earlier.restart.overlap:
                    if draw:
                        _draw_again(read_video(Path(source), selection), earlier.of_last_source(), draw)
                    if not replayed:
                        selection = replace(selection, start=earlier.restart.overlap[0 if track else -1].time_s)
                frames = track_video(self.analyzer, source, selection, **self.job.tracking)
                for frame in rejoined(frames, earlier.restart, track=track and not replayed) if earlier else frames:
                    frame = kept(frame, largest=self.job.largest, crops=crops, track=track)
                    record = FrameRecord(source, frame.index, frame.time_s, frame.faces.records(frame.ids), frame.error)
                    if draw and frame.image is not None:
                        draw(frame.image, record, frame.pixel_aspect)
                    yield record
            except MediaError as error:
                yield FrameRecord(source, error.frame, error=error.reason)


def _draw_again(frames: Iterator[VideoFrame], records: Iterator[FrameRecord], draw: DrawFrame) -> None:
    """An MP4 cannot be added to, and a killed run leaves none. So the kept rows are drawn anew from the table."""
    for record, frame in zip(records, frames, strict=False):
        if frame.pixels is not None:
            draw(frame.pixels, record, frame.pixel_aspect)
