"""300W-LP and AFLW2000 (Zhu et al.): faces with a head pose, in MATLAB files that count from 1."""

from pathlib import Path

import numpy as np
from scipy.io import loadmat

from jaxface.data.records import LabelledFace


def read_300w_lp(root: Path) -> list[LabelledFace]:
    """The warps of AFW's faces, grouped like their originals in 300-W. The jaw follows the silhouette."""
    faces = []
    for path in sorted(path for path in (root / "AFW").iterdir() if path.suffix == ".jpg"):
        points = loadmat(root / "landmarks" / "AFW" / f"{path.stem}_pts.mat")["pts_2d"].astype(np.float32) - 1
        pose = _pose_deg(loadmat(path.with_suffix(".mat")))
        faces.append(LabelledFace(path, path.stem.split("_")[1], points, pose_deg=pose))
    return faces


def read_aflw2000(root: Path) -> list[LabelledFace]:
    """The faces that are scored: all angles within 99 degrees. Points are the projected 3D shape's."""
    faces = []
    for path in sorted(path for path in root.iterdir() if path.suffix == ".jpg"):
        labels = loadmat(path.with_suffix(".mat"))
        if np.abs(pose := _pose_deg(labels)).max() <= 99:
            faces.append(LabelledFace(path, path.stem, labels["pt3d_68"][:2].T.astype(np.float32) - 1, pose_deg=pose))
    return faces


def _pose_deg(labels: dict[str, np.ndarray]) -> np.ndarray:
    return np.degrees(labels["Pose_Para"][0, [1, 0, 2]]).astype(np.float32)
