"""Train the shipped verifier on the detector's candidates in WIDER FACE, with close faces and animals added."""

import jax
import numpy as np
from flax import nnx

from jaxface import ops
from jaxface.data.ibug import read_300w
from jaxface.data.large_poses import read_300w_lp
from jaxface.data.merl_rav import read_merl_rav
from jaxface.data.no_people import read_no_people
from jaxface.data.records import LabelledPhoto, split
from jaxface.data.wider import read_wider
from jaxface.io.photos import read_photo
from jaxface.models.backbones import load_backbone
from jaxface.models.folded_resnet import take_weights
from jaxface.models.verifier import VerifierConfig
from jaxface.runtime.loading import load
from jaxface.training.script import log, parse_arguments
from jaxface.training.task import TrainConfig
from jaxface.training.tasks.detector.scenes import whole_shape
from jaxface.training.tasks.landmarks.hard_views import Judged, judged_candidates
from jaxface.training.tasks.landmarks.samples import Example, close_up
from jaxface.training.tasks.verifier.task import VerifierTask

arguments = parse_arguments(__doc__)
data, few, detector = arguments.data, arguments.few, load().networks.detector


def judged(photos: list[LabelledPhoto], *sides: int) -> list[Judged]:
    return judged_candidates(detector, photos, (read_photo(photo.path) for photo in photos), sides)


photos, held = map(few, split(read_wider(data / "wider_full")))
candidates, animals = judged(photos, 400, 1000), judged(few(split(read_no_people(data / "no_people"))[0]), 256, 450)
close = few(split(read_300w(data / "300w", "train") + read_300w_lp(data / "300w_lp"))[0])
close += few(split(read_merl_rav(data / "merl_rav", "train"))[0])[::3]
views = map(ops.View, *jax.device_get(jax.vmap(ops.face_view)(np.stack([whole_shape(face) for face in close]))))


def scored(is_face: bool, low: float, high: float) -> list[Example]:
    return [e for e, score, _ in candidates if (e.face is not None) == is_face and low < score <= high]


training = [
    (0.26, scored(True, 0, 0.6)),
    (0.12, scored(True, 0.6, 1)),
    (0.09, [close_up(Example(read_photo(f.path), view, f), 48) for f, view in zip(close, views, strict=True)]),
    (0.15, scored(False, 0, 0.25)),
    (0.2, scored(False, 0.25, 1)),
    (0.12, [example for example, _, clear in candidates if not example.face and not clear]),
    (0.06, [example for example, *_ in animals]),
]
log.info(f"examples of each kind: {[len(pool) for _, pool in training]}")
task = VerifierTask(
    VerifierConfig(), arguments.filled(training), [example for example, score, _ in judged(held, 1000) if score > 0.2]
)
start = task.build(nnx.Rngs(0))
if not arguments.start_from:
    take_weights(start.encoder, load_backbone("resnet18"))
config = TrainConfig(steps=1200, batch_size=64, learning_rate=6e-4, weight_decay=0.1, checkpoint_every=300)
print(arguments.train(task, config, earlier=[(2800, 1e-3), (4000, 7e-4)], start=start))
