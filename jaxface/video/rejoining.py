"""Going on with a clip whose first part an earlier run has tracked."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from jaxface.io.results import FaceRecord
from jaxface.io.runs.kept_rows import Restart
from jaxface.video.frames import Frame

_SAME_PLACE = 0.15
"""The mean distance between two runs' points of one face, in sides of that face, is far below this."""


def rejoined(frames: Iterable[Frame], restart: Restart, *, track: bool) -> Iterator[Frame]:
    """The frames from the restart on, with the earlier run's ids.

    `frames` begin with the overlap, which both runs have seen. A track that lies there where an earlier one did takes
    its id. Any other gets an id that the earlier run did not use.
    """
    if not track:
        yield from (frame for frame in frames if frame.index >= restart.frame)
        return
    earlier = {record.frame: record.faces for record in restart.overlap}
    ids, next_id = {}, restart.next_id
    for frame in frames:
        if frame.index < restart.frame:
            pairs = _same_faces(frame, earlier.get(frame.index, ()))
            ids = {new: old for new, old in ids.items() if old not in pairs.values()} | pairs
            continue
        for new in frame.ids.tolist():
            if new not in ids:
                ids[new], next_id = next_id, next_id + 1
        numbers = np.array([ids[new] for new in frame.ids.tolist()], np.int32)
        order = np.argsort(numbers)
        yield replace(frame, faces=frame.faces[order], ids=numbers[order])


def _same_faces(frame: Frame, earlier: Sequence[FaceRecord]) -> dict[int, int]:
    if not earlier or not frame.faces:
        return {}
    points = np.array([face.landmarks for face in earlier])
    sides = np.ptp(points, axis=1).max(axis=1).clip(1)
    gaps = np.linalg.norm(np.asarray(frame.faces.landmarks)[:, None] - points, axis=-1).mean(axis=-1) / sides
    pairs = zip(*linear_sum_assignment(gaps.clip(max=_SAME_PLACE)), strict=True)
    return {int(frame.ids[new]): earlier[old].face for new, old in pairs if gaps[new, old] < _SAME_PLACE}
