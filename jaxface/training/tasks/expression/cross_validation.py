"""Cross-validating an expression model: a run for each fold, scored on the photos that it did not see."""

import json
import logging
import shutil
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from flax import nnx

from jaxface.evaluation.classes import class_figures, spread
from jaxface.models.backbone_net import BackboneNet
from jaxface.models.storage import BEST, load_model, write_whole
from jaxface.stages.presets import carried_by
from jaxface.training.contest import Contest
from jaxface.training.loop import train
from jaxface.training.run_folder import refuse_other_run
from jaxface.training.task import Placement, TrainConfig
from jaxface.training.tasks.expression.labelled_crops import LabelledCrops
from jaxface.training.tasks.expression.task import ExpressionTask, Network, cache_views, class_logits

_log = logging.getLogger(__name__)
_CACHED_VIEWS, _FEWEST_VIEWS, _MOST_VIEWS = 6000, 4, 16
_FOUND = "found.json"


@dataclass(frozen=True)
class Learner:
    """Everything about a run but its split."""

    start: Callable[[np.ndarray], Network]
    """The starting weights, given the mask of the photos that they must not depend on."""
    config: TrainConfig
    tree: bool
    mirror: bool
    smoothing: float
    placement: Placement | None = None

    def task(self, faces: LabelledCrops, held: np.ndarray, network: Network) -> ExpressionTask:
        return faces.task(network, held, tree=self.tree, mirror=self.mirror, smoothing=self.smoothing)

    def train(self, faces: LabelledCrops, held: np.ndarray, out: Path, contest: Contest | None = None) -> Network:
        network, constants = self.start(held), carried_by("expression")
        task = self.task(faces, held, network)
        model = task.with_branches(network, nnx.Rngs(self.config.seed + 1))
        weights = train(task, self.config, out, self.placement, start=model, constants=constants, contest=contest)
        return load_model(type(network), weights)


def assign_folds(groups: Sequence[Hashable], count: int, seed: int, kinds: Sequence[Any] | None = None) -> np.ndarray:
    """A fold for each example. Groups stay whole, and those of one kind are dealt out evenly."""
    kind_of = dict(zip(groups, kinds or [0] * len(groups), strict=True))
    if not 2 <= count <= len(kind_of):
        raise ValueError(f"{len(kind_of)} people or clips cannot be split into {count} folds")
    names = list(kind_of)
    order = sorted((names[i] for i in np.random.default_rng(seed).permutation(len(names))), key=kind_of.__getitem__)
    folds = {name: place % count for place, name in enumerate(order)}
    return np.array([folds[group] for group in groups])


def require_classes_outside(folds: np.ndarray, labels: Sequence[str]) -> None:
    for fold in np.unique(folds[folds >= 0]):
        left = Counter(label for label, own in zip(labels, folds, strict=True) if own != fold)
        if missing := sorted(set(labels) - left.keys()):
            raise ValueError(f"the class {missing[0]!r} has too few subjects: all of them are in fold {fold + 1}")


def with_cache(
    faces: LabelledCrops, network: Network, near: Path, *, mirror: bool, seed: int, views: int | None = None
) -> LabelledCrops:
    """Run a backbone's frozen stages once for all folds. They learn nothing, so nothing leaks between folds."""
    if not isinstance(network, BackboneNet) or not network.config.frozen_stages:
        return faces
    views = views or int(np.clip(_CACHED_VIEWS // len(faces.photos), _FEWEST_VIEWS, _MOST_VIEWS))
    _log.info(f"running the frozen stages on {views} views of each face")
    return replace(faces, crops=cache_views(network, faces.crops, views, near, mirror=mirror, seed=seed), cached=True)


def cross_validate(
    learner: Learner, faces: Callable[[], LabelledCrops], labels: LabelledCrops, folds: np.ndarray, out: Path
) -> dict[str, Any]:
    """Figures over all folds. `faces` is called if a fold is unfinished."""
    masks = {out / f"fold-{fold + 1}": folds == fold for fold in np.unique(folds)}
    return figures_over_folds(
        labels, [(held, held_out_answers(learner, faces, held, run)) for run, held in masks.items()]
    )


def held_out_answers(learner: Learner, faces: Callable[[], LabelledCrops], held: np.ndarray, run: Path) -> np.ndarray:
    """The class that a model gives each `held` photo, after learning all the others. Those get -1.

    The run ends on its last weights, so nothing is chosen on the held photos. Only its answers are kept.
    """
    learner = replace(learner, config=replace(learner.config, checkpoint_every=learner.config.steps))
    refuse_other_run(run, vars(learner.config))
    if not (run / _FOUND).exists():
        _log.info(f"{run}: training on {np.sum(~held)} photos, testing on {np.sum(held)}")
        answers = class_logits(learner.train(faces(), held, run), faces().plain(held)).argmax(axis=1)
        write_whole(run / _FOUND, json.dumps(answers.tolist()).encode())
    shutil.rmtree(run / "checkpoints", ignore_errors=True)
    (run / BEST).unlink(missing_ok=True)
    found = np.full(len(held), -1)
    found[held] = json.loads((run / _FOUND).read_text())
    return found


def figures_over_folds(faces: LabelledCrops, folds: Sequence[tuple[np.ndarray, np.ndarray]]) -> dict[str, Any]:
    """Each fold is a mask of the photos to score, and `held_out_answers`."""
    true, found = [faces.labels[mask] for mask, _ in folds], [answers[mask] for mask, answers in folds]
    return {
        **class_figures(np.concatenate(true), np.concatenate(found), faces.classes),
        "fold_accuracy_percent": spread([100 * np.mean(a == b) for a, b in zip(true, found, strict=True)]),
        "fold_people": [sorted(set(faces.people[mask].tolist())) for mask, _ in folds],
    }
