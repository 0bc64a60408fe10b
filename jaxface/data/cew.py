"""Closed Eyes in the Wild (Song, Tan, Liu and Chen): faces with both eyes shut, and faces with both open."""

from pathlib import Path

import numpy as np

from jaxface.data.records import LabelledFace, photos_in


def read_cew_shut(root: Path) -> list[LabelledFace]:
    """Tight crops without points. A name is its photo's, then the face's number."""
    return [LabelledFace(path, path.name.split(".")[0], np.empty((0, 2))) for path in photos_in(root / "closed")]


def read_cew_open(root: Path, sun5: list[LabelledFace]) -> list[LabelledFace]:
    """Those of the faces of `read_sun5` that the set lists as open. They are from LFW, unlike the shut ones."""
    names = set((root / "open_in_sun5.txt").read_text().split())
    return [face for face in sun5 if face.group in names]
