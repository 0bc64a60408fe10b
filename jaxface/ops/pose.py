"""Head pose from points and their 3D model (Niu, on pose from a sparse 3D model)."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxface.ops import safe

_REFINEMENTS = 10
_DAMPING = 1e-6


class Pose(NamedTuple):
    """Degrees, as in AFLW2000: R = Rx(-pitch) Ry(-yaw) Rz(-roll)."""

    yaw_deg: Array
    """Positive with the nose toward the image's left."""
    pitch_deg: Array
    """Positive looking up."""
    roll_deg: Array
    """Positive clockwise."""


def pose_to_rotation(pose: Pose) -> Float[Array, "3 3"]:
    """The rotation of a model with x to the image's right, y up and z toward the viewer."""
    angles = -jnp.deg2rad(jnp.array([pose.pitch_deg, pose.yaw_deg, pose.roll_deg]))
    (cx, cy, cz), (sx, sy, sz) = jnp.cos(angles), jnp.sin(angles)
    return jnp.array(
        [
            [cy * cz, -cy * sz, sy],
            [cx * sz + sx * sy * cz, cx * cz - sx * sy * sz, -sx * cy],
            [sx * sz - cx * sy * cz, sx * cz + cx * sy * sz, cx * cy],
        ]
    )


def rotation_to_pose(rotation: Float[Array, "3 3"]) -> Pose:
    """The angles of a rotation, with pitch within 90 degrees: a head turns past profile, not past upright."""
    side = jnp.where(rotation[2, 2] < 0, -1, 1)
    yaw = safe.arctan2(rotation[0, 2], side * safe.norm(rotation[0, :2]))
    pitch = safe.arctan2(-side * rotation[1, 2], side * rotation[2, 2])
    roll = safe.arctan2(-side * rotation[0, 1], side * rotation[0, 0])
    return Pose(-jnp.rad2deg(yaw), -jnp.rad2deg(pitch), -jnp.rad2deg(roll))


def fit_pose(points: Float[Array, "n 2"], model: Float[Array, "n 3"]) -> Pose:
    """The pose under which `model`, scaled, shifted and projected in parallel, is closest to `points`."""
    return rotation_to_pose(fit_rotation(points, model))


def fit_rotation(
    points: Float[Array, "n 2"], model: Float[Array, "n 3"], weights: Float[Array, " n"] | None = None
) -> Float[Array, "3 3"]:
    """`fit_pose` as a matrix, with a weight on each point's squared error.

    Linear least squares gives the rotation's first two rows. Gauss-Newton steps on rotation and scale
    then bring down the reprojection error. The model must not be flat.
    """
    if points.ndim != 2 or points.shape[1] != 2 or model.shape != (len(points), 3) or len(points) < 4:
        raise ValueError(f"expected points (N, 2) and a model (N, 3), N >= 4; got {points.shape} and {model.shape}")
    weights = jnp.ones(len(points)) if weights is None else weights
    seen, solid = _standardised(points * jnp.array([[1, -1]]), weights), _standardised(model, weights)
    # These two moments are all that the error depends on.
    spread, cross = safe.matmul(solid.T, solid), safe.matmul(seen.T, solid)
    start = _orthonormal(_solve(spread, cross[0]), _solve(spread, cross[1]))
    return jax.lax.fori_loop(0, _REFINEMENTS, lambda _, rotation: _refine(rotation, spread, cross), start)


def turn_rotation(rotation: Float[Array, "3 3"], turn: Float[Array, " 3"]) -> Float[Array, "3 3"]:
    """`rotation` followed by a small turn about the camera's axes, in radians."""
    x, y, z = rotation
    return _orthonormal(x + turn[1] * z - turn[2] * y, y + turn[2] * x - turn[0] * z)


def _refine(rotation: Array, spread: Array, cross: Array) -> Array:
    """One step: a turn w about the camera's axes moves the point (x, y, z) by (wy z - wz y, wz x - wx z)."""
    m, c = safe.matmul(rotation, safe.matmul(spread, rotation.T)), safe.matmul(cross, rotation.T)
    flat = m[0, 0] + m[1, 1]
    error = safe.divide(c * flat, c[0, 0] + c[1, 1]) - m[:2]  # at the best scale for this rotation
    normal = jnp.array([[m[2, 2], 0, -m[0, 2]], [0, m[2, 2], -m[1, 2]], [-m[0, 2], -m[1, 2], flat]])
    with_scale = jnp.array([-m[1, 2], m[0, 2], 0])
    normal -= safe.divide(jnp.outer(with_scale, with_scale), flat)
    turn = _solve(normal, jnp.array([-error[1, 2], error[0, 2], error[1, 0] - error[0, 1]]))
    return turn_rotation(rotation, turn)


def _standardised(points: Array, weights: Array) -> Array:
    centre = safe.divide(jnp.sum(weights[:, None] * points, axis=0, keepdims=True), weights.sum())
    centred = jnp.sqrt(weights)[:, None] * (points - centre)
    return safe.divide(centred, safe.norm(centred.ravel()))


def _orthonormal(x: Array, y: Array) -> Array:
    """The rotation whose first two rows are nearest to the directions x and y."""
    axes = jnp.eye(3)
    x, y = safe.unit(x, axes[0]), safe.unit(y, axes[1])
    between, across = safe.unit(x + y, axes[0]), safe.unit(x - y, axes[1])
    x, y = (between + across) / 2**0.5, (between - across) / 2**0.5
    return jnp.stack([x, y, jnp.cross(x, y)])


def _solve(matrix: Array, vector: Array) -> Array:
    """A symmetric 3x3 system by Cramer's rule, which under `vmap` is far faster than LAPACK."""
    a, b, c = matrix + _DAMPING * jnp.eye(3)
    adjugate = jnp.stack([jnp.cross(b, c), jnp.cross(c, a), jnp.cross(a, b)])
    return safe.divide(jnp.sum(adjugate * vector[None], axis=1), jnp.sum(a * adjugate[0]))
