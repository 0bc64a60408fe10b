"""Peng, Zhang and Hu's comparison of a flat softmax with the tree, on people seen and not seen."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from jaxface.data.expression_sets import read_ck_plus, read_labels
from jaxface.data.own import DataSet
from jaxface.data.patients import read_patients
from jaxface.data.records import ClassedPhoto
from jaxface.evaluation.classes import paired_difference
from jaxface.io import charts
from jaxface.models.backbone_net import BackboneConfig
from jaxface.models.backbones import BACKBONES, describe_weights, weights_file
from jaxface.papers.tree_softmax import protocols
from jaxface.papers.tree_softmax.protocols import Plan, Trial
from jaxface.papers.tree_softmax.tuning import tune
from jaxface.training.run_folder import claim, read_results, write_results
from jaxface.training.task import TrainConfig
from jaxface.training.tasks.expression.cross_validation import (
    Learner,
    figures_over_folds,
    held_out_answers,
    require_classes_outside,
    with_cache,
)
from jaxface.training.tasks.expression.labelled_crops import LabelledCrops, classes_of, crop_faces
from jaxface.training.tasks.expression.starts import imagenet_start

HEADS: tuple[str, ...] = "flat", "tree"


def run_experiment(
    data: Path,
    out: Path,
    *,
    quick: bool = False,
    protocol: str = "ravdess",
    backbones: Sequence[str] | None = None,
    backbone_weights: str | None = None,
    seeds: int = 2,
) -> dict[str, Any]:
    """Compare the two heads on each backbone, and write `results.json` and its pictures into `out`.

    For `ravdess`, `data` is the folder of data sets, and each of `seeds` gives three folds. For `ck+` and `palsy` it is
    that set's own folder, and the run has the paper's splits and trains the whole of its three backbones.
    """
    if seeds < 1:
        raise ValueError(f"seeds must be at least 1, got {seeds}")
    if protocol == "ravdess":
        data, plan = data / "ravdess", protocols.ravdess(*((2, 1) if quick else (3, seeds)))
        photos = read_labels(data / "labels.csv")[: 480 if quick else None : 7 if quick else 1]
    elif protocol == "ck+":
        photos, plan = read_ck_plus(data), protocols.ck_plus(2 if quick else 10)
    elif protocol == "palsy":
        photos, plan = read_patients(data), protocols.palsy()
    else:
        raise ValueError(f"the protocols are ravdess, ck+ and palsy; got {protocol!r}")
    backbones = backbones or (["resnet18"] if quick else ["vgg16", "inception_v3", "resnet34"])
    if quick:
        plan = replace(plan, steps=4, batch_size=8, frozen_stages=5, views=1)
    if backbone_weights and len(backbones) > 1:
        raise ValueError("--backbone-weights fits one backbone; name it with --backbones")
    settings = {"protocol": protocol, "quick": quick} | ({"design": "tuned"} if plan.validation else {})
    claim(out, settings)
    every = {}
    for name in backbones:
        weights = backbone_weights or (f"timm/{name}.a1_in1k" if quick and name.startswith("resnet") else None)
        compared = compare_heads(DataSet(data, photos), name, weights, plan, out / name)
        every = read_results(out).get("backbones", {}) | {name: compared}
        write_results(out, settings | {"backbones": every})
    gains = {
        f"{people} people": {name: results[people]["tree_minus_flat"] for name, results in every.items()}
        for people in ("unseen", "seen")
        if people in every[backbones[0]]
    }
    charts.gains(gains, "the tree's gain, in points of accuracy").savefig(out / "gains.png", dpi=100)
    return settings | {"backbones": every}


def compare_heads(
    data: DataSet[ClassedPhoto], backbone: str, weights: str | None, plan: Plan, out: Path
) -> dict[str, Any]:
    """Both heads in each trial, from the same start and with the same batches."""
    kind, file = BACKBONES[backbone], weights_file(weights or BACKBONES[backbone].repository)
    size = plan.crop_sizes.get(backbone, kind.crop_size)
    start = functools.partial(
        imagenet_start, BackboneConfig(classes_of(data), backbone, size, plan.frozen_stages), file
    )
    faces = crop_faces(data, (size, size, 3), out)
    cached = functools.cache(lambda: with_cache(faces, start(0), out, mirror=plan.mirror, seed=0, views=plan.views))
    origin = describe_weights(backbone, file)
    usual = TrainConfig(plan.steps, plan.batch_size, optimizer="adam", origin=origin, data=data.fingerprint())
    trials = list(plan.trials(faces.photos))
    validation = Trial("validation", 0, {"unseen": plan.validation(faces.photos)}) if plan.validation else None
    for trial in filter(None, (validation, *trials)):
        require_classes_outside(np.where(trial.held, trial.fold, -1), [photo.label for photo in faces.photos])

    def answers(head: str, rate: float, steps: int, trial: Trial, run: Path) -> np.ndarray:
        variant = f"{head}, {plan.folds} folds, {plan.frozen_stages} frozen stages"
        config = replace(usual, steps=steps, learning_rate=rate, seed=trial.seed, variant=variant)
        learner = Learner(lambda _: start(trial.seed), config, head == "tree", plan.mirror, 0.0)
        return held_out_answers(learner, cached, trial.held, run)

    chosen = {"rates": dict.fromkeys(HEADS, kind.rate), "steps": dict.fromkeys(HEADS, plan.steps), "validation": []}
    if validation:

        def accuracy(head: str, rate: float, steps: int) -> float:
            found = answers(head, rate, steps, validation, out / validation.series / head / f"{rate:.2g}-{steps}")
            return 100 * np.mean((found == faces.labels)[validation.held])

        chosen = tune(accuracy, HEADS, kind.rate, plan.steps)

    def run(head: str, trial: Trial) -> np.ndarray:
        steps = chosen["steps"][head]
        name = head if steps == chosen["steps"]["flat"] else f"{head}-{steps}"
        return answers(head, chosen["rates"][head], steps, trial, out / trial.series / name / f"fold-{trial.fold + 1}")

    counts = {"photos": len(data.records), "faces": len(faces.photos)}
    return counts | chosen | _compare(run, trials, faces, out)


def _compare(
    run: Callable[[str, Trial], np.ndarray], trials: Sequence[Trial], faces: LabelledCrops, out: Path
) -> dict[str, Any]:
    """For unseen and for seen people: each head's figures over the trials, and the tree's gain."""
    outcomes: dict[str, Mapping[str, list[tuple[np.ndarray, np.ndarray]]]] = {}
    for trial in trials:
        for head in HEADS:
            found = run(head, trial)
            for name, mask in trial.tests.items():
                outcomes.setdefault(name, {each: [] for each in HEADS})[head].append((mask, found))
    results = {}
    for name, by_head in outcomes.items():
        heads = {head: figures_over_folds(faces, folds) for head, folds in by_head.items()}
        (out / name).mkdir(exist_ok=True)
        for head, figures in heads.items():
            picture = charts.confusion(np.array(figures["confusion"]), faces.classes)
            picture.savefig(out / name / f"confusion-{head}.png", dpi=110)
        flat, tree = (heads[head]["fold_accuracy_percent"]["values"] for head in HEADS)
        share = np.mean([trial.tests[name].sum() / np.sum(~trial.held) for trial in trials if name in trial.tests])
        results[name] = {**heads, "tree_minus_flat": paired_difference(tree, flat, float(share))}
    return results
