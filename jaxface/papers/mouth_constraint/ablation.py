"""What the mouth-state constraint does to a cascade, with its settings chosen on validation faces."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import sem

from jaxface import ops
from jaxface.evaluation.scores import mouth_states
from jaxface.ops.mouth import UNCONSTRAINED

CHOICES = {
    "sure_from": (0.0, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95),
    "closed_below": (0.05, 0.075, 0.1, 0.15),
    "open_above": (0.3, 0.35, 0.4, 0.45),
    "hold_parted": (True, False),
}


class Faces(NamedTuple):
    images: np.ndarray
    """uint8 RGB, all of one size."""
    shapes: np.ndarray

    @property
    def states(self) -> np.ndarray:
        return mouth_states(self.shapes)


Cascade = Callable[[np.ndarray, np.ndarray, np.ndarray | None, ops.MouthConstraint], np.ndarray]
"""From images, their true shapes (for the start only), mouth probabilities and a constraint, to shapes."""
Opinion = Callable[[Faces], np.ndarray | None]
"""Gives the probabilities of the three states, or None if the cascade has its own."""


def true_state(faces: Faces) -> np.ndarray:
    return np.eye(3, dtype=np.float32)[faces.states]


def ablate(
    cascade: Cascade, opinions: Mapping[str, Opinion], validation: Faces, test: Faces, rounds: int
) -> dict[str, Any]:
    """A row for no constraint and one for each opinion. Each has the settings that cost least on `validation`."""

    def run(faces: Faces, probs: np.ndarray | None, constraint: ops.MouthConstraint) -> dict[str, float]:
        return shape_figures(cascade(*faces, probs, constraint), faces)

    free = run(validation, true_state(validation), UNCONSTRAINED)
    unbound = cascade(*test, true_state(test), UNCONSTRAINED)
    rows = {"none": {"cost": 1.0, "validation": free, "test": shape_figures(unbound, test)}}
    for name, opinion in opinions.items():
        validate, probs = functools.cache(functools.partial(run, validation, opinion(validation))), opinion(test)
        chosen = _descend(lambda constraint, validate=validate: _cost(validate(constraint), free), rounds)
        bound = cascade(*test, probs, chosen)
        rows[name] = {
            "constraint": chosen._asdict(),
            "cost": _cost(validate(chosen), free),
            "validation": validate(chosen),
            "test": shape_figures(bound, test),
            "test_change_intervals": _change_intervals(unbound, bound, test),
            "test_always_bound": run(test, probs, ops.MouthConstraint()),
        }
    return rows


def shape_figures(shapes: np.ndarray, faces: Faces) -> dict[str, float]:
    """Errors are in percent of the distance between the outer eye corners."""
    return {name: float(values.mean()) for name, values in _of_each_face(shapes, faces).items()}


def _of_each_face(shapes: np.ndarray, faces: Faces) -> dict[str, np.ndarray]:
    true = faces.shapes
    errors = 100 * np.linalg.norm(shapes - true, axis=-1) / np.linalg.norm(true[:, [45]] - true[:, [36]], axis=-1)
    return {
        "nme": errors.mean(axis=1),
        "mouth_nme": errors[:, ops.MOUTH].mean(axis=1),
        "mouth_state_percent": 100 * (mouth_states(shapes) == faces.states),
    }


def _change_intervals(before: np.ndarray, after: np.ndarray, faces: Faces) -> dict[str, list[float]]:
    """Paired 95% intervals, over the faces, of the change in each of `shape_figures`."""
    old, new = _of_each_face(before, faces), _of_each_face(after, faces)
    changes = {name: new[name] - old[name] for name in old}
    return {name: [float(each.mean() + z * sem(each)) for z in (-1.96, 1.96)] for name, each in changes.items()}


def _cost(figures: Mapping[str, float], free: Mapping[str, float]) -> float:
    """The mean of the mouth's point error and of its wrong states, each over that without a constraint."""
    wrong, wrong_before = (101 - row["mouth_state_percent"] for row in (figures, free))  # never zero
    return (figures["mouth_nme"] / free["mouth_nme"] + wrong / wrong_before) / 2


def _descend(cost: Callable[[ops.MouthConstraint], float], rounds: int) -> ops.MouthConstraint:
    """Choose one setting at a time, starting from the states' own bounds."""
    best = ops.MouthConstraint()
    for name, values in list(CHOICES.items()) * rounds:
        best = min([best, *(best._replace(**{name: value}) for value in values)], key=cost)
    return best
