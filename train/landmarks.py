"""Train one of the shipped stages of the landmark cascade."""

import functools
from dataclasses import replace

import numpy as np
from flax import nnx

from jaxface.data.ibug import read_300w, read_wflw68
from jaxface.data.large_poses import read_300w_lp
from jaxface.data.records import LabelledFace, split
from jaxface.data.sun5 import read_sun5
from jaxface.data.wider import faces_with_points, read_wider
from jaxface.io.photos import read_photo
from jaxface.models.backbones import load_backbone
from jaxface.models.eyes import EyeConfig
from jaxface.models.folded_resnet import take_weights
from jaxface.models.landmarks import ResNetStage, StageConfig
from jaxface.runtime.loading import load
from jaxface.training.loop import train
from jaxface.training.script import parse_arguments
from jaxface.training.task import TrainConfig
from jaxface.training.tasks.landmarks.hard_views import hard_views
from jaxface.training.tasks.landmarks.samples import Example, eye_examples, face_examples, guess_shapes
from jaxface.training.tasks.landmarks.task import JITTERS, LandmarkTask
from jaxface.training.tasks.landmarks.taught_faces import taught_faces

# For each stage: the network, the steps, and each set's share.
STAGES = {
    "coarse": (
        StageConfig(size=64, margin=1.45, widths=(32, 48, 64, 96), depths=(0, 1, 2, 1), map_width=32),
        14000,
        {"300w": 0.22, "wflw68": 0.07, "300w_lp": 0.18, "sun5": 0.04, "wider": 0.14, "doubted": 0.1, "none": 0.25},
    ),
    "fine": (
        StageConfig(size=96, margin=1.25, widths=(32, 64, 96, 128), depths=(1, 2, 2, 1), map_width=64),
        24000,
        {"300w": 0.31, "wflw68": 0.06, "300w_lp": 0.16, "taught": 0.2, "wider": 0.07, "doubted": 0.07, "none": 0.13},
    ),
    "large": (
        StageConfig(size=112, margin=1.25, widths=(64, 128, 256), depths=(2, 2, 2), map_width=64),
        15000,
        {"300w": 0.46, "wflw68": 0.09, "300w_lp": 0.16, "sun5": 0.02, "wider": 0.07, "doubted": 0.08, "none": 0.12},
    ),
    "lips": (
        StageConfig(size=64, margin=0.6, widths=(32, 48, 64, 64), depths=(1, 1, 1, 0), map_width=32, mouth_only=True),
        8000,
        {"300w": 0.72, "wflw68": 0.14, "300w_lp": 0.14},
    ),
    "eyes": (
        EyeConfig(size=64, margin=0.58, widths=(32, 48, 64, 64), depths=(1, 2, 1, 0), map_width=32),
        14000,
        {"300w": 0.82, "wflw68": 0.08, "300w_lp": 0.1},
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


def examples(faces: list[LabelledFace]) -> list[Example]:
    if isinstance(stage, EyeConfig):
        return eye_examples(faces, stage, points(faces), read)
    return face_examples(faces, stage, points(faces), read)


pools = {name: examples(faces) for name, (faces, _) in full.items()}
if stage.whole_face:
    known = points(full["300w"][0] + full["300w_lp"][0])
    for name, faces in partial.items():
        pools[name] = face_examples(faces, stage, guess_shapes(points(faces), known), read)
    if "taught" in shares:
        faces = partial["sun5"] + partial["wider"]
        faces = taught_faces(faces, guess_shapes(points(faces), known), read)
        pools["taught"] = examples(faces)
    # The large stage need not learn near misses: `accurate` has the verifier for them.
    images, near_misses = [read(photo.path) for photo in photos], arguments.stage != "large"
    pools["none"], pools["doubted"] = hard_views(load().networks.detector, photos, images, near_misses=near_misses)

task = LandmarkTask(
    stage,
    JITTERS[arguments.stage],
    training=[(share, pools[name]) for name, share in shares.items()],
    validation={name: examples(held) for name, (_, held) in full.items()},
)
config = TrainConfig(steps=steps, batch_size=32, weight_decay=0.08, checkpoint_every=1000)
start = None
if arguments.stage == "large":
    start, config = ResNetStage(stage, rngs=nnx.Rngs(0)), replace(config, learning_rate=2.5e-3, checkpoint_every=250)
    take_weights(start.encoder, load_backbone("resnet18"))
print(train(task, arguments.change(config), arguments.out, arguments.placement, start=start))
