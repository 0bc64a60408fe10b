"""The Columbia gaze set (Smith, Yin, Feiner and Nayar), as grey strips of both eyes."""

import csv
from pathlib import Path

import numpy as np

from jaxface.data.records import LabelledFace


def read_columbia_gaze(root: Path) -> list[LabelledFace]:
    """Strips without points, grouped by person. The file's yaws have the opposite sign to ours."""
    with (root / "labels.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    return [
        LabelledFace(
            root / row["path"],
            row["subject"],
            np.empty((0, 2)),
            pose_deg=np.array([-float(row["head_yaw"]), 0, 0], np.float32),
            gaze_deg=np.array([-float(row["gaze_h"]), float(row["gaze_v"])], np.float32),
        )
        for row in rows
    ]
