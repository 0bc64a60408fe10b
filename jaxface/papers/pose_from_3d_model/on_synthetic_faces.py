"""Niu's experiment, and sweeps around it, on people drawn from a morphable face."""

import time
from typing import Any

import jax
import numpy as np

from jaxface.data.ict import MorphableShape
from jaxface.ops.shape_regression import ShapeRegression, fit_shape_regression
from jaxface.ops.two_step_pose import SEVEN, Angles, rotation_to_angles, two_step_angles
from jaxface.papers.pose_from_3d_model.synthetic_faces import Flaws, draw_people, frontal_points, project
from jaxface.papers.pose_from_3d_model.variants import fit_rotations

PAPER_ANGLES, PAPER_SECONDS = (20, 19, 0), 1.6482
_COMPONENTS = (20, 40, 60, 80, 100)
_SWEPT_ANGLES = ((0, 0, 0), (5, 5, 0), (20, -19, 0), (-20, 19, 30), (30, 45, 0), (-10, 60, -15), (10, 75, 0))
_SWEPT_NOISE = (0.5, 1, 2, 4)
"""In percent of the distance between the outer eye corners."""


def synthetic_results(face: MorphableShape, training: int, tested: int) -> dict[str, Any]:
    """The regression is fitted on `training` people, sized on `tested` others, and scored on as many more."""
    rng = np.random.default_rng(0)
    known, validation, test = (draw_people(rng, face, count) for count in (training, tested, tested))

    def fitted(flaws: Flaws) -> tuple[ShapeRegression, dict[int, ShapeRegression], dict[int, float]]:
        frontal, held = (frontal_points(rng, face, people, flaws) for people in (known, validation))
        whole = _fit(frontal, known, components=max(_COMPONENTS))
        sizes = {count: _first(whole, count) for count in _COMPONENTS}
        errors = {k: float(np.linalg.norm(_shapes(r, held) - validation, axis=-1).mean()) for k, r in sizes.items()}
        return sizes[min(errors, key=errors.__getitem__)], sizes, errors

    def errors(regression: ShapeRegression, angles: tuple[int, ...], noise_cm: float, count: int) -> dict[str, Any]:
        people = test[:count]
        personal = _shapes(regression, frontal_points(rng, face, people, Flaws(0, 0, noise_cm, noise_cm)))
        points = project(people, np.tile(angles, (count, 1))) + rng.normal(0, noise_cm, (count, 68, 2))
        shapes = {"personal_shape": personal, "mean_shape": face.neutral}
        return {name: _errors(fit_rotations(points, models), angles) for name, models in shapes.items()}

    regression, sizes, shape_errors = fitted(Flaws())
    noise_sweep, eyes_cm = {}, float(np.linalg.norm(face.neutral[45] - face.neutral[36]))
    for percent in _SWEPT_NOISE:
        noise = percent / 100 * eyes_cm
        noise_sweep[str(percent)] = errors(fitted(Flaws(0, 0, noise, noise))[0], PAPER_ANGLES, noise, tested)
    return {
        "people": {"training": training, "validation": tested, "test": tested},
        "validation_shape_error_cm_by_components": shape_errors,
        "paper_ten_faces": errors(regression, PAPER_ANGLES, 0, 10),
        "paper_all_faces": errors(regression, PAPER_ANGLES, 0, tested),
        "by_components": {k: errors(r, PAPER_ANGLES, 0, tested)["personal_shape"] for k, r in sizes.items()},
        "by_angles": {" ".join(map(str, angles)): errors(regression, angles, 0, tested) for angles in _SWEPT_ANGLES},
        "by_noise_percent": noise_sweep,
        "speed": _speed(regression, test),
    }


_fit = jax.jit(fit_shape_regression, static_argnames="components")
_shapes = jax.jit(lambda regression, frontal: jax.vmap(regression)(frontal))
_angles = jax.jit(jax.vmap(rotation_to_angles))


def _first(regression: ShapeRegression, count: int) -> ShapeRegression:
    """The regression with only its first components, which is what fitting that many gives."""
    kept = np.arange(len(regression.weights)) < count
    return regression._replace(weights=regression.weights * np.outer(kept, kept))


def _errors(rotations: dict[str, np.ndarray], angles: tuple[int, ...]) -> dict[str, dict[str, float]]:
    """Mean absolute errors in the paper's angles."""
    errors = {name: np.abs(np.transpose(_angles(found)) - angles).mean(axis=0) for name, found in rotations.items()}
    return {name: dict(zip(Angles._fields, error.tolist(), strict=True)) for name, error in errors.items()}


def _speed(regression: ShapeRegression, people: np.ndarray) -> dict[str, float]:
    """As the paper times it: from the frontal points to the shape, then both steps. The median of nine batches."""
    run = jax.jit(jax.vmap(lambda frontal, seen: two_step_angles(seen[SEVEN], regression(frontal)[SEVEN])))
    points = jax.device_put(
        [project(people, np.tile(angles, (len(people), 1))) for angles in ((0, 0, 0), PAPER_ANGLES)]
    )
    seconds = []
    for _ in range(10):
        started = time.perf_counter()
        jax.block_until_ready(run(*points))
        seconds.append(time.perf_counter() - started)
    each = float(np.median(seconds[1:])) / len(people)
    return {"batch": len(people), "microseconds_a_face": 1e6 * each, "times_faster_than_paper": PAPER_SECONDS / each}
