"""The `analyze` command: check the arguments, stream the results out, say how it went."""

import os
import sys
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn, TimeRemainingColumn

from jaxface.cli.libraries import set_up_libraries
from jaxface.cli.printing import ShortTable, count, say, warnings_as_messages
from jaxface.io.inputs import drawing_paths, find_sources, is_clip, refuse_overwriting
from jaxface.io.results import FrameRecord
from jaxface.io.selection import WHOLE, Selection
from jaxface.io.table_writer import TableWriter, check_table_path


@dataclass
class _Tally:
    faces: int = 0
    errors: int = 0
    last: FrameRecord | None = None

    def add(self, record: FrameRecord) -> None:
        self.faces += len(record.faces)
        self.errors += record.error is not None
        self.last = record

    def position(self) -> str:
        if self.last is None:
            return "before the first row"
        frame = "" if self.last.time_s is None else f"frame {self.last.frame} ({self.last.time_s:.3f} s) of "
        return f"after {frame}{self.last.source}"


def run(
    inputs: Sequence[str],
    output: Path | None,
    draw: Path | None,
    choices: dict[str, Any],
    selection: Selection,
    *,
    smooth: bool,
    track: bool,
) -> int:
    """Returns the exit status: 0, 1 if some input could not be read, 2 if writing failed, 130 after Ctrl-C."""
    sources, passed_over = find_sources(inputs, draw, selection)
    passed = f"; passed over {count(passed_over, 'other file')}" if passed_over else ""
    if not sources:
        raise ValueError(f"no photos or videos in {', '.join(inputs)}{passed}")
    if selection != WHOLE and all(os.path.exists(s) and not is_clip(s, selection) for s in sources):
        raise ValueError(
            "--start, --end, --every and --frames are for clips, and the inputs are photos; "
            "to read photos as a clip, give their folder with --frames FPS"
        )
    drawings = drawing_paths(sources, draw, selection) if draw else {}
    frontal = [str(photo)] if (photo := choices.get("frontal")) else []
    _check_outputs([*sources, *frontal], output, draw, list(drawings.values()))

    set_up_libraries(own_threads=True)
    from jaxface.cli.records import analyze_sources, count_records
    from jaxface.runtime.loading import get_analyzer
    from jaxface.video.blink_marks import with_blink

    with warnings_as_messages():
        analyzer, tally = get_analyzer(**choices), _Tally()
    columns = [
        name for column in (with_blink(analyzer.columns) if track else analyzer.columns) for name in column.names
    ]
    timed = any(is_clip(source, selection) for source in sources)
    table = TableWriter(output, columns) if output else ShortTable(sources, timed=timed)
    try:
        records = analyze_sources(sources, drawings, analyzer, selection, smooth=smooth, track=track)
        with closing(table), closing(records), _progress() as progress:
            bar = progress.add_task("", total=None if progress.disable else count_records(sources, selection))
            for record in records:
                table.write(record)
                tally.add(record)
                progress.advance(bar)
                if record.error:
                    frame = f", frame {record.frame}" if record.frame or record.time_s is not None else ""
                    say(f"error: {record.source}{frame}: {record.error}")
    except BrokenPipeError:
        raise
    except (KeyboardInterrupt, OSError) as stop:
        cause = "interrupted" if isinstance(stop, KeyboardInterrupt) else f"cannot write: {stop}"
        say(f"{cause}; stopped {tally.position()}.{_whereabouts(table, output)}")
        return 130 if isinstance(stop, KeyboardInterrupt) else 2

    errors = f"; {count(tally.errors, 'error')}" if tally.errors else ""
    found = f"{count(tally.faces, 'face row')} from {count(len(sources), 'file')}"
    say(f"{found}{errors}{passed}.{_whereabouts(table, output)}")
    if drawn := [path for path in drawings.values() if path.exists()]:
        say(f"Drawing: {drawn[0]}" if len(drawn) == 1 else f"Drawings: {draw}")
    return 1 if tally.errors else 0


def _whereabouts(table: TableWriter | ShortTable, output: Path | None) -> str:
    if not isinstance(table, TableWriter):
        return ""
    return f" The rows are in {output}." if table.started else f" {output} was left as it was."


def _check_outputs(sources: Sequence[str], output: Path | None, draw: Path | None, drawings: list[Path]) -> None:
    refuse_overwriting(sources, drawings)
    if output:
        check_table_path(output, sources)
    if draw and draw.exists() and not draw.is_dir():
        raise ValueError(f"--draw must be a folder, but {draw} is a file")


def _progress() -> Progress:
    return Progress(
        *(BarColumn(), MofNCompleteColumn(), "photos and frames", TimeElapsedColumn(), TimeRemainingColumn()),
        console=Console(stderr=True, soft_wrap=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
        disable=not sys.stderr.isatty(),
    )
