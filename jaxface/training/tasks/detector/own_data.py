"""The detector on a user's own photos."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from jaxface.data.own import DataSet, detector_data
from jaxface.data.records import LabelledPhoto
from jaxface.models.detector import DetectorNet
from jaxface.runtime.loading import load
from jaxface.stages.presets import carried_by
from jaxface.training.contest import Contest, Outcome
from jaxface.training.image_store import store_images
from jaxface.training.loop import train
from jaxface.training.options import Options, hold_out_photos
from jaxface.training.run_folder import refuse_other_run
from jaxface.training.tasks.detector.scenes import photo_scene
from jaxface.training.tasks.detector.task import DetectorTask

_LONGEST_SIDE = 1024
"""The detector never sees a photo larger than this."""


def train_detector(root: Path, out: Path, options: Options) -> Outcome:
    data = detector_data(root, "train")
    if not any(len(photo.boxes) for photo in data.records):
        raise ValueError(f"no photo in {root} has a box")
    config = options.config(data.fingerprint(), len(data.records), rate=3e-4, epochs=30)
    refuse_other_run(out, {"kind": DetectorNet.__name__, **vars(config)})
    held, photos = hold_out_photos([str(photo.path) for photo in data.records], options.seed), []
    images = store_images(_reduced(data, photos), out)
    scenes = list(map(photo_scene, photos, images))
    shipped, validation = load().networks.detector, list(compress(scenes, held))
    task = DetectorTask(shipped.config, [(1, list(compress(scenes, ~held)))], validation)
    contest = Contest(task, shipped)
    start: dict[str, Any] = {} if options.from_scratch else {"start": shipped, "contest": contest}
    train(task, config, out, options.placement, constants=carried_by("detector"), **start)
    return contest.report(out)


def _reduced(data: DataSet[LabelledPhoto], scaled: list[LabelledPhoto]) -> Iterator[np.ndarray]:
    """Each photo at the size that matters; `scaled` receives its labels at that size."""
    for photo in data.records:
        image = data.read(photo.path)
        if np.any((photo.boxes[:, :2] >= image.shape[1::-1]) | (photo.boxes[:, 2:] < 0)):
            raise ValueError(f"a box of {photo.path} lies outside its {image.shape[1]}x{image.shape[0]} pixels")
        scale = min(1, _LONGEST_SIDE / max(image.shape))
        labels = {name: (getattr(photo, name) + 0.5) * scale - 0.5 for name in ("boxes", "points", "doubtful")}
        scaled.append(replace(photo, **labels))
        yield cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
