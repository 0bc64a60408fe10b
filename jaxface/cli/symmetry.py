"""The `symmetry` command."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jaxface.cli.libraries import set_up_libraries
from jaxface.cli.printing import count, print_table, say
from jaxface.io.errors import MediaError
from jaxface.io.inputs import find_sources, is_video, picture_names, refuse_overwriting
from jaxface.io.photos import to_rgb
from jaxface.io.runs.claims import Claim, Origin, ending_in
from jaxface.io.table_writer import check_table_path, write_table
from jaxface.measures.facial_metrics import HEIGHTS, SIDED, SIDES
from jaxface.measures.portraits import Refusal, find_portrait
from jaxface.measures.symmetry import Measured, Scale, cells, change_of, columns, measure, measure_named

_DRAWN = ".symmetry.png"


def run(
    inputs: Sequence[str], rest: Path | None, output: Path | None, draw: Path | None, scale: Scale, choices: Any
) -> int:
    """Returns the exit status: 0, or 1 if some photo was refused or could not be read."""
    found, _ = find_sources(inputs, [draw] if draw else [])
    sources = [source for source in found if source in inputs or not (is_video(source) or source.endswith(_DRAWN))]
    if not sources:
        raise ValueError(f"no photos in {', '.join(inputs)}")
    if draw and draw.exists() and not draw.is_dir():
        raise ValueError(f"--draw must be a folder, but {draw} is a file")
    names = picture_names(sources, draw) if draw else {}
    photos = [*sources, *([rest] if rest else [])]
    refuse_overwriting(photos, [ending_in(name, _DRAWN) for name in names.values()])
    if output:
        check_table_path(output, photos)

    set_up_libraries()
    at_rest = measure_named("the rest photo", rest, scale, None, choices) if rest else None
    rows = []
    for source in sources:
        try:
            measured = measure(find_portrait(to_rgb(source), choices), scale, at_rest)
        except (MediaError, Refusal) as error:
            status, reason = ("error", error.reason) if isinstance(error, MediaError) else ("refused", str(error))
            rows.append({"source": source, "status": status, "error": reason})
            say(f"{status}: {source}: {reason}")
            continue
        rows.append({"source": source, "status": "ok", **cells(measured)})
        if not output:
            _print(rows[-1], moved=rest is not None)
        if source in names:
            say(f"Drawing: {_draw(names[source], source, measured)}")
    done = sum(row["status"] == "ok" for row in rows)
    where = ""
    if output and (done or not output.exists()):
        write_table(output, ["source", "status", "error", *columns(rest=rest is not None)], rows)
        where = f" The rows are in {output}."
    elif output:
        where = f" {output} was left as it was."
    say(f"Measured {done:,} of {count(len(rows), 'photo')}.{where} The measures grade and diagnose nothing.")
    return int(done < len(rows))


def _draw(name: Path, source: str, measured: Measured) -> Path:
    from jaxface.measures.symmetry_picture import picture, rendered  # Matplotlib is slow to import

    claim = Claim(name, Origin.of(source), lambda name: [ending_in(name, _DRAWN)])
    return claim.save(_DRAWN, rendered(picture(source, measured)))


def _print(row: dict[str, Any], *, moved: bool) -> None:
    measures = SIDED | dict.fromkeys([*HEIGHTS, *(["commissure_movement"] if moved else [])], "mm")
    lines: list[list[Any]] = [[row["source"], *SIDES, "left - right", *(f"{side} change" for side in SIDES if moved)]]
    for name, unit in measures.items():
        names = [f"{name}_{side}_{unit}" for side in (*SIDES, "diff")]
        lines.append([f"{name}_{unit}", *map(row.get, [*names, *(change_of(each) for each in names[:2] if moved)])])
    print_table(lines, digits=1)
    print()
