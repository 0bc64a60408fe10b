"""Train the layers that correct the shipped expression network. Run it when that network or the landmarks change.

They learn from FER+, from RAVDESS's first twelve actors, and from other people's resting faces that are given those
actors' expressions. DATA/muct must hold MUCT, except in a quick run.
"""

import numpy as np

from jaxface.data import muct
from jaxface.data.ferplus import CLASSES, read_ferplus
from jaxface.data.ibug import read_300w
from jaxface.data.ict import read_ict
from jaxface.data.sun5 import read_sun5
from jaxface.models.expression_reader import ExpressionReader, ReaderConfig
from jaxface.models.storage import load_model, save_model
from jaxface.training.script import parse_arguments
from jaxface.training.task import TrainConfig
from jaxface.training.tasks.expression.calibration import best_factor
from jaxface.training.tasks.expression.model_labels import ravdess_halves
from jaxface.training.tasks.expression_reader.samples import Actors, resting_portraits, see
from jaxface.training.tasks.expression_reader.task import Pool, ReaderTask, read

arguments = parse_arguments(__doc__)
data, few, one_hot = arguments.data, arguments.few, np.eye(len(CLASSES))

images, votes = map(few, read_ferplus(data / "fer2013", "train").shares())
images, voted = list(images), see(images).with_clear_mouths()
held_images, held_labels = map(few, read_ferplus(data / "fer2013", "validation").majority())
frames, held = few(ravdess_halves(data / "ravdess")[0], 40), see(held_images)
acted = see(frame.path for frame in frames)

wild = few(sorted({face.path for face in read_300w(data / "300w", "train") + read_sun5(data / "sun5", "train")[::3]}))
studio = [] if arguments.quick else muct.read_muct(data / "muct")
# Every second person, so that the others can show how often a calm portrait is called sad or angry.
photos = wild + [face.path for face in studio if muct.camera(face) == "a" and int(face.group) % 2]
resting = resting_portraits(photos, see(photos)) * 2 + resting_portraits(images, voted)[::4]
actors = Actors(frames, acted, read_ict(data / "ict_facekit"))
speaking, spoken_labels = actors.lend(resting, 1 if arguments.quick else 5, closed=False)
posing, posed_labels = actors.lend(resting, 1 if arguments.quick else 6, closed=True)

pools = [
    # Squared votes are nearer to the majority, by which FER+ is scored.
    Pool(0.82, voted, votes**2 / np.sum(votes**2, axis=1, keepdims=True), rarity=0.15),
    Pool(0.05, acted, one_hot[[CLASSES.index(frame.label) for frame in frames]]),
    Pool(0.08, see(speaking), one_hot[spoken_labels]),
    Pool(0.05, see(posing), one_hot[posed_labels]),
]
task = ReaderTask(ReaderConfig(CLASSES, voted.features.shape[1]), pools, held, held_labels)
config = TrainConfig(1000, 128, learning_rate=5e-3, weight_decay=0.4, checkpoint_every=1000, optimizer="adam")
weights = arguments.train(task, config)
reader = load_model(ExpressionReader, weights)
reader.scale_logits(best_factor(read(reader, held), task.labels))
save_model(reader, weights)
print(weights)
