"""The `analyze` command: stream the results out, and say how it went."""

import functools
import sys
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn, TimeRemainingColumn

from jaxface.cli.checks import check_job
from jaxface.cli.job import Job
from jaxface.cli.libraries import for_good, set_up_libraries
from jaxface.cli.printing import ShortTable, count, say, warnings_as_messages
from jaxface.cli.stopping import sigterm_as_interrupt, status_after
from jaxface.io.inputs import find_sources, is_clip, picture_names
from jaxface.io.results import FrameRecord
from jaxface.io.runs.drawings import Drawings
from jaxface.io.runs.journal import Journal, only_writer_of
from jaxface.io.runs.kept_rows import KeptRows, Restart
from jaxface.io.table_writer import TableWriter, is_stream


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
            return "before any new row" if self.faces or self.errors else "before the first row"
        frame = "" if self.last.time_s is None else f"frame {self.last.frame} ({self.last.time_s:.3f} s) of "
        return f"after {frame}{self.last.source}"


def run(job: Job) -> int:
    """Returns the exit status: 0, 1 if some input could not be read, 2 if writing failed, 130 or 143 if stopped."""
    sources, passed_over = find_sources(job.inputs, [f for f in (job.draw, job.crops) if f], job.selection)
    passed = f"; passed over {count(passed_over, 'other file')}" if passed_over else ""
    if not sources:
        raise ValueError(f"no photos or videos in {', '.join(job.inputs)}{passed}")
    drawings = Drawings(picture_names(sources, job.draw, job.selection) if job.draw else {}, _say_moved)
    check_job(job, sources, drawings.names)
    with ExitStack() as stack:
        journal = None
        if job.output and not is_stream(job.output):
            stack.enter_context(only_writer_of(job.output))
            journal = Journal(job.output, sources, job.settings())
            journal.check(resume=job.resume)
        return _analyze(job, sources, drawings, journal, passed)


def _analyze(job: Job, sources: Sequence[str], drawings: Drawings, journal: Journal | None, passed: str) -> int:
    with for_good():
        set_up_libraries(own_threads=True)
        from jaxface.cli.records import Recorder, count_records
        from jaxface.runtime.loading import get_analyzer
        from jaxface.video.blink_marks import with_blink

        with warnings_as_messages():
            analyzer = get_analyzer(**job.choices)
    declared = with_blink(analyzer.columns) if job.tracking["track"] else analyzer.columns
    columns = [name for column in declared for name in column.names]
    kept = None
    if job.output and journal:
        resume = job.resume and job.output.is_file() and job.output.stat().st_size > 0
        journal.use_weights(analyzer.digest, resume=resume)
        kept = KeptRows(job.output, sources, columns) if resume else None
        if kept and journal.finished:
            say(f"Nothing is left to do: the run had finished. The rows are in {job.output}.")
            return int(kept.has_errors)
    restart = kept.restart if kept else Restart()
    if restart.size:
        frame = f"frame {restart.frame} of " if restart.frame else ""
        say(f"Keeping {count(restart.faces, 'face row')}, and going on with {frame}{sources[restart.source]}.")

    if job.output:
        starting = journal and functools.partial(journal.starting, resumed=restart.size > 0)
        table = TableWriter(job.output, columns, keep=restart.size, starting=starting)
    else:
        table = ShortTable(sources, timed=any(is_clip(source, job.selection) for source in sources))
    crops = picture_names(sources, job.crops, job.selection) if job.crops else {}
    records = Recorder(analyzer, job, drawings, crops, _say_moved).records(sources, kept)
    tally = _Tally(restart.faces, restart.errors)
    try:
        with sigterm_as_interrupt(), closing(table), closing(records), _progress() as progress:
            total = None if progress.disable else count_records(sources, job.selection)
            bar = progress.add_task("", total=total, completed=restart.records)
            for record in records:
                table.write(record)
                tally.add(record)
                progress.advance(bar)
                if record.error:
                    frame = f", frame {record.frame}" if record.frame or record.time_s is not None else ""
                    say(f"error: {record.source}{frame}: {record.error}")
        if journal and table.started:
            journal.finish()
    except BrokenPipeError:
        raise
    except (KeyboardInterrupt, OSError) as stop:
        cause = "interrupted" if isinstance(stop, KeyboardInterrupt) else f"cannot write: {stop}"
        resumable = journal and (table.started or restart.size)
        advice = " To go on from there, run the same command with --resume." if resumable else ""
        say(f"{cause}; stopped {tally.position()}.{_whereabouts(table, job.output)}{advice}")
        return status_after(stop) if isinstance(stop, KeyboardInterrupt) else 2

    errors = f"; {count(tally.errors, 'error')}" if tally.errors else ""
    found = f"{count(tally.faces, 'face row')} from {count(len(sources), 'file')}"
    say(f"{found}{errors}{passed}.{_whereabouts(table, job.output)}")
    if drawings.saved:
        say(f"Drawing: {drawings.saved[0]}" if len(drawings.names) == 1 else f"Drawings: {job.draw}")
    if job.crops and tally.faces:
        say(f"Crops: {job.crops}")
    return 1 if tally.errors else 0


def _say_moved(taken: Path, name: Path) -> None:
    say(f"{taken} was not made from this input, so it is kept; saving as {name}.* instead")


def _whereabouts(table: TableWriter | ShortTable, output: Path | None) -> str:
    if not output:
        return ""
    return f" The rows are in {output}." if table.started else f" {output} was left as it was."


def _progress() -> Progress:
    return Progress(
        *(BarColumn(), MofNCompleteColumn(), "photos and frames", TimeElapsedColumn(), TimeRemainingColumn()),
        console=Console(stderr=True, soft_wrap=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
        disable=not sys.stderr.isatty(),
    )
