"""Train the shipped network that tells whether a mouth can be seen.

MERL-RAV counts a beard as a cover, WIDER FACE does not say which part of a face is covered, and FER2013 says nothing.
So `covered_mouths.csv` lists the faces whose mouth is behind a thing, the doubtful ones, and clear ones that are easily
taken for covered. It is model-labelled.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from jaxface.data.ferplus import read_ferplus
from jaxface.data.ibug import read_300w, read_wflw68
from jaxface.data.merl_rav import read_merl_rav
from jaxface.data.records import LabelledPhoto, split
from jaxface.data.wider import read_wider
from jaxface.models.storage import load_model, save_model
from jaxface.models.visibility import MouthVisibility, VisibilityConfig
from jaxface.training.script import log, parse_arguments
from jaxface.training.task import TrainConfig
from jaxface.training.tasks.expression.model_labels import ravdess_halves
from jaxface.training.tasks.visibility import samples
from jaxface.training.tasks.visibility.task import VisibilityTask

EARLIER = (16000, 6e-3), (3000, 3e-3), (3000, 2e-3), (900, 1e-3)

arguments = parse_arguments(__doc__)
data, verdicts = arguments.data, samples.read_verdicts(Path(__file__).with_name("covered_mouths.csv"))


def halves(photos: Sequence[LabelledPhoto]) -> list[list[samples.Mouth]]:
    return [samples.judged(samples.found_mouths(arguments.few(part)), verdicts) for part in split(photos, one_in=6)]


def thumbnails(part: str, every: int) -> list[samples.Mouth]:
    """Only these pictures were searched for covers."""
    images = read_ferplus(data / "fer2013", part).images
    named = {f"fer_{part}_{index}": images[index] for index in range(0, len(images), every)}
    listed = [name for name in named if verdicts.get(f"{name}:0") == "hidden"]  # a quick run needs some, too
    chosen = {name: named[name] for name in arguments.few(list(named)) + arguments.few(listed)}
    return samples.judged(samples.thumbnail_mouths(chosen), verdicts)


merl_faces, wider_photos = read_merl_rav(data / "merl_rav", "train"), read_wider(data / "wider_face")
merl, held_merl = halves(samples.as_photos(merl_faces))
wider, held_wider = halves(wider_photos)
close, held_close = halves(samples.as_photos(read_300w(data / "300w", "train") + read_wflw68(data / "wflw68")))
frames = ravdess_halves(data / "ravdess")[0]
acted, held_acted = halves([LabelledPhoto(f.path, f.subject, np.array([[8, 0, 104, 112]])) for f in frames])
grey, held_grey = thumbnails("train", every=3), thumbnails("validation", every=1)
partly = {f"{face.path.stem}:0" for face in merl_faces if samples.covered_share(face) > 0.2}
covered = [mouth for mouth in merl + close + grey if not mouth.visible]
clear = [mouth for mouth in merl + wider + close + grey if mouth.visible]
training = [
    (0.05, [mouth for mouth in covered if not mouth.grey]),
    (0.03, [mouth for mouth in covered if mouth.grey]),
    (0.03, [mouth for mouth in wider if not mouth.visible]),
    (0.09, [mouth for mouth in clear if mouth.name in partly]),  # beards, mostly
    (0.06, [mouth for mouth in clear if mouth.gap > 0.12]),
    (0.04, [mouth for mouth in clear if mouth.gap > 0.18]),
    (0.05, acted),
    (0.22, [mouth for mouth in merl if mouth.visible]),
    (0.11, [mouth for mouth in wider if mouth.visible]),
    (0.07, [mouth for mouth in close if mouth.visible]),
    (0.14, [mouth for mouth in grey if mouth.visible]),
    (0.05, [mouth for mouth in grey if mouth.visible and mouth.doubt > 1]),
    (0.06, [mouth for mouth in grey if mouth.visible and mouth.name in verdicts]),  # shouts and cut chins, mostly
]
log.info(f"mouths of each kind: {[len(pool) for _, pool in training]}")
training = arguments.filled(training)
validation = held_merl + held_wider + held_close + held_acted + held_grey
scraps = list(samples.faceless_scraps(arguments.few(wider_photos)))
task = VisibilityTask(VisibilityConfig(), training, validation, scraps, covered)
config = TrainConfig(2500, 64, learning_rate=1.5e-3, weight_decay=0.1, checkpoint_every=1000, compare_from=16000)
weights = arguments.train(task, config, EARLIER)
network = load_model(MouthVisibility, weights)
save_model(network, weights, task.calibrate(network))
print(weights)
