"""Train a shipped detector on WIDER FACE, with close and turned faces from the landmark sets, and animals."""

from dataclasses import replace

import numpy as np
from flax import nnx

from jaxface.data.ibug import read_300w
from jaxface.data.large_poses import read_300w_lp
from jaxface.data.merl_rav import read_merl_rav
from jaxface.data.no_people import read_no_people
from jaxface.data.records import LabelledPhoto, split
from jaxface.data.sun5 import read_sun5
from jaxface.data.wider import read_wider
from jaxface.io.photos import read_photo
from jaxface.models.backbones import load_backbone
from jaxface.models.detector import DetectorConfig, ResNetDetector
from jaxface.training.script import parse_arguments
from jaxface.training.task import TrainConfig
from jaxface.training.tasks.detector.scenes import Scene, face_scene, photo_scene
from jaxface.training.tasks.detector.task import DetectorTask
from jaxface.training.tasks.landmarks.samples import guess_shapes


def scenes(photos: list[LabelledPhoto]) -> list[Scene]:
    return [photo_scene(photo, read_photo(photo.path)) for photo in photos]


arguments = parse_arguments(__doc__, stages=("small", "large"), default="small")
data, few = arguments.data, arguments.few
photos, held_photos = map(few, split(read_wider(data / "wider_full")))
animals = few(split(read_no_people(data / "no_people"))[0])
# WFLW shares photos with WIDER FACE's validation set, and LFW with FDDB.
close, held_close = map(few, split(read_300w(data / "300w", "train")))
turned, held_turned = map(few, split(read_300w_lp(data / "300w_lp")))
tight = few(split(read_merl_rav(data / "merl_rav", "train"))[0])
five = few([face for face in read_sun5(data / "sun5", "train") if "lfw" not in face.group])
shapes = guess_shapes(np.stack([face.points for face in five]), np.stack([face.points for face in close + turned]))
task = DetectorTask(
    DetectorConfig(),
    training=[
        (0.67, [scene for scene in scenes(photos) for _ in range(1 + min(int(np.sum(scene.sizes > 12) ** 0.5), 6))]),
        (0.05, scenes(animals)),
        (0.09, [face_scene(face) for face in close]),
        (0.06, [face_scene(replace(face, points=shape)) for face, shape in zip(five, shapes, strict=True)]),
        (0.05, [face_scene(face) for face in turned]),
        (0.08, [face_scene(face) for face in tight]),
    ],
    validation=[*scenes(held_photos), *map(face_scene, held_close[::4] + held_turned[::6])],
)
if arguments.stage == "small":
    config = TrainConfig(steps=24000, batch_size=32, learning_rate=4e-3, checkpoint_every=2000)
    print(arguments.train(task, config, earlier=[(24000, 5e-3), (20000, 3e-3), (24000, 3e-3)]))
else:
    task = replace(task, config=DetectorConfig((64, 64, 128, 128)), kind=ResNetDetector, sheets=True)
    start = ResNetDetector(task.config, rngs=nnx.Rngs(0))
    if not arguments.start_from:
        start.take_weights(load_backbone("resnet18"))
    config = TrainConfig(steps=7000, batch_size=8, learning_rate=1e-3, checkpoint_every=1000)
    print(arguments.train(task, config, start=start))
