"""Train the shipped detector on WIDER FACE, with close and turned faces from the landmark sets."""

from dataclasses import replace

import numpy as np

from jaxface.data.ibug import read_300w, read_wflw68
from jaxface.data.large_poses import read_300w_lp
from jaxface.data.records import split
from jaxface.data.sun5 import read_sun5
from jaxface.data.wider import read_wider
from jaxface.io.photos import read_photo
from jaxface.models.detector import DetectorConfig
from jaxface.training.loop import train
from jaxface.training.script import parse_arguments
from jaxface.training.task import TrainConfig
from jaxface.training.tasks.detector.samples import face_scene, photo_scene
from jaxface.training.tasks.detector.task import DetectorTask
from jaxface.training.tasks.landmarks.samples import guess_shapes

arguments = parse_arguments(__doc__)
data = arguments.data
photos, held_photos = split(read_wider(data / "wider_face"))
close, held_close = split(read_300w(data / "300w", "train") + read_wflw68(data / "wflw68"))
turned, held_turned = split(read_300w_lp(data / "300w_lp"))
five = [face for face in read_sun5(data / "sun5", "train") if "lfw" not in face.group]  # LFW shares photos with FDDB
shapes = guess_shapes(np.stack([face.points for face in five]), np.stack([face.points for face in close + turned]))
task = DetectorTask(
    DetectorConfig(),
    training=[
        (0.76, [photo_scene(photo, read_photo(photo.path)) for photo in photos]),
        (0.1, [face_scene(face) for face in close]),
        (0.07, [face_scene(replace(face, points=shape)) for face, shape in zip(five, shapes, strict=True)]),
        (0.07, [face_scene(face) for face in turned]),
    ],
    validation=[
        *(photo_scene(photo, read_photo(photo.path)) for photo in held_photos),
        *map(face_scene, held_close[::4] + held_turned[::6]),
    ],
)
config = TrainConfig(steps=24000, batch_size=32, checkpoint_every=1000)
print(train(task, arguments.change(config), arguments.out, arguments.placement))
