"""The landmark cascade on a user's own faces."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxface.data.own import DataSet, landmark_data
from jaxface.data.records import LabelledFace, LabelledPhoto
from jaxface.evaluation.scores import Pairs, found_faces, landmark_figures
from jaxface.models.landmarks import LandmarkStage
from jaxface.models.storage import BEST, Constants, load_model, read_constants, save_model
from jaxface.runtime.cutting import cut_window
from jaxface.runtime.loading import get_analyzer, load
from jaxface.stages.calibration import Calibration
from jaxface.stages.presets import AS_SHIPPED, carried_by
from jaxface.training.constants import refit_confidence
from jaxface.training.contest import Contest, Outcome
from jaxface.training.image_store import store_images
from jaxface.training.loop import train
from jaxface.training.options import Options, hold_out_photos, log
from jaxface.training.run_folder import claim, read_config, refuse_other_run
from jaxface.training.tasks.landmarks.hard_views import hard_views
from jaxface.training.tasks.landmarks.samples import face_examples
from jaxface.training.tasks.landmarks.task import JITTERS, LandmarkTask

KIND, CASCADE = "LandmarkCascade", ("coarse", "fine", "lips")
_CONTEXT, _STORED_SIZE = 3, 400
"""A face is kept with this many times its size around it, at no more than this many pixels."""
_NON_FACE_PHOTOS, _NON_FACE_SHARE = 2000, 0.15
_CONFIDENCE_FACES, _STILL_FOUND = 50, 0.9


def train_landmarks(root: Path, out: Path, options: Options) -> Outcome:
    """Each stage is a run of its own, in a subfolder."""
    data, fingerprint = _data(root, out)
    config = options.config(fingerprint, len(data.records), rate=5e-4, epochs=20)
    refuse_other_run(out, settings := {"kind": KIND, **vars(config)})
    held, faces = hold_out_photos([face.group for face in data.records], options.seed), []
    images = dict(zip(map(Path, map(str, range(len(held)))), store_images(_cut_faces(data, faces), out), strict=True))
    faces = [replace(face, path=name) for face, name in zip(faces, images, strict=True)]
    claim(out, settings)
    faces = [face if tested else _completed(face, images[face.path]) for face, tested in zip(faces, held, strict=True)]

    # Without views that hold no face, the cascade would forget to reject false boxes.
    some, analyzer = list(compress(faces, ~held))[:_NON_FACE_PHOTOS], get_analyzer()
    photos, shipped = [], load().networks
    for face in some:
        boxes = analyzer([images[face.path]])[0].boxes
        photos.append(LabelledPhoto(face.path, "", np.array([*boxes, [*face.points.min(0), *face.points.max(0)]])))
    background, _ = hard_views(shipped.detector, photos, [images[face.path] for face in some])

    outcomes = set()
    for name in CASCADE:
        stage = getattr(shipped, name)
        log.info(f"the {name} stage")
        examples = face_examples(faces, stage.config, np.stack([face.points for face in faces]), images.__getitem__)
        mixture = [(1 - _NON_FACE_SHARE, list(compress(examples, ~held)))]
        if background and not stage.config.mouth_only:
            mixture.append((_NON_FACE_SHARE, background))
        task = LandmarkTask(stage.config, JITTERS[name], mixture, {"validation": list(compress(examples, held))})
        contest = Contest(task, stage)
        start: dict[str, Any] = {} if options.from_scratch else {"start": stage, "contest": contest}
        train(task, config, out / name, options.placement, constants=carried_by("landmarks"), **start)
        outcomes.add(outcome := contest.report(out / name))
        if name == "fine" and outcome is Outcome.UNCHANGED:
            _add_constants(out / name / BEST, {AS_SHIPPED: 1})

    validation, own = list(compress(faces, held)), get_analyzer(landmarks=out)
    before, after = (found_faces(validation, (a([images[f.path]])[0] for f in validation)) for a in (analyzer, own))
    log.info(f"the whole pipeline on {len(validation)} validation faces:")
    log.info(f"  shipped   {_summary(before)}")
    log.info(f"  this run  {_summary(after)}")
    if outcomes == {Outcome.UNCHANGED}:
        return Outcome.UNCHANGED
    _store_confidence(out, own.model.calibration, after)
    return Outcome.BETTER if Outcome.BETTER in outcomes and _improves(before, after) else Outcome.NO_BETTER


def _data(root: Path, out: Path) -> tuple[DataSet[LabelledFace], str]:
    """The faces and their fingerprint. A run that version 0.1.0 began goes on with the faces as that read them."""
    data, begun = landmark_data(root, "train"), read_config(out).get("data")
    if begun not in (None, fingerprint := data.fingerprint()):
        with suppress(ValueError):
            if (early := landmark_data(root, "train", known_sets=False)).fingerprint() == begun:
                log.warning(f"{out} was begun with test sets or 3D points among its data, and goes on with them")
                return early, begun
    return data, fingerprint


def _completed(face: LabelledFace, image: np.ndarray) -> LabelledFace:
    """With the shipped model's points for the unreliable ones, which would drift if nothing were taught for them."""
    if not (face.unreliable and (pairs := found_faces([face], get_analyzer()([image])))):
        return face
    taught = np.isin(np.arange(68), face.unreliable)[:, None]
    return replace(face, points=np.where(taught, pairs[0][1].landmarks, face.points), unreliable=())


def _summary(pairs: Pairs) -> str:
    return f"NME {_nme(pairs):.2f} on the {len(pairs)} found" if pairs else "none found"


def _nme(pairs: Pairs) -> float:
    return landmark_figures(pairs, len(pairs))[0]["nme"]


def _improves(before: Pairs, after: Pairs) -> bool:
    """On the faces that both find; and the stages, which also judge what is a face, must not lose many."""
    both = {face.path for face, _ in before} & {face.path for face, _ in after}
    if not both:
        return bool(after)
    old, new = (_nme([pair for pair in pairs if pair[0].path in both]) for pairs in (before, after))
    return new < old and len(after) >= _STILL_FOUND * len(before)


def _store_confidence(out: Path, calibration: Calibration, pairs: Pairs) -> None:
    """Fit the confidence to the run's own maps, once, and not in a run that was finished without constants."""
    first = out / CASCADE[0] / BEST  # its constants are the ones that count
    if len(pairs) < _CONFIDENCE_FACES or read_constants(first) != carried_by("landmarks"):
        return
    if (fitted := refit_confidence(calibration, pairs)).get("confidence.slope", 0) > 0:
        for name in CASCADE[::-1]:
            _add_constants(out / name / BEST, fitted)
        log.info("the landmarks' confidence was fitted anew on those faces")


def _add_constants(file: Path, constants: Constants) -> None:
    if jax.process_index() == 0:
        save_model(load_model(LandmarkStage, file), file, {**read_constants(file), **constants})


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
