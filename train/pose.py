"""Fit a shipped 3D face to 300W-LP's poses and the yaws of MERL-RAV's turned heads, from its model's points."""

from dataclasses import replace

import numpy as np

from jaxface.data.ict import read_ict
from jaxface.data.large_poses import read_300w_lp
from jaxface.data.merl_rav import read_merl_rav, read_yaws
from jaxface.data.records import LabelledFace, split
from jaxface.io.photos import read_photo
from jaxface.models.pose import PoseConfig
from jaxface.runtime.loading import load
from jaxface.training.script import parse_arguments
from jaxface.training.task import TrainConfig
from jaxface.training.tasks.detector.scenes import whole_shape
from jaxface.training.tasks.landmarks.shape_fitting import ShapeFitter
from jaxface.training.tasks.pose.task import PoseTask

arguments = parse_arguments(__doc__, stages=["fast", "accurate"], default="fast")
fit_shapes = ShapeFitter(load(arguments.stage))


def shapes_and_poses(faces: list[LabelledFace]) -> tuple[np.ndarray, np.ndarray]:
    shapes = fit_shapes([read_photo(face.path) for face in faces], np.stack([face.points for face in faces]))
    return shapes, np.stack([face.pose_deg for face in faces])


root = arguments.data / "merl_rav"
yaws, faces = read_yaws(root), read_300w_lp(arguments.data / "300w_lp")
real = [face for face in read_merl_rav(root, "train") if 45 < abs(yaws[face.path]) <= 99][::2]
faces += [replace(f, points=whole_shape(f), pose_deg=np.array([yaws[f.path], np.nan, np.nan])) for f in real]
training, validation = map(shapes_and_poses, map(arguments.few, split(faces)))
task = PoseTask(PoseConfig(modes=20), read_ict(arguments.data / "ict_facekit"), training, validation)
config = TrainConfig(steps=1000, batch_size=32, learning_rate=2e-3, checkpoint_every=200)
print(arguments.train(task, config))
