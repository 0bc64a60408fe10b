"""From files to the records of a table, drawing them on the way."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from itertools import groupby, islice
from pathlib import Path

import numpy as np

from jaxface.io.drawing import draw_faces, save_drawing
from jaxface.io.errors import MediaError
from jaxface.io.inputs import is_clip, page_drawing
from jaxface.io.photos import count_pages, read_first_page, read_pages
from jaxface.io.results import FrameRecord
from jaxface.io.selection import Selection
from jaxface.io.video_reader import count_frames
from jaxface.io.video_writer import VideoWriter
from jaxface.runtime.analyzer import Analyzer
from jaxface.runtime.photos import map_photos
from jaxface.stages.faces import Faces


def analyze_sources(
    sources: Sequence[str],
    drawings: Mapping[str, Path],
    analyzer: Analyzer,
    selection: Selection,
    *,
    smooth: bool,
    track: bool,
) -> Generator[FrameRecord, None, None]:
    """A record for each photo, frame and failure, in order. Sources in `drawings` are drawn to their paths."""
    for videos, group in groupby(sources, lambda source: is_clip(source, selection)):
        if videos:
            for source in group:
                yield from _video_records(source, drawings.get(source), analyzer, selection, smooth, track)
        else:
            yield from _photo_records(list(group), drawings, analyzer)


def count_records(sources: Sequence[str], selection: Selection) -> int:
    """About how many records there will be."""
    return sum((is_clip(source, selection) and count_frames(Path(source), selection)) or 1 for source in sources)


def _photo_records(sources: Sequence[str], drawings: Mapping[str, Path], analyzer: Analyzer) -> Iterator[FrameRecord]:
    several = set()

    def read(source: str) -> np.ndarray:
        pixels, has_more = read_first_page(Path(source))
        if has_more:
            several.add(source)
        return pixels

    def finish(source: str, pixels: np.ndarray, faces: Faces) -> FrameRecord:
        return _photo_record(source, 0, pixels, faces, drawings.get(source))

    for source, result in zip(sources, map_photos(analyzer, sources, read, finish), strict=True):
        failed = isinstance(result, MediaError)
        yield FrameRecord(source, error=result.reason) if failed else result
        if source in several or (failed and count_pages(Path(source), 2) > 1):
            yield from _later_pages(source, drawings.get(source), analyzer)


def _later_pages(source: str, drawing: Path | None, analyzer: Analyzer) -> Iterator[FrameRecord]:
    def read(page: np.ndarray | MediaError) -> np.ndarray:
        if isinstance(page, MediaError):
            raise page
        return page

    with closing(read_pages(Path(source))) as pages:
        results = map_photos(analyzer, islice(pages, 1, None), read, lambda _, pixels, faces: (pixels, faces))
        for number, result in enumerate(results, 1):
            if isinstance(result, MediaError):
                yield FrameRecord(source, number, error=result.reason)
            else:
                yield _photo_record(source, number, *result, drawing)


def _photo_record(source: str, page: int, pixels: np.ndarray, faces: Faces, drawing: Path | None) -> FrameRecord:
    record = FrameRecord(source, page, faces=faces.records())
    if drawing:
        save_drawing(page_drawing(drawing, page), draw_faces(pixels, record.faces))
    return record


def _video_records(
    source: str, drawing: Path | None, analyzer: Analyzer, selection: Selection, smooth: bool, track: bool
) -> Iterator[FrameRecord]:
    from jaxface.video.tracker import track_video  # slow to import, and photos do without it

    with ExitStack() as stack:
        writer = stack.enter_context(closing(VideoWriter(drawing))) if drawing else None
        try:
            for frame in track_video(analyzer, source, selection, smooth=smooth, track=track):
                faces = frame.faces.records(frame.ids)
                if writer and frame.image is not None:
                    writer.write(draw_faces(frame.image, faces), frame.time_s, frame.pixel_aspect)
                yield FrameRecord(source, frame.index, frame.time_s, faces, frame.error)
        except MediaError as error:
            yield FrameRecord(source, error.frame, error=error.reason)
