"""Refusing an `analyze` command before any work is done."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from jaxface.cli.job import Job
from jaxface.io.inputs import is_clip, refuse_overwriting
from jaxface.io.runs.claims import ending_in
from jaxface.io.runs.drawings import PHOTO_ENDING, VIDEO_ENDING
from jaxface.io.selection import WHOLE
from jaxface.io.table_writer import check_table_path, is_stream


def check_job(job: Job, sources: Sequence[str], drawings: Mapping[str, Path]) -> None:
    if job.selection != WHOLE and all(os.path.exists(s) and not is_clip(s, job.selection) for s in sources):
        raise ValueError(
            "--start, --end, --every and --frames are for clips, and the inputs are photos; "
            "to read photos as a clip, give their folder with --frames FPS"
        )
    if job.choices.get("neutral") == "auto":
        if photos := [s for s in sources if os.path.exists(s) and not is_clip(s, job.selection)]:
            raise ValueError(
                f"--neutral auto is for videos, and {photos[0]} is not one; for photos use --neutral PHOTO"
            )
        if not job.tracking["track"]:
            raise ValueError("--neutral auto finds a resting face for each track, so it cannot go with --no-track")
    read = [*sources, *(str(photo) for name in ("frontal", "neutral") if (photo := job.choices.get(name)))]
    endings = {source: VIDEO_ENDING if is_clip(source, job.selection) else PHOTO_ENDING for source in drawings}
    refuse_overwriting(read, [ending_in(name, endings[source]) for source, name in drawings.items()])
    if job.output:
        check_table_path(job.output, read)
    if job.resume and (not job.output or is_stream(job.output)):
        raise ValueError("--resume needs --output, the file that the stopped run wrote")
    for option, folder in ("--draw", job.draw), ("--crops", job.crops):
        if folder and folder.exists() and not folder.is_dir():
            raise ValueError(f"{option} must be a folder, but {folder} is a file")
