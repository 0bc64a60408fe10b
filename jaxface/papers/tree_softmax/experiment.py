"""Peng, Zhang and Hu's comparison of a flat softmax with the tree, on people seen and not seen."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from jaxface.data.expression_sets import read_ck_plus, read_labels
from jaxface.data.own import DataSet
from jaxface.data.patients import read_patients
from jaxface.data.records import ClassedPhoto
from jaxface.evaluation.classes import spread
from jaxface.io import charts
from jaxface.models.backbone_net import BackboneConfig
from jaxface.models.backbones import BACKBONES, describe_weights, weights_file
from jaxface.training.run_folder import claim, read_results, write_results
from jaxface.training.task import TrainConfig
from jaxface.training.tasks.expression.cross_validation import (
    Learner,
    assign_folds,
    cross_validate,
    require_classes_outside,
    with_cache,
)
from jaxface.training.tasks.expression.labelled_crops import classes_of, crop_faces
from jaxface.training.tasks.expression.starts import imagenet_start

Split = Callable[[Sequence[ClassedPhoto]], np.ndarray]
"""Gives each photo's fold, or -1 if it is only trained on."""

_PALSY_TEST_SHARE = 40 / 308


@dataclass(frozen=True)
class Plan:
    splits: Mapping[str, Split]
    steps: int
    frozen_stages: int
    mirror: bool = True
    batch_size: int = 32
    views: int | None = None
    """Cached for each face, where stages are frozen."""


def run_experiment(
    data: Path,
    out: Path,
    *,
    quick: bool = False,
    protocol: str = "ravdess",
    backbones: Sequence[str] | None = None,
    backbone_weights: str | None = None,
) -> dict[str, Any]:
    """Compare the two heads on each backbone, and write `results.json` and the confusion matrices into `out`.

    For `ravdess`, `data` is the folder of data sets. For `ck+` and `palsy` it is that set's own folder, and the run has
    the paper's splits and trains the whole of its three backbones. The paper gives no schedule.
    """
    usual = ["vgg16", "inception_v3", "resnet34"]
    if protocol == "ravdess":
        data, folds, usual = data / "ravdess", 2 if quick else 4, ["resnet34"]
        photos = read_labels(data / "labels.csv")[: 480 if quick else None : 7 if quick else 1]
        plan = Plan({"unseen": by_person(folds), "seen": by_clip(folds)}, steps=300, frozen_stages=4)
    elif protocol == "ck+":
        photos, folds = read_ck_plus(data), 2 if quick else 10
        plan = Plan({"unseen": by_person(folds), "seen": by_frame(folds)}, steps=1000, frozen_stages=0)
    elif protocol == "palsy":
        photos, plan = read_patients(data), Plan({"unseen": palsy_split}, steps=500, frozen_stages=0, mirror=False)
    else:
        raise ValueError(f"the protocols are ravdess, ck+ and palsy; got {protocol!r}")
    if quick:
        plan, usual = replace(plan, steps=4, batch_size=8, frozen_stages=5, views=1), ["resnet18"]
    if backbone_weights and len(backbones or usual) > 1:
        raise ValueError("--backbone-weights fits one backbone; name it with --backbones")
    claim(out, settings := {"protocol": protocol, "quick": quick})
    results = {**settings, "backbones": read_results(out).get("backbones", {})}
    for name in backbones or usual:
        a1 = name.startswith("resnet") and (quick or protocol == "ravdess")  # as for the manual's figures
        weights = backbone_weights or (f"timm/{name}.a1_in1k" if a1 else None)
        results["backbones"][name] = compare_heads(DataSet(data, photos), name, weights, plan, out / name)
        write_results(out, results)
    return results


def by_person(folds: int) -> Split:
    return lambda photos: assign_folds([photo.subject for photo in photos], folds, seed=0)


def by_clip(folds: int) -> Split:
    """A file is named after its clip, then `_` and the frame. Each person's clips of a class are dealt out evenly."""

    def split(photos: Sequence[ClassedPhoto]) -> np.ndarray:
        clips = [(photo.subject, photo.path.stem.rpartition("_")[0]) for photo in photos]
        return assign_folds(clips, folds, seed=0, kinds=[(photo.subject, photo.label) for photo in photos])

    return split


def by_frame(folds: int) -> Split:
    return lambda photos: assign_folds(range(len(photos)), folds, seed=0, kinds=[photo.label for photo in photos])


def palsy_split(photos: Sequence[ClassedPhoto]) -> np.ndarray:
    """One test set of whole patients, in about the paper's share: 40 photos of 308."""
    folds = by_person(min(round(1 / _PALSY_TEST_SHARE), len({photo.subject for photo in photos})))(photos)
    return np.where(folds == 0, 0, -1)


def compare_heads(
    data: DataSet[ClassedPhoto], backbone: str, weights: str | None, plan: Plan, out: Path
) -> dict[str, Any]:
    """Both heads on each split, from the same start and with the same batches."""
    kind, file = BACKBONES[backbone], weights_file(weights or BACKBONES[backbone].repository)
    network = imagenet_start(BackboneConfig(classes_of(data), backbone, kind.crop_size, plan.frozen_stages), file, 0)
    faces = crop_faces(data, network.crop_shape, out)
    cached = functools.cache(lambda: with_cache(faces, network, out, mirror=plan.mirror, seed=0, views=plan.views))
    config = TrainConfig(
        plan.steps,
        plan.batch_size,
        kind.rate,
        optimizer="adam",
        origin=describe_weights(backbone, file),
        data=data.fingerprint(),
    )
    results: dict[str, Any] = {"photos": len(data.records), "faces": len(faces.photos)}
    for name, split in plan.splits.items():
        folds, heads = split(faces.photos), {}
        require_classes_outside(folds, [photo.label for photo in faces.photos])
        for head in ("flat", "tree"):
            variant = f"{head}, {len(set(folds))} folds, {plan.frozen_stages} frozen stages"
            learner = Learner(lambda _: network, replace(config, variant=variant), head == "tree", plan.mirror, 0.0)
            heads[head] = cross_validate(learner, cached, faces, folds, out / name / head)
            picture = charts.confusion(np.array(heads[head]["confusion"]), faces.classes)
            picture.savefig(out / name / f"confusion-{head}.png", dpi=110)
        flat, tree = (np.array(figures["fold_accuracy_percent"]["values"]) for figures in heads.values())
        results[name] = {**heads, "tree_minus_flat": spread(tree - flat)}
    return results
