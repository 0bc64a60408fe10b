"""Fitting the judge of the ferns' shapes, on fits that started at a face and on others that started beside it."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxface import ops
from jaxface.evaluation.scores import shape_errors
from jaxface.models.ferns import FernCascade, FernJudge, Inspection, JudgeConfig
from jaxface.papers.mouth_constraint.fern_fitting import Boosting, jittered_views
from jaxface.runtime.batching import predict
from jaxface.stages.calibration import NEAR, Calibration
from jaxface.training.constants import regress

GreyFaces = tuple[np.ndarray, np.ndarray]
"""Grey images and their shapes."""

_LOST_NME, _RIDGE = 25, 0.1
_TRIES = 4
"""Starts at each face, and as many beside it."""


def fit_judge(ferns: FernCascade, training: GreyFaces, held: GreyFaces, calibration: Calibration) -> FernJudge:
    """The template comes from `training`, and all that turns into a chance from faces that the ferns never saw."""
    rng, judge = np.random.default_rng(0), FernJudge(JudgeConfig(ferns.config.pixels))
    (pixels, _), on_face, _ = _try(rng, ferns, *training)
    centred = pixels - pixels.mean(axis=0)
    covariance = centred.T @ centred / len(pixels) + _RIDGE * np.eye(pixels.shape[1])
    judge.template[...] = jnp.asarray(np.linalg.solve(covariance, centred.T @ on_face / len(pixels)))

    seen, on_face, errors = _try(rng, ferns, *held)
    judge.log_errors[...] = jnp.log(np.median(errors[on_face], axis=0))
    evidence = np.asarray(jax.jit(jax.vmap(judge.evidence))(seen))
    judge.face[...] = jnp.asarray(regress(evidence[:, 0, :2], on_face))
    # The spread that the model's calibration turns into the chance of being near.
    spread = -regress(evidence[on_face].reshape(-1, 3), errors[on_face].ravel() < NEAR) / calibration.confidence_slope
    judge.spread[...] = jnp.asarray(spread).at[-1].add(np.log(calibration.even_spread))
    return judge


def _try(
    rng: np.random.Generator, ferns: FernCascade, images: np.ndarray, true: np.ndarray
) -> tuple[Inspection, np.ndarray, np.ndarray]:
    """For each start: what the judge sees, whether the shape ended on the face, and its points' errors in sides."""
    views = jax.device_get(jax.jit(jax.vmap(ops.face_view))(true))
    centres, sides, downs = map(np.array, jittered_views(rng, views, 2 * _TRIES, Boosting().view_jitter))
    size = len(true), _TRIES
    centres[:, _TRIES:] += rng.uniform(0.4, 0.8, (*size, 2)) * rng.choice([-1, 1], (*size, 2)) * sides[:, :1, None]
    sides[:, _TRIES:] *= rng.uniform(0.4, 1, size)
    seen, shapes = predict(ferns, list(zip(images, map(ops.View, centres, sides, downs), strict=True)), _fit_twice)
    errors = np.linalg.norm(shapes - true[:, None], axis=-1) / views.side[:, None, None]
    seen, shapes, errors = jax.tree.map(lambda part: part.reshape(-1, *part.shape[2:]), (seen, shapes, errors))
    return seen, shape_errors(shapes, true.repeat(2 * _TRIES, axis=0)) < _LOST_NME, errors


@jax.jit
def _fit_twice(ferns: FernCascade, batch: tuple[jax.Array, ops.View]) -> tuple[Inspection, jax.Array]:
    def fit(grey: jax.Array, view: ops.View) -> tuple[Inspection, jax.Array]:
        rough = ferns.from_view(grey, view)
        shape = ferns.from_view(grey, ops.face_view(rough))
        return ferns.inspect(grey, rough, shape), shape

    return jax.vmap(jax.vmap(fit, (None, 0)))(*batch)
