"""Fitting the sparse 3D face, by gradient descent through the pose fit itself."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from jaxface import ops
from jaxface.data.ict import MorphableShape
from jaxface.evaluation.scores import pose_errors
from jaxface.models.pose import PoseConfig, PoseModel
from jaxface.ops import safe
from jaxface.ops.shapes import mirror_shapes
from jaxface.training.task import Batch

_EXPRESSION_SPREAD, _YAW_WEIGHT = 0.2, 0.15
_POINT_ERROR_CM, _JAW_ERROR_CM = 0.4, 1.5
"""The jaw's landmarks slide along the silhouette, so they start with little weight."""


@dataclass(frozen=True)
class PoseTask:
    config: PoseConfig
    start: MorphableShape
    training: tuple[np.ndarray, np.ndarray]
    """Shapes (N, 68, 2) and their yaw, pitch and roll in degrees (N, 3). Pitch and roll may be NaN."""
    validation: tuple[np.ndarray, np.ndarray]
    noise: float = 0.008
    """Added to each training point, as a share of the shape's height."""

    def build(self, rngs: nnx.Rngs) -> PoseModel:
        """The morphable face's mean and its principal components."""
        modes = np.concatenate([self.start.identity, _EXPRESSION_SPREAD * self.start.expression])
        _, spread, directions = np.linalg.svd(modes.reshape(len(modes), -1), full_matrices=False)
        model = PoseModel(self.config)
        model.mean[...] = jnp.asarray(self.start.neutral - self.start.neutral.mean(axis=0))
        model.modes[...] = jnp.asarray((spread[:, None] * directions)[: self.config.modes].reshape(-1, 68, 3))
        model.log_weights[...] = -2 * jnp.log(jnp.where(jnp.arange(68) < 17, _JAW_ERROR_CM, _POINT_ERROR_CM))
        return model

    def batch(self, rng: np.random.Generator, size: int) -> Batch:
        """Each face comes with its mirror image, so that the model favours neither side."""
        chosen = rng.integers(len(self.training[0]), size=size)
        shapes, poses = (array[chosen] for array in self.training)
        shapes = shapes + rng.normal(0, self.noise, shapes.shape) * np.ptp(shapes[..., 1:], axis=1, keepdims=True)
        return {
            "shapes": np.stack([shapes, mirror_shapes(shapes)], axis=1).astype(np.float32),
            "poses": np.stack([poses, poses * [-1, 1, -1]], axis=1).astype(np.float32),
        }

    def loss(self, model: PoseModel, batch: Batch) -> dict[str, jax.Array]:
        fitted = jax.vmap(model.rotation)(batch["shapes"].reshape(-1, 68, 2))
        poses = batch["poses"].reshape(-1, 3)
        whole, true = jnp.isfinite(poses[:, 1]), ops.Pose(*jnp.nan_to_num(poses).T)
        apart = safe.norm((fitted - jax.vmap(ops.pose_to_rotation)(true)).reshape(-1, 9))
        yaw = jnp.abs(jax.vmap(ops.rotation_to_pose)(fitted).yaw_deg - true.yaw_deg)
        return {"rotation": 10 * jnp.mean(whole * apart), "yaw": _YAW_WEIGHT * jnp.mean(~whole * yaw)}

    def validate(self, model: PoseModel) -> dict[str, float]:
        shapes, poses = self.validation
        whole, fitted = np.isfinite(poses[:, 1]), np.column_stack(fit_poses(model, shapes))
        errors = pose_errors(fitted[whole], poses[whole]).mean(axis=0)
        alone = float(np.sum(np.abs(fitted - poses)[~whole, 0]) / max(np.sum(~whole), 1))
        figures = dict(zip(ops.Pose._fields, map(float, errors), strict=True))
        return {"score": -float(errors.mean()) - alone / 3, **figures, "yaw_alone": alone}


@jax.jit
def fit_poses(model: PoseModel, shapes: jax.Array) -> ops.Pose:
    return jax.vmap(model)(shapes)
