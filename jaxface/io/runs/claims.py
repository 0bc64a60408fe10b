"""Saving pictures of a source without ever replacing those of another.

Each picture carries a stamp of its source in its comment. The stamp is a digest, so it gives no path away.
"""

import functools
import hashlib
import io
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
from av.error import FFmpegError
from PIL import Image
from PIL.PngImagePlugin import PngInfo

_HEAD_BYTES, _SHORT_STAMP = 65_536, 8

OnMove = Callable[[Path, Path], None]
"""Is told of a picture that was in the way, and of the name that is used instead."""


class Origin(NamedTuple):
    """What pictures are made of."""

    stamp: str
    folder: str = ""
    """The name of the folder that it is in."""

    @classmethod
    def of(cls, source: str | os.PathLike[str] | bytes) -> "Origin":
        """Content counts as well as the path, since every memory card has an IMG_0001.JPG."""
        if isinstance(source, bytes):
            return cls(f"jaxface {hashlib.sha256(source).hexdigest()[:16]}")
        path = Path(source).resolve()
        marks = os.fsencode(path)
        if path.is_file():
            with suppress(OSError), path.open("rb") as file:  # reading it for its faces says what is wrong
                marks += b"%d" % path.stat().st_size + file.read(_HEAD_BYTES)
        return cls.of(marks)._replace(folder=Path(os.path.abspath(source)).parent.name)


@dataclass
class Claim:
    """The name of one source's pictures, to which each adds its own ending."""

    wanted: Path
    origin: Origin
    probes: Callable[[Path], Iterable[Path]]
    """The pictures that would show a name to be taken."""
    on_move: OnMove | None = None

    @functools.cached_property
    def name(self) -> Path:
        """The wanted one; or else the same in a folder named as the source's; or else with a part of the stamp."""
        taken = self._foreign(self.wanted)
        if taken is None:
            return self.wanted
        nested = self.wanted.parent / self.origin.folder / self.wanted.name
        name = self._stamped() if self._foreign(nested) else nested
        if self.on_move:
            self.on_move(taken, name)
        return name

    def owns(self, picture: Path) -> bool:
        return _stamp_in(picture) == self.origin.stamp

    def save(self, ending: str, pixels: np.ndarray) -> Path:
        """As PNG or JPEG, by the ending."""
        if ending.endswith(".png"):
            text = PngInfo()
            text.add_text("comment", self.origin.stamp)
            options: dict[str, Any] = {"format": "PNG", "compress_level": 1, "pnginfo": text}
        else:
            options = {"format": "JPEG", "quality": 92, "subsampling": 0, "comment": self.origin.stamp}
        encoded = io.BytesIO()  # writing to a file itself, Pillow overlooks a last write that is cut short
        Image.fromarray(pixels).save(encoded, **options)
        with self.partial() as partial:
            partial.write_bytes(encoded.getbuffer())
            return self.settle(partial, ending)

    @contextmanager
    def partial(self) -> Iterator[Path]:
        """A file to write into. It is removed unless `settle` has taken it."""
        self.name.parent.mkdir(parents=True, exist_ok=True)
        path = self.name.with_name(f"{self._prefix}{os.getpid()}-{id(self):x}.partial")
        try:
            yield path
        finally:
            path.unlink(missing_ok=True)

    def remove_partials(self) -> None:
        """Those that a killed run left."""
        for path in self.name.parent.glob(f"{self._prefix}*.partial"):
            path.unlink(missing_ok=True)

    def settle(self, partial: Path, ending: str) -> Path:
        """Give a whole picture its name, which another run may have taken meanwhile."""
        path = ending_in(self.name, ending)
        if os.path.lexists(path) and not self.owns(path):
            if self.on_move:
                self.on_move(path, self._stamped())
            path = ending_in(self._stamped(), ending)
        path.parent.mkdir(exist_ok=True)
        return partial.replace(path)

    @property
    def _prefix(self) -> str:
        return f"jaxface-{self.origin.stamp[-_SHORT_STAMP:]}-"

    def _stamped(self) -> Path:
        return ending_in(self.wanted, f"-{self.origin.stamp[-_SHORT_STAMP:]}")

    def _foreign(self, name: Path) -> Path | None:
        first = next((path for path in self.probes(name) if os.path.lexists(path)), None)
        return None if first is None or self.owns(first) else first


def ending_in(name: Path, ending: str) -> Path:
    return Path(f"{name}{ending}")


def _stamp_in(picture: Path) -> str | None:
    if not picture.is_file():
        return None
    with suppress(OSError, FFmpegError, Image.DecompressionBombError):
        if picture.suffix == ".mp4":
            with av.open(str(picture.resolve()), format="mp4", metadata_errors="ignore") as container:
                return container.metadata.get("comment")
        with Image.open(picture) as image:
            comment = image.info.get("comment")
            return comment.decode(errors="ignore") if isinstance(comment, bytes) else comment
    return None
