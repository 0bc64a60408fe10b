"""Results as plain records, for tables and drawings."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class FaceRecord:
    face: int
    score: float
    box: np.ndarray
    pose_deg: np.ndarray
    """Yaw, pitch and roll."""
    mouth_state: str
    mouth_ratio: float
    expression: str
    expression_probs: np.ndarray
    landmarks: np.ndarray
    landmark_confidence: np.ndarray


@dataclass(frozen=True)
class FrameRecord:
    """A photo, a frame of a video, or the failure to read one."""

    source: str
    frame: int = 0
    time_s: float | None = None
    faces: Sequence[FaceRecord] = ()
    error: str | None = None


def columns(classes: Sequence[str]) -> list[str]:
    return [
        *("source", "frame", "time_s", "status", "error", "face", "score"),
        *("box_x0", "box_y0", "box_x1", "box_y1", "yaw_deg", "pitch_deg", "roll_deg"),
        *("mouth_state", "mouth_ratio", "expression"),
        *(f"p_{name}" for name in classes),
        *(f"{axis}_{index}" for axis in ("x", "y", "conf") for index in range(68)),
    ]


def rows(record: FrameRecord, width: int) -> Iterator[list[Any]]:
    """A row of `width` values for each face, or one for the lack of any. Empty cells are None."""
    where = [record.source, record.frame, None if record.time_s is None else round(record.time_s, 6)]
    if not record.faces:
        yield [*where, "error" if record.error else "no_face", record.error] + [None] * (width - 5)
    for face in record.faces:
        yield [
            *where,
            *("ok", None, face.face, round(face.score, 4)),
            *_rounded(face.box, 2),
            *_rounded(face.pose_deg, 2),
            *(face.mouth_state, round(face.mouth_ratio, 4), face.expression),
            *_rounded(face.expression_probs, 5),
            *_rounded(face.landmarks.T, 3),
            *_rounded(face.landmark_confidence, 3),
        ]


def _rounded(values: np.ndarray, digits: int) -> list[float]:
    return values.astype(np.float64).round(digits).ravel().tolist()
