"""The data sets of the eye reader, with the eyes that the stages before it find in them."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import jax
import numpy as np

from jaxface.data import muct
from jaxface.data.cew import read_cew_open, read_cew_shut
from jaxface.data.columbia_gaze import read_columbia_gaze
from jaxface.data.ibug import read_300w
from jaxface.data.large_poses import read_300w_lp
from jaxface.data.merl_rav import read_merl_rav
from jaxface.data.records import LabelledFace, photos_in, split
from jaxface.data.sun5 import read_sun5
from jaxface.data.wflw98 import read_wflw98
from jaxface.io.photos import read_photo
from jaxface.stages.model import Model
from jaxface.training.tasks.expression.model_labels import ravdess_halves
from jaxface.training.tasks.eyes import framing
from jaxface.training.tasks.eyes.labels import Found
from jaxface.training.tasks.eyes.tiles import cut_eyes
from jaxface.training.tasks.landmarks.shape_fitting import ShapeFitter

HELD_ONE_IN = 5
"""Of the people or names of a set that has no test part."""
_WITHOUT_TEST_PART = ("cew", "cew_open", "muct", "columbia")
_AT_ONCE = 512


def read_sets(data: Path, into_lens: Collection[str], *, with_muct: bool = True) -> dict[str, list[LabelledFace]]:
    """`into_lens` names the photos of 300-W whose faces look into the lens."""
    portraits = [
        replace(face, gaze_deg=np.zeros(2)) if face.path.relative_to(data / "300w").as_posix() in into_lens else face
        for face in read_300w(data / "300w", "train")
    ]
    actors = {frame.path.parent for frame in ravdess_halves(data / "ravdess")[0]}
    frames = [LabelledFace(path, path.parent.name, np.empty((0, 2))) for path in photos_in(data / "ravdess")]
    return {
        "300w": portraits,
        "300w_lp": read_300w_lp(data / "300w_lp"),
        "wflw98": read_wflw98(data / "wflw98"),
        "merl_rav": read_merl_rav(data / "merl_rav", "train"),
        "cew": read_cew_shut(data / "cew"),
        "cew_open": read_cew_open(data / "cew", read_sun5(data / "sun5", "train")),
        **({"muct": muct.read_muct(data / "muct")} if with_muct else {}),
        "columbia": read_columbia_gaze(data / "columbia_gaze"),
        "ravdess": [frame for frame in frames if frame.path.parent in actors],
    }


def find_eyes(model: Model, sets: dict[str, list[LabelledFace]]) -> tuple[dict[str, Found], dict[str, Found]]:
    """The training and the held-out faces of each set, all with a pose, and their eyes as `model` finds them."""
    fit, mean, training, held = ShapeFitter(model), framing.mean_shape(sets["300w"]), {}, {}
    pose = jax.jit(jax.vmap(model.networks.pose))
    for name, faces in sets.items():
        pairs, poses = [], []
        for part in (faces[start : start + _AT_ONCE] for start in range(0, len(faces), _AT_ONCE)):
            if name == "columbia":
                images, shapes = framing.grafted_strips(part, sets["300w_lp"], fit)
            else:
                images = [read_photo(face.path) for face in part]
                shapes = fit(images, framing.rough_shapes(part, images, mean))
            pairs += cut_eyes(images, shapes)
            poses += list(np.column_stack(pose(shapes)))
        faces = [replace(f, pose_deg=p) if f.pose_deg is None else f for f, p in zip(faces, poses, strict=True)]
        faces = _looking_at_the_front_camera(faces) if name == "muct" else faces
        eyes = {face.path: pair for face, pair in zip(faces, pairs, strict=True)}
        parts = split(faces, one_in=HELD_ONE_IN) if name in _WITHOUT_TEST_PART else split(faces)
        training[name], held[name] = ([(face, eyes[face.path]) for face in part] for part in parts)
    return training, held


def _looking_at_the_front_camera(faces: Sequence[LabelledFace]) -> list[LabelledFace]:
    """As MUCT's people mostly do. Another camera's angle to that one is the mean difference in pose."""
    cameras, poses = np.array([muct.camera(face) for face in faces]), np.array([face.pose_deg for face in faces])
    means = {camera: poses[cameras == camera, :2].mean(axis=0) for camera in set(cameras)}
    return [replace(face, gaze_deg=means[muct.camera(face)] - means["a"]) for face in faces]
