"""A chain of `peers/chains.py` as a tool that `scoring` can measure."""

import csv
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import jax
import numpy as np
from scoring import found_faces
from suite.peers import SCRIPTS

from jaxface import Column, Faces, ops
from jaxface.data.ict import read_ict
from jaxface.data.large_poses import read_300w_lp
from jaxface.data.records import split

_CLASSES = ("anger", "disgust", "fear", "happiness", "sadness", "surprise", "neutral")
_MAX_FACES = 20


class PeerTool:
    def __init__(self, name: str, python: Path, data: Path) -> None:
        self._name, self._python, self._data = name, python, data
        self._shape = read_ict(data / "ict_facekit").neutral

    def fit_shape(self) -> "PeerTool":
        """Fit the 3D face to this tool's own points on 300W-LP's training poses, as jaxface's is fitted."""
        pairs = list(found_faces(self, split(read_300w_lp(self._data / "300w_lp"))[0][::4]))
        turns = np.asarray(jax.vmap(ops.pose_to_rotation)(ops.Pose(*np.transpose([f.pose_deg for f, _ in pairs]))))[
            :, :2
        ]
        seen = np.array([(found.landmarks - found.landmarks.mean(axis=0)) * [1, -1] for _, found in pairs])
        for _ in range(5):
            flat = np.einsum("fij,nj->fni", turns, self._shape - self._shape.mean(axis=0))
            scaled = seen * np.sum(flat**2, (1, 2), keepdims=True) / np.sum(flat * seen, (1, 2), keepdims=True)
            self._shape = np.linalg.lstsq(turns.reshape(-1, 3), scaled.transpose(0, 2, 1).reshape(-1, 68))[0].T
        return self

    def __call__(self, paths: Sequence[Path]) -> list[Faces]:
        rows = defaultdict(list)
        with tempfile.TemporaryDirectory() as temporary:
            photos, shape, table = (Path(temporary, name) for name in ("photos", "shape.npy", "faces.csv"))
            photos.mkdir()
            for index, path in enumerate(paths):
                (photos / f"{index}").symlink_to(path.resolve())
            np.save(shape, self._shape)
            subprocess.run(
                [self._python, SCRIPTS / "chains.py", self._name, photos, shape, table, f"{_MAX_FACES}"], check=True
            )
            with table.open(newline="") as file:
                for source, _, *numbers in list(csv.reader(file))[1:]:
                    rows[int(Path(source).name)].append(numbers)
        return [_faces(np.array(rows[index], np.float32).reshape(-1, 150)) for index in range(len(paths))]


def _faces(table: np.ndarray) -> Faces:
    (boxes, angles, probs, points), found = np.split(table, [4, 7, 14], axis=1), np.ones(len(table), bool)
    return Faces(
        boxes=boxes,
        scores=found.astype(float),
        landmarks=points.reshape(-1, 2, 68).transpose(0, 2, 1),
        landmark_confidence=None,
        outputs={**ops.Pose(*angles.T)._asdict(), "expression_probs": probs},
        valid=found,
        overflow=None,
        columns=(Column("expression_probs", ("expression",), labels=_CLASSES),),
    )
