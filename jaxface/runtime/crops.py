"""Saving each face as `align` frames it, under a name that tells its row."""

import functools
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import count, islice, takewhile
from pathlib import Path

import numpy as np

from jaxface.io.inputs import shortened
from jaxface.io.runs.claims import Claim, OnMove, Origin, ending_in
from jaxface.runtime.cutting import cut_level

_FRAMES = ".frames"
_IN_A_CLIP = re.compile(r"(\d+)\.face\d+\.png")
_PROBED_FACES = 4


def checked_folder(crops: str | os.PathLike[str] | None) -> Path | None:
    if crops is None:
        return None
    if not isinstance(crops, str | os.PathLike) or Path(crops).is_file():
        raise ValueError(f"crops must be a folder, got {crops}")
    return Path(crops)


def name_in(folder: Path, source: str | os.PathLike[str]) -> Path:
    return folder / shortened(Path(os.path.abspath(source)).stem)


def cut_faces(pixels: np.ndarray, landmarks: Iterable[np.ndarray]) -> list[np.ndarray]:
    return [cut_level(pixels, points) for points in landmarks]


class PhotoCrops:
    """`NAME.face0.png`, and for later pages `NAME.page1.face0.png`."""

    def __init__(self, name: Path, origin: Origin, on_move: OnMove | None = None) -> None:
        self._claim = Claim(name, origin, lambda name: islice(_numbered(name, ""), _PROBED_FACES), on_move)

    def save(self, crops: Sequence[np.ndarray], page: int = 0) -> None:
        """An earlier run's further crops of this page would have no row, and are removed."""
        part = f".page{page}" if page else ""
        for face, crop in enumerate(crops):
            self._claim.save(f"{part}.face{face}.png", crop)
        for path in takewhile(self._claim.owns, _numbered(self._claim.name, part, len(crops))):
            path.unlink()


class ClipCrops:
    """`NAME.frames/000012.face0.png` for frame 12."""

    def __init__(self, name: Path, origin: Origin, on_move: OnMove | None = None) -> None:
        self._claim = Claim(name, origin, _of_a_clip, on_move)

    def save(self, crops: Sequence[np.ndarray], frame: int, ids: Sequence[int]) -> None:
        """An earlier run's crops of this frame are removed."""
        for path in filter(self._claim.owns, self._earlier.pop(frame, ())):
            path.unlink()
        for face, crop in zip(ids, crops, strict=True):
            self._claim.save(f"{_FRAMES}/{frame:06}.face{face}.png", crop)

    @functools.cached_property
    def _earlier(self) -> dict[int, list[Path]]:
        by_frame = defaultdict(list)
        for path in _of_a_clip(self._claim.name):
            by_frame[int(path.name.partition(".")[0])].append(path)
        return by_frame


def _numbered(name: Path, part: str, first: int = 0) -> Iterator[Path]:
    return (ending_in(name, f"{part}.face{face}.png") for face in count(first))


def _of_a_clip(name: Path) -> Iterator[Path]:
    return (path for path in ending_in(name, _FRAMES).glob("*.png") if _IN_A_CLIP.fullmatch(path.name))
