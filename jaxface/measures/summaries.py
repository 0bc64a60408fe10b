"""Summing up each track of a table."""

import os
from pathlib import Path
from typing import Any

from jaxface.io.tracks import read_tracks
from jaxface.measures.track_summary import SIGNALS, TrackSummary

EVENT_COLUMNS = ("source", "face", "event", "start_s", "end_s", "duration_s")


def summarize(table: str | os.PathLike[str], *, events: bool = False) -> list[dict[str, Any]]:
    """A row for each track in a table that `jaxface analyze` wrote for videos, or with `events` for each event.

    A track's row has the time seen, blinks, time with the eyes shut, time with the mouth moving, smiles, nods,
    shakes and time looking at the camera. What the table cannot tell is None. The table is streamed, and each
    track's rows must be in order of time.

    >>> from pathlib import Path
    >>> lines = [f"a.mp4,{i},{i / 25},ok,0,{0 if 10 <= i < 14 else 1},\\n" for i in range(50)]
    >>> _ = Path("faces.csv").write_text("source,frame,time_s,status,face,eye_left_open,blink\\n" + "".join(lines))
    >>> [(row["seen_s"], row["blinks"], row["nods"]) for row in jaxface.summarize("faces.csv")]
    [(2.0, 1, None)]
    """
    path = Path(table)
    tracks: dict[tuple[str, int], TrackSummary] = {}
    for row in read_tracks(path, SIGNALS.__contains__):
        if "eye_left_open" in row.values and "blink" not in row.values:
            raise ValueError(
                f"{path} has the eyes' columns but no blink column, as after --no-track, where a face's number is no "
                "track. Analyse again without --no-track, or keep the blink column when you trim a table"
            )
        key = row.clip.source, row.face
        track = tracks.get(key) or tracks.setdefault(key, TrackSummary(row.clip, [] if events else None))
        try:
            track.add(row)
        except ValueError as error:
            raise ValueError(f"{path}, line {row.line}: face {row.face} of {row.clip.source} {error}") from None
    rows = []
    for (source, face), track in sorted(tracks.items()):
        cells = track.finish()
        if track.events is None:
            rows.append({"source": source, "face": face, **cells})
        for start_s, end_s, kind in sorted(track.events or ()):
            rows.append(dict(zip(EVENT_COLUMNS, (source, face, kind, start_s, end_s, end_s - start_s), strict=True)))
    return [{name: round(cell, 3) if isinstance(cell, float) else cell for name, cell in row.items()} for row in rows]
