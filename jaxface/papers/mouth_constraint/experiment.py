"""Shi et al.'s experiment: a mouth-state classifier, and cascades that its opinion constrains."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import jax
import numpy as np

from jaxface import ops
from jaxface.data.ibug import read_300w
from jaxface.data.records import LabelledFace, split
from jaxface.evaluation.classes import class_figures
from jaxface.io.photos import read_photo
from jaxface.models.ferns import FernCascade, FernConfig
from jaxface.models.mouth import MouthClassifier
from jaxface.models.storage import BEST, load_model, save_model
from jaxface.ops.mouth import UNCONSTRAINED
from jaxface.ops.shapes import mirror_shapes
from jaxface.papers.mouth_constraint.ablation import Cascade, Faces, ablate, true_state
from jaxface.papers.mouth_constraint.classifier_fitting import MouthTask, cut_mouths, fit_colour_rule
from jaxface.papers.mouth_constraint.fern_fitting import Boosting, fit_ferns
from jaxface.runtime.batching import predict
from jaxface.runtime.loading import load
from jaxface.stages.shipped.heads import MOUTH_STATES
from jaxface.training import augment
from jaxface.training.loop import train
from jaxface.training.run_folder import claim, write_results
from jaxface.training.script import log
from jaxface.training.task import TrainConfig
from jaxface.training.tasks.landmarks.shape_fitting import ShapeFitter

_SIZE, _MARGIN = 256, 1.9


@dataclass(frozen=True)
class Plan:
    classifier: TrainConfig
    crops_per_face: int
    ferns: FernConfig
    boosting: Boosting
    rounds: int
    """Of choosing the constraint's settings."""


def run_experiment(data: Path, out: Path, *, quick: bool = False) -> dict[str, Any]:
    """On 300-W, in the folder of data sets `data`. Writes the fitted models and `results.json` into `out`."""
    decay = tuple((step, 0.8) for step in range(1000, 20_000, 1000))
    classifier = TrainConfig(
        20_000, 64, learning_rate=0.01, weight_decay=5e-4, optimizer="sgd", rate_steps=decay, patience=6
    )
    plan, every = Plan(classifier, crops_per_face=8, ferns=FernConfig(), boosting=Boosting(), rounds=2), 1
    if quick:
        plan, every = Plan(replace(classifier, steps=100), 1, FernConfig(stages=3, ferns=30), Boosting(starts=2), 1), 12
    labelled, test = (read_300w(data / "300w", part)[::every] for part in ("train", "test"))
    return write_results(out, {"quick": quick, **_compare(labelled, test, plan, out)})


def _compare(
    labelled: Sequence[LabelledFace], test_faces: Sequence[LabelledFace], plan: Plan, out: Path
) -> dict[str, Any]:
    """Fit the classifier in `out/classifier` and the ferns in `out/ferns`, and measure both cascades."""
    # The default cascade was trained without these validation faces, too.
    training_faces, held = split(labelled)
    training, validation, test = map(read_faces, (training_faces, held, test_faces))
    validation = Faces(*map(np.concatenate, zip(validation, _mirrored(validation), strict=True)))
    classifier = _classifier(training_faces, plan, out / "classifier")
    ferns = partial(run_ferns, _ferns(training, plan, out / "ferns"))
    rule = fit_colour_rule(cut_mouths(*training), training.states)

    def crops_by(cascade: Cascade, faces: Faces) -> np.ndarray:
        return cut_mouths(faces.images, cascade(*faces, true_state(faces), UNCONSTRAINED))

    def opinion(cascade: Cascade, faces: Faces) -> np.ndarray:
        return np.asarray(jax.nn.softmax(predict(classifier, crops_by(cascade, faces))))

    classifiers = {}
    for framing, crops in {"true_points": cut_mouths(*test), "ferns": crops_by(ferns, test)}.items():
        found = {
            "network": predict(classifier, crops).argmax(axis=1),
            "colour_rule": jax.jit(jax.vmap(rule))(crops / 255),
        }
        classifiers[f"framed_by_{framing}"] = {
            name: class_figures(test.states, np.asarray(states), MOUTH_STATES) for name, states in found.items()
        }
    cascades = {}
    for name, cascade in {"ferns": ferns, "default": ShapeFitter(load())}.items():
        log.info(f"choosing the constraint of the {name} cascade")
        own = {"own_state": lambda _: None} if name == "default" else {}
        opinions = {"classifier_state": partial(opinion, cascade), **own, "true_state": true_state}
        cascades[name] = ablate(cascade, opinions, validation, test, plan.rounds)
    counts = {"training": len(training_faces), "validation": len(held), "test": len(test_faces)}
    return {"faces": counts, "colour_rule": rule._asdict(), "classifiers": classifiers, "cascades": cascades}


def read_faces(faces: Sequence[LabelledFace]) -> Faces:
    """Each face in the middle of an upright image of one size."""
    images, shapes = [], []
    for face in faces:
        low, high = face.points.min(axis=0), face.points.max(axis=0)
        matrix = augment.view_matrix((low + high) / 2, _MARGIN * np.max(high - low), 0, _SIZE)
        images.append(augment.warp(read_photo(face.path), matrix, _SIZE, border=cv2.BORDER_REPLICATE))
        shapes.append(augment.move_points(matrix, face.points))
    return Faces(np.stack(images), np.array(shapes, np.float32))


def run_ferns(
    model: FernCascade, images: np.ndarray, true: np.ndarray, probs: np.ndarray | None, constraint: ops.MouthConstraint
) -> np.ndarray:
    """The ferns' shapes, from the true boxes."""
    boxes = np.concatenate([true.min(axis=1), true.max(axis=1)], axis=1)
    return np.asarray(_batched_ferns(model, to_grey(images), boxes, probs, constraint))


def to_grey(images: np.ndarray) -> np.ndarray:
    return np.stack([cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) for image in images])


@jax.jit
def _batched_ferns(model: FernCascade, *arguments: Any) -> jax.Array:
    return jax.vmap(model, (0, 0, 0, None))(*arguments)


def _mirrored(faces: Faces) -> Faces:
    return Faces(faces.images[:, :, ::-1], mirror_shapes(faces.shapes, _SIZE))


def _classifier(labelled: Sequence[LabelledFace], plan: Plan, out: Path) -> MouthClassifier:
    rng, parts = np.random.default_rng(0), []
    for faces in map(read_faces, split(labelled, one_in=10)):
        crops = [cut_mouths(*faces, rng) for _ in range(plan.crops_per_face)]
        parts.append((np.concatenate(crops), np.tile(faces.states, len(crops))))
    return load_model(MouthClassifier, train(MouthTask(*parts), plan.classifier, out))


def _ferns(training: Faces, plan: Plan, out: Path) -> FernCascade:
    settings = {"model": asdict(plan.ferns), "boosting": asdict(plan.boosting), "faces": len(training.shapes)}
    claim(out, {"kind": FernCascade.__name__, **settings})
    if not (out / BEST).exists():
        log.info(f"fitting {plan.ferns.stages} stages of {plan.ferns.ferns} ferns")
        save_model(fit_ferns(to_grey(training.images), training.shapes, plan.ferns, plan.boosting), out / BEST)
    return load_model(FernCascade, out / BEST)
