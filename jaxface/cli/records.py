"""From files to the records of a table, drawing them on the way."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from itertools import groupby
from pathlib import Path

import numpy as np

from jaxface.io.drawing import draw_faces, save_drawing
from jaxface.io.errors import MediaError
from jaxface.io.inputs import is_video
from jaxface.io.photos import to_rgb
from jaxface.io.results import FrameRecord
from jaxface.io.video_reader import count_frames
from jaxface.io.video_writer import VideoWriter
from jaxface.runtime.analyzer import Analyzer
from jaxface.runtime.photos import map_photos
from jaxface.stages.faces import Faces


def analyze_sources(
    sources: Sequence[str], drawings: Mapping[str, Path], analyzer: Analyzer, *, smooth: bool
) -> Generator[FrameRecord, None, None]:
    """A record for each photo, frame and failure, in order. Sources in `drawings` are drawn to their paths."""
    for videos, group in groupby(sources, is_video):
        if videos:
            for source in group:
                yield from _video_records(source, drawings.get(source), analyzer, smooth)
        else:
            yield from _photo_records(list(group), drawings, analyzer)


def count_records(sources: Sequence[str]) -> int:
    """About how many records there will be."""
    return sum((is_video(source) and count_frames(Path(source))) or 1 for source in sources)


def _photo_records(sources: Sequence[str], drawings: Mapping[str, Path], analyzer: Analyzer) -> Iterator[FrameRecord]:
    def finish(source: str, pixels: np.ndarray, faces: Faces) -> FrameRecord:
        record = FrameRecord(source, faces=faces.records())
        if source in drawings:
            save_drawing(drawings[source], draw_faces(pixels, record.faces))
        return record

    for source, result in zip(sources, map_photos(analyzer, sources, to_rgb, finish), strict=True):
        yield FrameRecord(source, error=result.reason) if isinstance(result, MediaError) else result


def _video_records(source: str, drawing: Path | None, analyzer: Analyzer, smooth: bool) -> Iterator[FrameRecord]:
    from jaxface.video.tracker import track_video  # slow to import, and photos do without it

    done = 0
    with ExitStack() as stack:
        writer = stack.enter_context(closing(VideoWriter(drawing))) if drawing else None
        try:
            for frame in track_video(analyzer, source, smooth=smooth):
                faces = frame.faces.records(frame.ids)
                if writer and frame.image is not None:
                    writer.write(draw_faces(frame.image, faces), frame.time_s, frame.pixel_aspect)
                yield FrameRecord(source, frame.index, frame.time_s, faces, frame.error)
                done += 1
        except MediaError as error:
            yield FrameRecord(source, done, error=error.reason)
