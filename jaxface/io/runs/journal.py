"""A hidden note beside a table: how it was made, and whether its run came to the end."""

import hashlib
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import filelock

from jaxface.io.errors import MediaError
from jaxface.io.inputs import frames_in, shortened
from jaxface.io.table_writer import replace_whole


class Journal:
    """`settings` are the options by name, as JSON holds them."""

    def __init__(self, table: Path, sources: Sequence[str], settings: Mapping[str, Any]) -> None:
        self._table, self._path = table, _beside(table, "run")
        self._now = {"settings": json.loads(json.dumps(settings, default=str)), "inputs": _digest(sources)}
        self._earlier = self._read() if table.is_file() else None

    def check(self, *, resume: bool) -> None:
        """Raise `ValueError` if this run would lose rows, or could not go on from them."""
        if not self._table.is_file() or not self._table.stat().st_size:
            return
        if not resume:
            if self._earlier and self._earlier["size"] is None:
                raise ValueError(
                    f"{self._table} holds the rows of an unfinished run; "
                    "add --resume to go on from them, or delete the file to start again"
                )
            return
        if not self._earlier:
            raise self._refusal(f"its note {self._path.name} is missing or damaged, so its settings are unknown")
        before, now = self._earlier["settings"], self._now["settings"]
        if changed := [name for name in now | before if before.get(name) != now.get(name)]:
            was = (f"{name} was {_shown(before.get(name))} and is now {_shown(now.get(name))}" for name in changed)
            raise self._refusal(f"it was made with other settings: {'; '.join(was)}")
        if self._earlier["inputs"] != self._now["inputs"]:
            raise self._refusal("its inputs have changed: a file was added, removed, renamed or written to")

    def use_weights(self, digest: str, *, resume: bool) -> None:
        self._now["weights"] = digest
        if resume and self._earlier and self._earlier["weights"] != digest:
            raise self._refusal("it was made with other weights, or with another reference photo")

    @property
    def finished(self) -> bool:
        """Whether the table is still as a run left it that came to its end."""
        return bool(self._earlier) and self._earlier["size"] == self._table.stat().st_size

    @contextmanager
    def starting(self, *, resumed: bool) -> Iterator[None]:
        """Around the first write. At no moment does the note describe another run's rows."""
        if resumed:
            self._write(None)
            yield
        else:
            self._path.unlink(missing_ok=True)
            yield
            self._write(None)

    def finish(self) -> None:
        self._write(self._table.stat().st_size)

    def _write(self, size: int | None) -> None:
        replace_whole(self._path, json.dumps(self._now | {"size": size}, indent=2))

    def _read(self) -> dict[str, Any] | None:
        with suppress(OSError, ValueError, KeyError, TypeError):
            note = json.loads(self._path.read_bytes())
            return {"settings": dict(note["settings"])} | {name: note[name] for name in ("inputs", "weights", "size")}
        return None

    def _refusal(self, reason: str) -> ValueError:
        return cannot_resume(self._table, reason)


def cannot_resume(table: Path, reason: str) -> ValueError:
    return ValueError(f"cannot resume {table}: {reason}. To start again, delete it or choose another --output")


@contextmanager
def only_writer_of(table: Path) -> Iterator[None]:
    """Raise `ValueError` if another run is writing the table. The system drops the lock when its process dies."""
    path = _beside(table, "lock")
    with ExitStack() as stack:
        try:
            stack.enter_context(filelock.FileLock(path, timeout=0))
        except filelock.Timeout:
            raise ValueError(f"another run is writing {table}; wait for it, or choose another --output") from None
        try:
            yield
        finally:
            with suppress(OSError):
                path.unlink()


def _beside(table: Path, suffix: str) -> Path:
    table = table.resolve()
    return table.with_name(f".{shortened(table.name)}.{suffix}")


def _digest(sources: Sequence[str]) -> str:
    """Of the names, sizes and times of writing. Reading the content would take as long as a run."""
    digest = hashlib.sha256()
    for source in sources:
        digest.update(os.fsencode(source) + b"\0")
        with suppress(OSError, MediaError):
            for path in frames_in(Path(source)) if os.path.isdir(source) else [Path(source)]:
                status = path.stat()
                digest.update(ascii((path.name, status.st_size, status.st_mtime_ns)).encode())
    return digest.hexdigest()


def _shown(value: Any) -> str:
    return "not given" if value is None else ("on" if value else "off") if isinstance(value, bool) else str(value)
