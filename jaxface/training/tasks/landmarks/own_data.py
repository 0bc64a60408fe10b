"""The landmark cascade on a user's own faces."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np

from jaxface.data.own import DataSet, landmark_data
from jaxface.data.records import LabelledFace, LabelledPhoto
from jaxface.runtime.cutting import cut_window
from jaxface.runtime.loading import get_analyzer, load
from jaxface.stages.presets import carried_by
from jaxface.training.image_store import store_images
from jaxface.training.loop import train
from jaxface.training.options import Options, hold_out_photos, log
from jaxface.training.run_folder import claim, refuse_other_run
from jaxface.training.tasks.landmarks.hard_views import hard_views
from jaxface.training.tasks.landmarks.samples import face_examples
from jaxface.training.tasks.landmarks.task import JITTERS, LandmarkTask

KIND, CASCADE = "LandmarkCascade", ("coarse", "fine", "lips")
_CONTEXT, _STORED_SIZE = 3, 400
"""A face is kept with this many times its size around it, at no more than this many pixels."""
_NON_FACE_PHOTOS, _NON_FACE_SHARE = 2000, 0.15


def train_landmarks(root: Path, out: Path, options: Options) -> None:
    """Each stage is a run of its own, in a subfolder."""
    data = landmark_data(root, "train")
    config = options.config(data.fingerprint(), len(data.records), rate=5e-4, epochs=20)
    refuse_other_run(out, settings := {"kind": KIND, **vars(config)})
    held, faces = hold_out_photos([face.group for face in data.records], options.seed), []
    images = dict(zip(map(Path, map(str, range(len(held)))), store_images(_cut_faces(data, faces), out), strict=True))
    faces = [replace(face, path=name) for face, name in zip(faces, images, strict=True)]
    claim(out, settings)

    # Without views that hold no face, the cascade would forget to reject false boxes.
    some, analyzer = list(compress(faces, ~held))[:_NON_FACE_PHOTOS], get_analyzer()
    photos, shipped = [], load().networks
    for face in some:
        boxes = analyzer([images[face.path]])[0].boxes
        photos.append(LabelledPhoto(face.path, "", np.array([*boxes, [*face.points.min(0), *face.points.max(0)]])))
    background, _ = hard_views(shipped.detector, photos, [images[face.path] for face in some])

    for name in CASCADE:
        stage = getattr(shipped, name)
        log.info(f"the {name} stage")
        examples = face_examples(faces, stage.config, np.stack([face.points for face in faces]), images.__getitem__)
        mixture = [(1 - _NON_FACE_SHARE, list(compress(examples, ~held)))]
        if background and not stage.config.mouth_only:
            mixture.append((_NON_FACE_SHARE, background))
        task = LandmarkTask(stage.config, JITTERS[name], mixture, {"validation": list(compress(examples, held))})
        train(
            task,
            config,
            out / name,
            options.placement,
            start=None if options.from_scratch else stage,
            constants=carried_by("landmarks"),
        )


def _cut_faces(data: DataSet[LabelledFace], moved: list[LabelledFace]) -> Iterator[np.ndarray]:
    """Each face's surroundings; `moved` receives the face with its points in those."""
    for face in data.records:
        photo, low, high = data.read(face.path), face.points.min(axis=0), face.points.max(axis=0)
        centre, side = (low + high) / 2, float(_CONTEXT * np.max(high - low))
        if not (side >= 8 * _CONTEXT and np.all((centre >= 0) & (centre < photo.shape[1::-1]))):
            size = "x".join(map(str, photo.shape[1::-1]))
            raise ValueError(f"the points of {face.path} run from {low} to {high}: not a face in its {size} pixels")
        side = round(min(side, 2 * max(photo.shape)))
        origin, size = np.round(centre - side / 2), min(side, _STORED_SIZE)
        moved.append(replace(face, points=((face.points - origin + 0.5) * size / side - 0.5).astype(np.float32)))
        yield cut_window(photo, origin, side, size)
