"""The 68 landmarks of ICT-FaceKit's morphable face (Li et al.), in centimetres."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np


@dataclass(frozen=True)
class MorphableShape:
    neutral: np.ndarray
    """(68, 3): x to the image's right, y up, z toward the viewer."""
    identity: np.ndarray
    """(100, 68, 3), to be weighted by N(0, 1)."""
    expression: np.ndarray
    """(53, 68, 3), to be weighted from 0 to 1."""
    expression_names: tuple[str, ...] = ()


def read_ict(root: Path) -> MorphableShape:
    with np.load(root / "ict_68.npz") as arrays:
        names = tuple(arrays["expression_names"].tolist())
        return MorphableShape(arrays["neutral"], arrays["identity"], arrays["expression"], names)
