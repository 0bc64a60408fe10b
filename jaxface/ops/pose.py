"""Head pose from points and their 3D model (Niu, on pose from a sparse 3D model)."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxface.ops import safe
from jaxface.ops.meshes import on_any_mesh

TURNS = -np.cross(np.eye(3)[:, None], np.eye(3)[None]).astype(np.float32)
"""A small turn w about the camera's axis i moves the point p by `w * TURNS[i] @ p`."""

_DAMPING = 1e-6

_Rows = list[list[Array]]
"""Two rows of three scalars. Under `vmap` these use the whole vector unit, which small matrices do not."""


class Pose(NamedTuple):
    """A head's angles in degrees, as in AFLW2000: R = Rx(-pitch) Ry(-yaw) Rz(-roll)."""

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


@on_any_mesh
def rotation_to_pose(rotation: Float[Array, "3 3"]) -> Pose:
    """The angles of a rotation, with pitch within 90 degrees: a head turns past profile, not past upright."""
    side = jnp.where(rotation[2, 2] < 0, -1, 1)
    yaw = safe.arctan2(rotation[0, 2], side * safe.norm(rotation[0, :2]))
    pitch = safe.arctan2(-side * rotation[1, 2], side * rotation[2, 2])
    roll = safe.arctan2(-side * rotation[0, 1], side * rotation[0, 0])
    return Pose(-jnp.rad2deg(yaw), -jnp.rad2deg(pitch), -jnp.rad2deg(roll))


def fit_pose(points: Float[Array, "n 2"], model: Float[Array, "n 3"]) -> Pose:
    """The pose under which `model`, scaled, shifted and projected in parallel, is closest to `points`.

    `points` are pixels. `model` has x to the right, y up and z toward the viewer.

    >>> corners = jnp.array([[0.0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1]])
    >>> pixels = jnp.array([[0.0, 0], [86.6, 0], [0, -100], [-50, 0]])
    >>> print(f"{jaxface.ops.fit_pose(pixels, corners).yaw_deg:.0f}")
    30
    """
    return rotation_to_pose(fit_rotation(points, model))


def fit_rotation(
    points: Float[Array, "n 2"],
    model: Float[Array, "n 3"],
    weights: Float[Array, " n"] | None = None,
    *,
    refinements: int = 10,
) -> Float[Array, "3 3"]:
    """`fit_pose` as a matrix, with a weight on each point's squared error.

    Linear least squares gives the rotation's first two rows. The refinements then bring them to the
    scaled rotation of least reprojection error. The model must not be flat.
    """
    if points.ndim != 2 or points.shape[1] != 2 or model.shape != (len(points), 3) or len(points) < 4:
        raise ValueError(f"expected points (N, 2) and a model (N, 3), N >= 4; got {points.shape} and {model.shape}")
    weights = jnp.ones(len(points)) if weights is None else weights
    seen, solid = (standardised(x, weights) for x in (points * np.array([[1, -1]]), model))
    inverse_spread = invert_symmetric(safe.matmul(solid.T, solid))
    linear = [list(row) for row in safe.matmul(seen.T, safe.matmul(solid, inverse_spread))]
    rows = jax.lax.fori_loop(0, refinements, lambda _, rows: _onto_rotations(rows, linear, inverse_spread), linear)
    return _nearest_rotation(jnp.array(rows))


def turn_rotation(rotation: Float[Array, "3 3"], turn: Float[Array, " 3"]) -> Float[Array, "3 3"]:
    """`rotation` followed by a small turn about the camera's axes, in radians (Cayley's formula)."""
    square = jnp.sum(turn * turn) / 4
    change = (1 - square) * np.eye(3) + jnp.outer(turn, turn) / 2 + jnp.sum(turn[:, None, None] * TURNS, axis=0)
    return safe.matmul(change, rotation) / (1 + square)


def centred(points: Float[Array, "n d"], weights: Float[Array, " n"]) -> Float[Array, "n d"]:
    """Points less their weighted mean, times the root of their weight: least squares on them has no shift to find."""
    centre = safe.divide(jnp.sum(weights[:, None] * points, axis=0, keepdims=True), weights.sum())
    return jnp.sqrt(weights)[:, None] * (points - centre)


def _onto_rotations(rows: _Rows, linear: _Rows, inverse_spread: Array) -> _Rows:
    """One step toward the rows with the least error that are as long as each other and at right angles.

    The two conditions are linearised at `rows`, and `linear` is moved just far enough to meet them.
    """
    (x, y), (best_x, best_y) = rows, linear
    move_x, move_y = ([_dot(line, row) for line in inverse_spread] for row in rows)
    reach = _dot(x, move_x) + _dot(y, move_y)
    stretch = safe.divide(_dot(x, best_x) - _dot(y, best_y) - (_dot(x, x) - _dot(y, y)) / 2, reach)
    shear = safe.divide(_dot(x, best_y) + _dot(y, best_x) - _dot(x, y), reach)
    return [
        [best_x[i] - stretch * move_x[i] - shear * move_y[i] for i in range(3)],
        [best_y[i] + stretch * move_y[i] - shear * move_x[i] for i in range(3)],
    ]


def _dot(a: Any, b: Any) -> Array:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def standardised(points: Array, weights: Array) -> Array:
    """`centred`, and scaled to a sum of squares of one."""
    points = centred(points, weights)
    return safe.unit(points.ravel(), 0).reshape(points.shape)


def _nearest_rotation(rows: Float[Array, "2 3"]) -> Array:
    """The rotation whose first two rows are nearest to these directions."""
    axes, half = np.eye(2, 3), np.array([[1, 1], [1, -1]]) / 2**0.5
    # The sum and the difference of two unit vectors are at right angles.
    rows = safe.matmul(half, safe.unit(safe.matmul(half, safe.unit(rows, axes)), axes))
    return jnp.vstack([rows, jnp.cross(rows[0], rows[1])])


def invert_symmetric(matrix: Array) -> Array:
    """The inverse of a symmetric 3x3 matrix, by Cramer's rule, which under `vmap` is far faster than LAPACK."""
    matrix += _DAMPING * np.eye(3)
    adjugate = jnp.cross(jnp.roll(matrix, -1, axis=0), jnp.roll(matrix, -2, axis=0))
    return safe.divide(adjugate, jnp.sum(matrix[0] * adjugate[0]))
