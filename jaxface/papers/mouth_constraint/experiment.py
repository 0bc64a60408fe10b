"""Shi et al.'s experiment: a mouth-state classifier, and cascades that its opinion constrains."""

from collections.abc import Callable, Sequence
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
from jaxface.models.ferns import FernCascade, FernConfig, FernJudge
from jaxface.models.mouth import MouthClassifier
from jaxface.models.storage import BEST, load_model, save_model
from jaxface.ops.mouth import UNCONSTRAINED
from jaxface.ops.shapes import mirror_shapes
from jaxface.papers.mouth_constraint.ablation import Faces, Opinion, ablate, shape_figures, true_state
from jaxface.papers.mouth_constraint.classifier_fitting import MouthTask, cut_mouths, fit_colour_rule
from jaxface.papers.mouth_constraint.fern_fitting import Boosting, fit_ferns
from jaxface.papers.mouth_constraint.judge_fitting import fit_judge
from jaxface.runtime.batching import predict
from jaxface.runtime.loading import load
from jaxface.stages.patch import PATCH_MARGIN, PATCH_SIZE
from jaxface.stages.presets import save
from jaxface.stages.shipped.ferns import FernRefiner
from jaxface.stages.shipped.heads import MOUTH_STATES
from jaxface.training import augment
from jaxface.training.loop import train
from jaxface.training.run_folder import claim, write_results
from jaxface.training.script import log
from jaxface.training.task import TrainConfig
from jaxface.training.tasks.landmarks.shape_fitting import ShapeFitter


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
    """Fit `out/classifier`, `out/ferns` and `out/judge`, measure both cascades, and save the three as `out/refiner`."""
    # The default cascade was trained without these validation faces, too.
    training_faces, held = split(labelled)
    training, validation, test = map(read_faces, (training_faces, held, test_faces))
    validation = Faces(*map(np.concatenate, zip(validation, _mirrored(validation), strict=True)))
    classifier = _classifier(training_faces, plan, out / "classifier")
    ferns, default = _ferns(training, plan, out / "ferns"), ShapeFitter(load())
    rule = fit_colour_rule(cut_mouths(*training), training.states)

    def by_ferns(faces: Faces) -> np.ndarray:
        return cut_mouths(faces.images, first_pass(ferns, to_grey(faces.images), face_boxes(faces.shapes)))

    def by_default(faces: Faces) -> np.ndarray:
        return cut_mouths(faces.images, default(*faces, true_state(faces), UNCONSTRAINED))

    def opinion(crops_of: Callable[[Faces], np.ndarray]) -> Opinion:
        return lambda faces: np.asarray(jax.nn.softmax(predict(classifier, crops_of(faces))))

    classifiers = {}
    for framing, crops in {"true_points": cut_mouths(*test), "ferns": by_ferns(test)}.items():
        found = {
            "network": predict(classifier, crops).argmax(axis=1),
            "colour_rule": jax.jit(jax.vmap(rule))(crops / 255),
        }
        classifiers[f"framed_by_{framing}"] = {
            name: class_figures(test.states, np.asarray(states), MOUTH_STATES) for name, states in found.items()
        }
    cascades = {}
    for name, cascade, crops_of in [("ferns", partial(run_ferns, ferns), by_ferns), ("default", default, by_default)]:
        log.info(f"choosing the constraint of the {name} cascade")
        own = {"own_state": lambda _: None} if name == "default" else {}
        opinions = {"classifier_state": opinion(crops_of), **own, "true_state": true_state}
        cascades[name] = ablate(cascade, opinions, validation, test, plan.rounds)
    cascades["default"]["as_shipped"] = {"test": shape_figures(default(*test), test)}
    chosen = cascades["ferns"]["classifier_state"]["constraint"]
    judge = _judge(ferns, training, validation, chosen, out / "judge")
    save(FernRefiner(ferns, classifier, judge, **chosen), out / "refiner")
    counts = {"training": len(training_faces), "validation": len(held), "test": len(test_faces)}
    return {"faces": counts, "colour_rule": rule._asdict(), "classifiers": classifiers, "cascades": cascades}


def read_faces(faces: Sequence[LabelledFace]) -> Faces:
    """Each face in the middle of an upright image, about as a `Patch` shows it."""
    images, shapes = [], []
    for face in faces:
        low, high = face.points.min(axis=0), face.points.max(axis=0)
        matrix = augment.view_matrix((low + high) / 2, PATCH_MARGIN * np.max(high - low), 0, PATCH_SIZE)
        images.append(augment.warp(read_photo(face.path), matrix, PATCH_SIZE, border=cv2.BORDER_REPLICATE))
        shapes.append(augment.move_points(matrix, face.points))
    return Faces(np.stack(images), np.array(shapes, np.float32))


def run_ferns(
    model: FernCascade, images: np.ndarray, true: np.ndarray, probs: np.ndarray | None, constraint: ops.MouthConstraint
) -> np.ndarray:
    """A free pass from the labels' boxes, then one under the constraint from its views, as in `FernRefiner`."""
    grey = to_grey(images)
    return np.asarray(_second_pass(model, grey, first_pass(model, grey, face_boxes(true)), probs, constraint))


def to_grey(images: np.ndarray) -> np.ndarray:
    return np.stack([cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) for image in images])


face_boxes = jax.jit(jax.vmap(ops.face_box))
first_pass = jax.jit(lambda model, grey, boxes: jax.vmap(model)(grey, boxes))


@jax.jit
def _second_pass(model: FernCascade, grey: jax.Array, rough: jax.Array, *mouths: Any) -> jax.Array:
    return jax.vmap(model.from_view, (0, 0, 0, None))(grey, jax.vmap(ops.face_view)(rough), *mouths)


def _mirrored(faces: Faces) -> Faces:
    return Faces(faces.images[:, :, ::-1], mirror_shapes(faces.shapes, PATCH_SIZE))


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


def _judge(ferns: FernCascade, training: Faces, held: Faces, constraint: dict[str, Any], out: Path) -> FernJudge:
    """Its file also keeps the ferns' constraint."""
    known, unknown = ((to_grey(faces.images), faces.shapes) for faces in (training, held))
    out.mkdir(exist_ok=True)
    save_model(fit_judge(ferns, known, unknown, load().calibration), out / BEST, constraint)
    return load_model(FernJudge, out / BEST)
