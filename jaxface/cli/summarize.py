"""The `summarize` command."""

from pathlib import Path

from jaxface.cli.printing import count, print_table, say
from jaxface.io.table_writer import check_table_path, write_table
from jaxface.measures.summaries import EVENT_COLUMNS, summarize

_PRINTED = (
    *("source", "face", "seen_s", "blinks", "blinks_per_min", "eyes_shut_s", "mouth_moving_s"),
    *("smiles", "nods", "shakes", "looking_at_camera_s"),
)


def run(table: Path, output: Path | None, *, events: bool) -> None:
    if output:
        check_table_path(output, [table])
    rows = summarize(table, events=events)
    if output:
        write_table(output, EVENT_COLUMNS if events else list(rows[0]), rows)
        say(f"{count(len(rows), 'event' if events else 'track')} in {output}.")
    else:
        names = EVENT_COLUMNS if events else _PRINTED
        print_table([names, *([row[name] for name in names] for row in rows)])
