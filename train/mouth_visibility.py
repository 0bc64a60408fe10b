"""Train the shipped network that tells whether a mouth can be seen.

MERL-RAV counts a beard as a cover, and WIDER FACE does not say which part of a face is covered. So
`covered_mouths.csv` lists the faces whose mouth is behind a thing, and the doubtful ones. It is model-labelled.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from jaxface.data.ibug import read_300w, read_wflw68
from jaxface.data.merl_rav import read_merl_rav
from jaxface.data.records import LabelledPhoto, split
from jaxface.data.wider import read_wider
from jaxface.models.storage import load_model, save_model
from jaxface.models.visibility import MouthVisibility, VisibilityConfig
from jaxface.training.loop import train
from jaxface.training.script import log, parse_arguments
from jaxface.training.task import TrainConfig
from jaxface.training.tasks.expression.model_labels import ravdess_halves
from jaxface.training.tasks.visibility import samples
from jaxface.training.tasks.visibility.task import VisibilityTask

arguments = parse_arguments(__doc__)
data, verdicts = arguments.data, samples.read_verdicts(Path(__file__).with_name("covered_mouths.csv"))


def halves(photos: Sequence[LabelledPhoto]) -> list[list[samples.Mouth]]:
    return [samples.judged(samples.found_mouths(part), verdicts) for part in split(photos, one_in=6)]


merl_faces, wider_photos = read_merl_rav(data / "merl_rav", "train"), read_wider(data / "wider_face")
merl, held_merl = halves(samples.as_photos(merl_faces))
wider, held_wider = halves(wider_photos)
close, held_close = halves(samples.as_photos(read_300w(data / "300w", "train") + read_wflw68(data / "wflw68")))
frames = ravdess_halves(data / "ravdess")[0]
acted, held_acted = halves([LabelledPhoto(f.path, f.subject, np.array([[8, 0, 104, 112]])) for f in frames])
partly = {f"{face.path.stem}:0" for face in merl_faces if samples.covered_share(face) > 0.2}
covered = [mouth for mouth in merl + close if not mouth.visible]
clear = [mouth for mouth in merl + wider + close if mouth.visible]
training = [
    (0.05, covered),
    (0.03, [mouth for mouth in wider if not mouth.visible]),
    (0.11, [mouth for mouth in clear if mouth.name in partly]),  # beards, mostly
    (0.08, [mouth for mouth in clear if mouth.gap > 0.12]),
    (0.03, [mouth for mouth in clear if mouth.gap > 0.18]),
    (0.10, acted),
    (0.30, [mouth for mouth in merl if mouth.visible]),
    (0.14, [mouth for mouth in wider if mouth.visible]),
    (0.10, [mouth for mouth in close if mouth.visible]),
]
log.info(f"mouths of each kind: {[len(pool) for _, pool in training]}")
scraps = list(samples.faceless_scraps(wider_photos))
task = VisibilityTask(VisibilityConfig(), training, held_merl + held_wider + held_close + held_acted, scraps, covered)
config = TrainConfig(
    steps=16000, batch_size=64, learning_rate=6e-3, weight_decay=0.1, checkpoint_every=1000, compare_from=16000
)
weights = train(task, arguments.change(config), arguments.out, arguments.placement)
network = load_model(MouthVisibility, weights)
save_model(network, weights, task.calibrate(network))
print(weights)
