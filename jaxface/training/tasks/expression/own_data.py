"""An expression model for a user's own classes."""

import functools
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path
from urllib.parse import quote

import jax
import numpy as np
from flax import nnx

from jaxface.data.holdout import hold_out
from jaxface.data.own import DataSet, expression_data
from jaxface.data.patients import read_patients
from jaxface.data.records import ClassedPhoto
from jaxface.io import charts
from jaxface.models.backbone_net import BackboneConfig, BackboneNet
from jaxface.models.backbones import BACKBONES, describe_weights, weights_file
from jaxface.models.expression import CROP_SIZE, ExpressionConfig, ExpressionNet
from jaxface.models.storage import BEST
from jaxface.training.contest import Contest, Outcome
from jaxface.training.options import Options, log
from jaxface.training.run_folder import refuse_other_run, write_results
from jaxface.training.task import TrainConfig
from jaxface.training.tasks.expression.cross_validation import (
    Learner,
    assign_folds,
    cross_validate,
    require_classes_outside,
    with_cache,
)
from jaxface.training.tasks.expression.labelled_crops import LabelledCrops, classes_of, crop_faces
from jaxface.training.tasks.expression.own_options import SHIPPED_NETWORK, ExpressionOptions
from jaxface.training.tasks.expression.starts import are_shipped, imagenet_start, shipped_start
from jaxface.training.tasks.expression.task import Network

PATIENTS = "patients"
"""Marks a run whose data has the layout of `read_patients`."""
ATTRIBUTE = "attribute="
"""Starts the mark of a run whose label is an attribute."""

_MOST_CLASSES = 100
_SMOOTHING = 0.1

_Start = Callable[[LabelledCrops, np.ndarray], Network]


def train_expression(root: Path, out: Path, options: Options, choices: ExpressionOptions | None = None) -> Outcome:
    choices = (choices or ExpressionOptions()).settled()
    if choices.folds and jax.process_count() > 1:
        raise ValueError("cross-validation runs in one process")
    data = DataSet(root, read_patients(root)) if choices.preset else expression_data(root, "train", choices.attribute)
    _check_labels(data, choices)
    if choices.preset:
        log.info(f"{len({photo.subject for photo in data.records})} patients; actions: {', '.join(classes_of(data))}")
    marks = {"tree": choices.head == "tree", "unmirrored": not choices.mirror, PATIENTS: choices.preset}
    marks[ATTRIBUTE + quote((choices.attribute or "").casefold())] = choices.attribute
    config = options.config(data.fingerprint(), len(data.records), rate=5e-4, epochs=15)
    config = replace(config, variant=" ".join(compress(marks, marks.values())))
    plan = _own_network if choices.backbone == SHIPPED_NETWORK else _backbone
    kind, shape, config, start = plan(classes_of(data), config, options, choices)
    refuse_other_run(out, {"kind": kind.__name__, **vars(config)})

    faces = crop_faces(data, shape, out)
    _require_each(faces.classes, faces.photos, "usable photo")
    folds = _folds(faces.photos, choices.folds, options.seed) if choices.folds else None
    tree, mirror = choices.head == "tree", bool(choices.mirror)
    learner = Learner(functools.partial(start, faces), config, tree, mirror, _SMOOTHING, options.placement)
    held = _validation_mask(faces.photos, options.seed)
    rival = shipped_start(faces, held, options.seed) if kind is ExpressionNet else learner.start(held)
    contest = Contest(learner.task(faces, held, rival), rival, kind is ExpressionNet and are_shipped(faces.classes))
    # A random classifier is no fallback: a run that starts with one is only compared at its end.
    learner.train(faces, held, out, contest if kind is ExpressionNet and not options.from_scratch else None)
    outcome = contest.report(out)
    if tree:
        log.info(f"To share the model, copy only {out / BEST}: the checkpoints also hold the identity branches.")
    if folds is not None:
        _cross_validate(learner, faces, folds, len(data.records), out / f"cross-validation-{choices.folds}")
    return outcome


def _own_network(
    classes: tuple[str, ...], config: TrainConfig, options: Options, _: ExpressionOptions
) -> tuple[type, tuple[int, ...], TrainConfig, _Start]:
    def start(faces: LabelledCrops, held: np.ndarray) -> Network:
        if options.from_scratch:
            return ExpressionNet(ExpressionConfig(classes), rngs=nnx.Rngs(options.seed))
        return shipped_start(faces, held, options.seed)

    return ExpressionNet, (CROP_SIZE, CROP_SIZE), config, start


