"""What the command shows: messages on standard error, the short table on standard output."""

import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich.cells import cell_len

from jaxface.cli.libraries import heal_cache

if TYPE_CHECKING:
    from jaxface.io.results import FrameRecord

_LONGEST_SOURCE = 40
_ANGLES = ("yaw_deg", "pitch_deg", "roll_deg")


def say(message: str) -> None:
    print(_printable(message), file=sys.stderr)


@contextmanager
def warnings_as_messages() -> Iterator[None]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        yield
    for warning in caught:
        if not heal_cache(warning.message):
            say(f"warning: {warning.message}")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _printable(text: str) -> str:
    """A file's name may hold control characters, which a terminal would obey."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


class ShortTable:
    """Prints the main columns of each result as it comes."""

    def __init__(self, sources: Sequence[str], *, timed: bool) -> None:
        self._width = max(len("source"), *(cell_len(_shortened(source)) for source in sources))
        if not timed and any(source.lower().endswith((".tif", ".tiff", ".gif")) for source in sources):
            self._width += len("[99]")
        self._timed, self.started = timed, False

    def write(self, record: "FrameRecord") -> None:
        if not self.started:
            self.started = True
            names = f"face score {'box':^19}   yaw pitch  roll  mouth   expression"
            self._print("source", f"{'frame':>6} {'time_s':>8}", names)
        when = f"{record.frame:6} " + (" " * 8 if record.time_s is None else f"{record.time_s:8.3f}")
        source = f"{record.source}[{record.frame}]" if record.frame and not self._timed else record.source  # a page
        if not record.faces:
            self._print(source, when, "error" if record.error else "no face")
        for face in record.faces:
            box, angles = " ".join(f"{x:4.0f}" for x in face.box), map(face.cells.get, _ANGLES)
            pose = " ".join(" " * 5 if angle is None else f"{angle:5.1f}" for angle in angles)
            labels = f"{face.cells.get('mouth_state', ''):7} {_printable(face.expression_text)}"
            self._print(source, when, f"{face.face:4} {face.score:5.2f} {box} {pose}  {labels}")

    def close(self) -> None:
        sys.stdout.flush()

    def _print(self, source: str, when: str, rest: str) -> None:
        source = _shortened(source)
        line = "  ".join([source + " " * (self._width - cell_len(source)), *([when] if self._timed else []), rest])
        _print(line)


def print_table(rows: Sequence[Sequence[object]], digits: int = 2) -> None:
    """Rows of equal length in columns, the first to the left and the others to the right. None is a dash."""
    texts = [[_as_text(cell, digits) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*texts, strict=True)]
    for row in texts:
        pads = [" " * (width - cell_len(text)) for text, width in zip(row, widths, strict=True)]
        _print("  ".join([row[0] + pads[0], *(pad + text for pad, text in zip(pads[1:], row[1:], strict=True))]))


def _as_text(cell: object, digits: int) -> str:
    return "-" if cell is None else f"{cell:z.{digits}f}" if isinstance(cell, float) else _shortened(str(cell))


def _print(line: str) -> None:
    print(line.encode(sys.stdout.encoding or "utf-8", "backslashreplace").decode(sys.stdout.encoding or "utf-8"))


def _shortened(source: str) -> str:
    """A long path loses its first folders, never its file's name."""
    source = _printable(source)
    if len(source) <= _LONGEST_SOURCE or "/" not in source:
        return source
    start = source.find("/", len(source) - _LONGEST_SOURCE + 3)
    return "..." + source[start if start >= 0 else source.rfind("/") :]
