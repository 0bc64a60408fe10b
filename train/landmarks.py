"""Train one of the shipped stages of the landmark cascade."""

import functools

import jax
import numpy as np
from flax import nnx

from jaxface import ops
from jaxface.data.ibug import read_300w, read_wflw68
from jaxface.data.large_poses import read_300w_lp
from jaxface.data.merl_rav import read_merl_rav
from jaxface.data.no_people import read_no_people
from jaxface.data.records import LabelledFace, LabelledPhoto, split
from jaxface.data.wider import faces_with_points, read_wider
from jaxface.io.photos import read_photo
from jaxface.models.backbones import load_backbone
from jaxface.models.eyes import EyeConfig
from jaxface.models.folded_resnet import take_weights
from jaxface.models.landmarks import ResNetStage, StageConfig
from jaxface.runtime.loading import load
from jaxface.training.script import log, parse_arguments
from jaxface.training.task import TrainConfig
from jaxface.training.tasks.landmarks.hard_views import hard_views
from jaxface.training.tasks.landmarks.other_labels import completed, in_habits_of
from jaxface.training.tasks.landmarks.samples import (
    Example,
    close_up,
    eye_examples,
    face_examples,
    guess_shapes,
    upturned,
)
from jaxface.training.tasks.landmarks.task import JITTERS, LandmarkTask

# Each pool's share. The first six have 68 points, `wider` has five, `doubted` none, and the last three hold no face.
POOLS = "300w", "wflw68", "300w_lp", "merl_rav", "profiles", "gaping", "wider", "doubted", "none", "animals", "upturned"
# For each stage: the network, the steps and the rate of each pass, and the shares.
STAGES = {
    "coarse": (
        StageConfig(size=64, margin=1.45, widths=(32, 48, 64, 96), depths=(0, 1, 2, 1), map_width=32),
        [(14000, 5e-3), (15000, 2.5e-3), (8000, 2e-3)],
        (0.1, 0.04, 0.07, 0.16, 0.1, 0.02, 0.14, 0.1, 0.2, 0.03, 0.04),
    ),
    "fine": (
        StageConfig(size=96, margin=1.25, widths=(32, 64, 96, 128), depths=(1, 2, 2, 1), map_width=64),
        [(24000, 5e-3), (21000, 2.5e-3), (11000, 1.5e-3)],
        (0.25, 0.04, 0.08, 0.24, 0.1, 0.03, 0.06, 0.05, 0.11, 0.02, 0.02),
    ),
    "large": (
        StageConfig(size=112, margin=1.25, widths=(64, 128, 256), depths=(2, 2, 2), map_width=64),
        [(6500, 2.5e-3), (9000, 1.8e-3), (1200, 5e-4)],
        (0.27, 0.03, 0.07, 0.27, 0.12, 0.03, 0.03, 0.05, 0.09, 0.02, 0.02),
    ),
    "lips": (
        StageConfig(size=64, margin=0.6, widths=(32, 48, 64, 64), depths=(1, 1, 1, 0), map_width=32, mouth_only=True),
        [(8000, 5e-3)],
        (0.72, 0.14, 0.14),
    ),
    "eyes": (
        EyeConfig(size=64, margin=0.58, widths=(32, 48, 64, 64), depths=(1, 2, 1, 0), map_width=32),
        [(14000, 5e-3)],
        (0.82, 0.08, 0.1),
    ),
}

arguments = parse_arguments(__doc__, stages=list(STAGES))
data, few, read, shipped = arguments.data, arguments.few, functools.cache(read_photo), load()
stage, (*earlier, (steps, rate)), shares = STAGES[arguments.stage]


def points(faces: list[LabelledFace]) -> np.ndarray:
    return np.stack([face.points for face in faces])


def examples(faces: list[LabelledFace]) -> list[Example]:
    if isinstance(stage, EyeConfig):
        return eye_examples(faces, stage, points(faces), read)
    return face_examples(faces, stage, points(faces), read)


def mined(photos: list[LabelledPhoto]) -> tuple[list[Example], list[Example]]:
    images = (read_photo(photo.path) for photo in photos)
    return hard_views(shipped.networks.detector, photos, images, near_misses=True)


sets = {
    "300w": read_300w(data / "300w", "train"),
    "wflw68": read_wflw68(data / "wflw68"),
    "300w_lp": read_300w_lp(data / "300w_lp"),
    "merl_rav": read_merl_rav(data / "merl_rav", "train"),
}
full, held = ({name: few(split(faces)[part]) for name, faces in sets.items()} for part in range(2))
merl = completed(full["merl_rav"] + held["merl_rav"], points(full["300w_lp"]))
full["merl_rav"], held["merl_rav"] = split(in_habits_of(shipped, merl, read))
pools = {name: examples(faces) for name, faces in full.items()}
pools["profiles"] = [e for e in pools["merl_rav"] if e.face and len(e.face.turned_away) > 12]
ratios = jax.vmap(ops.mouth_ratio)(points(full["merl_rav"])).tolist()
pools["gaping"] = [e for e, ratio in zip(pools["merl_rav"], ratios, strict=False) if ratio > 0.55]
if stage.whole_face:
    photos = few(split(read_wider(data / "wider_full"))[0])
    faces = [face for face in faces_with_points(photos) if np.ptp(face.points[:, 1]) >= 7]
    shapes = guess_shapes(points(faces), points(full["300w"] + full["300w_lp"]))
    pools["wider"] = face_examples(faces, stage, shapes, functools.lru_cache(1)(read_photo), close_up)
    pools["none"], pools["doubted"] = mined(photos)
    pools["animals"] = mined(few(split(read_no_people(data / "no_people"))[0]))[0]
    pools["upturned"] = [upturned(e, (1, 2, 2, 3)[i % 4]) for i, e in enumerate(pools["merl_rav"] + pools["wider"])]
log.info(f"examples: { {name: len(pool) for name, pool in pools.items()} }")

training = arguments.filled([(share, pools[name]) for name, share in zip(POOLS, shares, strict=False)])
task = LandmarkTask(stage, JITTERS[arguments.stage], training, {name: examples(faces) for name, faces in held.items()})
config = TrainConfig(steps, batch_size=32, learning_rate=rate, weight_decay=0.08, checkpoint_every=steps // 4)
start = ResNetStage(stage, rngs=nnx.Rngs(0)) if arguments.stage == "large" else None
if start and not arguments.start_from:
    take_weights(start.encoder, load_backbone("resnet18"))
print(arguments.train(task, config, earlier, start))