def _backbone(
    classes: tuple[str, ...], config: TrainConfig, options: Options, choices: ExpressionOptions
) -> tuple[type, tuple[int, ...], TrainConfig, _Start]:
    name = str(choices.backbone)
    kind, model = BACKBONES[name], BackboneConfig(classes, name, BACKBONES[name].crop_size)
    if options.from_scratch:
        if choices.backbone_weights or choices.frozen_stages:
            raise ValueError("--from-scratch goes with neither --backbone-weights nor --frozen-stages")
        network = BackboneNet(replace(model, frozen_stages=0), rngs=nnx.Rngs(options.seed))
    else:
        weights = weights_file(choices.backbone_weights or kind.repository)
        frozen = model.frozen_stages if choices.frozen_stages is None else choices.frozen_stages
        network = imagenet_start(replace(model, frozen_stages=frozen), weights, options.seed)
        config = replace(config, origin=describe_weights(name, weights))
    config = replace(config, variant=f"{config.variant} frozen-{network.config.frozen_stages}".strip())
    config = replace(config, optimizer="adam", learning_rate=options.learning_rate or kind.rate)
    return BackboneNet, network.crop_shape, config, lambda faces, held: network


def _cross_validate(learner: Learner, faces: LabelledCrops, folds: np.ndarray, photos: int, out: Path) -> None:
    network, seed = learner.start(folds == 0), learner.config.seed
    cached = functools.cache(lambda: with_cache(faces, network, out, mirror=learner.mirror, seed=seed))
    figures = cross_validate(learner, cached, faces, folds, out)
    write_results(out, {"photos": photos, "scored_percent": 100 * len(faces.photos) / photos, **figures})
    charts.confusion(np.array(figures["confusion"]), faces.classes).savefig(out / "confusion.png", dpi=110)
    over_folds = figures["fold_accuracy_percent"]
    log.info(
        f"on people not seen: {figures['accuracy_percent']:.1f}% of {len(faces.photos)} photos right; the folds run "
        f"from {min(over_folds['values']):.1f} to {max(over_folds['values']):.1f}%. See {out}."
    )


def _check_labels(data: DataSet[ClassedPhoto], choices: ExpressionOptions) -> None:
    classes, subjects = classes_of(data), {photo.subject for photo in data.records}
    if not 2 <= len(classes) <= _MOST_CLASSES:
        raise ValueError(
            f"{data.root} must hold from 2 to {_MOST_CLASSES} classes; it has {len(classes)}: {classes[0]}, ..."
        )
    _require_each(classes, data.records, "photo")
    if (choices.head == "tree" or choices.folds) and len(subjects - {""}) < 2:
        needs = "--folds" if choices.folds else "--head tree"
        raise ValueError(f"{needs} needs at least two subjects; list them in the subject column of a labels.csv")
    if "" in subjects and len(subjects) > 1 and (choices.head != "tree" or choices.folds):
        photo = next(photo for photo in data.records if not photo.subject)
        raise ValueError(f"{photo.where or photo.path}: the subject is empty")
    if choices.folds and choices.folds > len(subjects):
        raise ValueError(f"{len(subjects)} subjects are too few for {choices.folds} folds; lower --folds")


def _require_each(classes: Sequence[str], photos: Sequence[ClassedPhoto], noun: str) -> None:
    for name in classes:
        if len(own := [photo for photo in photos if photo.label == name]) < 2:
            has = f"only one {noun}, {own[0].where or own[0].path}" if own else f"no {noun}"
            raise ValueError(f"the class {name!r} has {has}; each needs at least two. Is it misspelt?")


def _folds(photos: Sequence[ClassedPhoto], count: int, seed: int) -> np.ndarray:
    subjects = [photo.subject for photo in photos]
    folds = assign_folds(subjects, count, seed)
    require_classes_outside(folds, [photo.label for photo in photos])
    for fold in range(count):
        log.info(f"fold {fold + 1} tests on {', '.join(sorted(set(compress(subjects, folds == fold)))[:20])}")
    return folds


def _validation_mask(photos: Sequence[ClassedPhoto], seed: int) -> np.ndarray:
    labels, subjects = [photo.label for photo in photos], [photo.subject for photo in photos]
    held, named = np.zeros(len(photos), bool), np.array(subjects) != ""
    if named.any():  # a photo without a subject may show anyone, so it is only trained on
        held[named] = hold_out(list(compress(subjects, named)), list(compress(labels, named)), seed)
    who = f"of the subjects {', '.join(sorted(set(compress(subjects, held)))[:20])}"
    if not held.any():
        held = hold_out([str(index) for index in range(len(photos))], labels, seed)
        who = "chosen at random, since " + ("no subject can be spared" if any(subjects) else "there are no subjects")
    if unchecked := set(labels) - set(compress(labels, held)):
        log.warning(f"too few subjects to validate the classes {', '.join(sorted(unchecked))}")
    counts = ", ".join(f"{name} {count}" for name, count in sorted(Counter(compress(labels, ~held)).items()))
    log.info(f"training on {np.sum(~held)} photos ({counts}); validating on {np.sum(held)} {who}")
    return held
