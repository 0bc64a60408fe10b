"""What the readers return, and the split of a training set."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import numpy as np

from jaxface.io.inputs import find_sources, is_video


@dataclass(frozen=True)
class LabelledFace:
    """One face in a photo, which may hold others that have no label."""

    path: Path
    group: str
    """The original photo. Faces that share it stay on one side of a split."""
    points: np.ndarray
    """(68, 2) in iBUG order, or (5, 2): eye centres, nose tip and mouth corners."""
    unreliable: tuple[int, ...] = ()
    """Points to leave out of training."""
    box: np.ndarray | None = None
    pose_deg: np.ndarray | None = None
    """Yaw, pitch and roll."""
    covered: tuple[int, ...] = ()
    """Points behind something else, such as a hand, hair or dark glasses."""
    turned_away: tuple[int, ...] = ()
    """Points that the head itself hides. Their places are NaN."""
    pupils: np.ndarray | None = None
    """(2, 2): that of points 36 to 41 first."""
    gaze_deg: np.ndarray | None = None
    """Yaw and pitch, from the line to the lens."""


@dataclass(frozen=True)
class LabelledPhoto:
    """A photo with a box (x0, y0, x1, y1) for every face."""

    path: Path
    group: str
    boxes: np.ndarray
    points: np.ndarray = field(default_factory=lambda: np.empty((0, 5, 2)))
    """Five points for each box, NaN where there are none. Empty in a set without points."""
    doubtful: np.ndarray = field(default_factory=lambda: np.empty((0, 4)))
    """Boxes that count neither as faces nor as background."""


@dataclass(frozen=True)
class ClassedPhoto:
    """A photo of one face, with its class."""

    path: Path
    label: str
    subject: str = ""
    where: str = field(default="", compare=False)
    """The line of a table that it came from."""


def photos_in(folder: Path) -> list[Path]:
    """The photos in a folder and below it, in name order. The pictures in a run's folder are not data."""
    if not folder.is_dir():
        raise ValueError(f"there is no folder {folder}")
    # Not in natural order: a run's split and the fingerprint by which it is resumed depend on this one.
    paths = sorted(Path(source) for source in find_sources([str(folder)])[0] if not is_video(source))
    return [path for path in paths if not _is_chart(path)]


def _is_chart(path: Path) -> bool:
    of_a_run = path.parent.parent.name == "evaluation" or path.parent.name.startswith("cross-validation-")
    return of_a_run and (path.parent / "results.json").exists()


R = TypeVar("R", LabelledFace, LabelledPhoto)


def split(records: Sequence[R], *, one_in: int = 12) -> tuple[list[R], list[R]]:
    """Training and validation records. A group's name alone decides, so every task holds out the same."""
    held = [zlib.crc32(record.group.encode()) % one_in == 0 for record in records]
    pairs = list(zip(records, held, strict=True))
    return [record for record, out in pairs if not out], [record for record, out in pairs if out]
