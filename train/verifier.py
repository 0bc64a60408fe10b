"""Train the shipped verifier on the detector's candidates in WIDER FACE, with close and turned faces added."""

import functools

import jax
import numpy as np
from flax import nnx

from jaxface import ops
from jaxface.data.ibug import read_300w, read_wflw68
from jaxface.data.large_poses import read_300w_lp
from jaxface.data.records import split
from jaxface.data.wider import read_wider
from jaxface.io.photos import read_photo
from jaxface.models.backbones import load_backbone
from jaxface.models.folded_resnet import take_weights
from jaxface.models.verifier import VerifierConfig
from jaxface.runtime.loading import load
from jaxface.training.loop import train
from jaxface.training.script import log, parse_arguments
from jaxface.training.task import TrainConfig
from jaxface.training.tasks.landmarks.hard_views import is_clear, judged_candidates
from jaxface.training.tasks.landmarks.samples import Example
from jaxface.training.tasks.verifier.task import VerifierTask

arguments = parse_arguments(__doc__)
data, read, detector = arguments.data, functools.cache(read_photo), load().networks.detector
photos, held = split(read_wider(data / "wider_face"))
candidates = judged_candidates(detector, photos, [read(photo.path) for photo in photos], sides=(256, 384, 1000))
held = judged_candidates(detector, held, [read(photo.path) for photo in held], sides=(384, 1000))
close = split(read_300w(data / "300w", "train") + read_wflw68(data / "wflw68") + read_300w_lp(data / "300w_lp"))[0]
views = map(ops.View, *jax.device_get(jax.vmap(ops.face_view)(np.stack([face.points for face in close]))))
photo_of = {id(read(photo.path)): photo for photo in photos}


def scored(is_face: bool, low: float, high: float) -> list[Example]:
    return [example for example, score in candidates if (example.face is not None) == is_face and low < score <= high]


training = [
    (0.24, scored(True, 0, 0.7)),
    (0.14, scored(True, 0.7, 1)),
    (0.09, [Example(read(face.path), view, face) for face, view in zip(close, views, strict=True)]),
    (0.16, scored(False, 0, 0.3)),
    (0.22, scored(False, 0.3, 1)),
    (0.15, [e for e in scored(False, 0.2, 1) if not is_clear(e.view, photo_of[id(e.image)])]),
]
log.info(f"examples of each kind: {[len(pool) for _, pool in training]}")
task = VerifierTask(VerifierConfig(), training, [example for example, score in held if score > 0.25])
start = task.build(nnx.Rngs(0))
take_weights(start.encoder, load_backbone("resnet18"))
config = TrainConfig(steps=2800, batch_size=64, learning_rate=1e-3, weight_decay=0.1, checkpoint_every=200)
print(train(task, arguments.change(config), arguments.out, arguments.placement, start=start))
