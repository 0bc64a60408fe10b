"""Train one of the three shipped stages of the landmark cascade."""

import functools

import numpy as np

from jaxface.data.ibug import read_300w, read_wflw68
from jaxface.data.large_poses import read_300w_lp
from jaxface.data.records import LabelledFace, split
from jaxface.data.sun5 import read_sun5
from jaxface.data.wider import faces_with_points, read_wider
from jaxface.io.photos import read_photo
from jaxface.models.landmarks import StageConfig
from jaxface.pipeline.networks import load_detector
from jaxface.training.landmark_samples import face_examples, guess_shapes
from jaxface.training.landmarks import JITTERS, LandmarkTask
from jaxface.training.loop import train
from jaxface.training.non_faces import non_faces
from jaxface.training.script import parse_arguments
from jaxface.training.task import TrainConfig

# For each stage: the network, the steps, and each set's share.
STAGES = {
    "coarse": (
        StageConfig(size=64, margin=1.45, widths=(32, 48, 64, 96), depths=(0, 1, 2, 1), map_width=32),
        14000,
        {"300w": 0.24, "wflw68": 0.08, "300w_lp": 0.18, "sun5": 0.08, "wider": 0.2, "none": 0.22},
    ),
    "fine": (
        StageConfig(size=96, margin=1.25, widths=(32, 64, 96, 128), depths=(1, 2, 2, 1), map_width=64),
        24000,
        {"300w": 0.42, "wflw68": 0.11, "300w_lp": 0.19, "sun5": 0.08, "wider": 0.11, "none": 0.09},
    ),
    "lips": (
        StageConfig(size=64, margin=0.6, widths=(32, 48, 64, 64), depths=(1, 1, 1, 0), map_width=32, mouth_only=True),
        8000,
        {"300w": 0.72, "wflw68": 0.14, "300w_lp": 0.14},
    ),
}

arguments = parse_arguments(__doc__, stages=list(STAGES))
data, read = arguments.data, functools.cache(read_photo)
stage, steps, shares = STAGES[arguments.stage]

photos, _ = split(read_wider(data / "wider_face"))
full = {
    "300w": split(read_300w(data / "300w", "train")),
    "wflw68": split(read_wflw68(data / "wflw68")),
    "300w_lp": split(read_300w_lp(data / "300w_lp")),
}
partial = {
    "sun5": [face for face in read_sun5(data / "sun5", "train") if "lfw" not in face.group],
    "wider": [face for face in faces_with_points(photos) if np.ptp(face.points[:, 1]) >= 7],
}


def points(faces: list[LabelledFace]) -> np.ndarray:
    return np.stack([face.points for face in faces])


pools = {name: face_examples(faces, stage, points(faces), read) for name, (faces, _) in full.items()}
if not stage.mouth_only:
    known = points(full["300w"][0] + full["300w_lp"][0])
    for name, faces in partial.items():
        pools[name] = face_examples(faces, stage, guess_shapes(points(faces), known), read)
    detector = load_detector()
    pools["none"] = non_faces(detector, photos, [read(photo.path) for photo in photos])

task = LandmarkTask(
    stage,
    JITTERS[arguments.stage],
    training=[(share, pools[name]) for name, share in shares.items()],
    validation={name: face_examples(held, stage, points(held), read) for name, (_, held) in full.items()},
)
config = TrainConfig(steps=steps, batch_size=32, weight_decay=0.08, checkpoint_every=1000)
print(train(task, arguments.change(config), arguments.out))
