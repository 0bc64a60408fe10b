"""Results as plain records, for tables and drawings."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import dropwhile, takewhile
from typing import Any

import numpy as np

from jaxface.io.columns import numbers

FRAME_COLUMNS = ("source", "frame", "time_s", "status", "error")
BOX_COLUMNS = ("face", "score", "box_x0", "box_y0", "box_x1", "box_y1")
POINT_COLUMNS = tuple(f"{axis}_{index}" for axis in ("x", "y", "conf") for index in range(68))

_BEFORE_THE_POINTS = ("yaw_deg", "pitch_deg", "roll_deg", "mouth_state", "mouth_ratio", "expression")


@dataclass(frozen=True)
class FaceRecord:
    face: int
    score: float
    box: np.ndarray
    landmarks: np.ndarray
    landmark_confidence: np.ndarray
    cells: Mapping[str, Any]
    """What the heads gave, by column: a rounded number, a word, or None."""

    @property
    def size(self) -> float:
        """The longer side of the box around the points."""
        return float(np.ptp(self.landmarks, axis=0).max())

    @property
    def expression_text(self) -> str:
        """The likeliest expression and its probability, as far as the face has them."""
        name = self.cells.get("expression", "")
        return name if (chance := self.cells.get(f"p_{name}")) is None else f"{name} {chance:.0%}"


@dataclass(frozen=True)
class FrameRecord:
    """A photo, a frame of a video, or the failure to read one."""

    source: str
    frame: int = 0
    time_s: float | None = None
    faces: Sequence[FaceRecord] = ()
    error: str | None = None


def around_the_points(head_columns: Sequence[str]) -> tuple[list[str], list[str]]:
    """Pose, mouth and expression stand before the points and all else after, so a further head moves no column."""
    after_expression = list(dropwhile(lambda name: name != "expression", head_columns))[1:]
    classes = set(takewhile(lambda name: name.startswith("p_"), after_expression))
    before = [name for name in head_columns if name in _BEFORE_THE_POINTS or name in classes]
    return before, [name for name in head_columns if name not in before]


class Layout:
    """The columns of a table, given those of the heads."""

    def __init__(self, head_columns: Sequence[str]) -> None:
        self._before, self._after = around_the_points(head_columns)
        self.columns = [*FRAME_COLUMNS, *BOX_COLUMNS, *self._before, *POINT_COLUMNS, *self._after]

    def rows(self, record: FrameRecord) -> Iterator[list[Any]]:
        """A row for each face, or one for the lack of any. Empty cells are None."""
        where = [record.source, record.frame, None if record.time_s is None else round(record.time_s, 6)]
        if not record.faces:
            empty = [None] * (len(self.columns) - len(FRAME_COLUMNS))
            yield [*where, "error" if record.error else "no_face", record.error, *empty]
        for face in record.faces:
            yield [
                *where,
                *("ok", None, face.face, round(face.score, 4)),
                *numbers(face.box, 2),
                *map(face.cells.get, self._before),
                *numbers(face.landmarks.T, 3),
                *numbers(face.landmark_confidence, 3),
                *map(face.cells.get, self._after),
            ]
