"""Head pose in two steps, as published: a linear estimate from seven points, then a search around it.

Niu, on pose from a sparse 3D model. The paper's angles are not ours: `Angles.pose` converts them.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxface.ops import safe
from jaxface.ops.meshes import on_any_mesh
from jaxface.ops.pose import Pose, invert_symmetric, rotation_to_pose, standardised

SEVEN = np.array([36, 39, 42, 45, 33, 48, 54])
"""The four eye corners, the point under the nose, and the mouth's corners."""

_ACROSS = np.array([[-1], [-1], [1], [1], [0], [-1], [1]], np.float32)
"""Sums the lines through the outer eye corners, the inner ones and the mouth's corners."""
_GRIDS = np.linspace(-10, 10, 21, dtype=np.float32), np.linspace(-1, 1, 21, dtype=np.float32)
_LOW_PITCH, _SEARCH_WEIGHT = 10, 0.75


class Angles(NamedTuple):
    """Niu's angles: degrees about x (pitch), y (yaw) and z (roll), for R = Rz(gamma) Ry(beta) Rx(alpha)."""

    alpha_deg: Array
    beta_deg: Array
    gamma_deg: Array

    def rotation(self) -> Float[Array, "3 3"]:
        """The matrix R."""
        angles = jnp.deg2rad(jnp.array(self))
        (ca, cb, cg), (sa, sb, sg) = jnp.cos(angles), jnp.sin(angles)
        return jnp.array(
            [
                [cg * cb, cg * sb * sa - sg * ca, cg * sb * ca + sg * sa],
                [sg * cb, sg * sb * sa + cg * ca, sg * sb * ca - cg * sa],
                [-sb, cb * sa, cb * ca],
            ]
        )

    def pose(self) -> Pose:
        """The same rotation in jaxface's angles."""
        return rotation_to_pose(self.rotation())


def rotation_to_angles(rotation: Float[Array, "3 3"]) -> Angles:
    alpha, gamma = safe.arctan2(rotation[2, 1], rotation[2, 2]), safe.arctan2(rotation[1, 0], rotation[0, 0])
    return Angles(*jnp.rad2deg(jnp.array([alpha, safe.arctan2(-rotation[2, 0], safe.norm(rotation[:2, 0])), gamma])))


def linear_angles(points: Float[Array, "7 2"], model: Float[Array, "7 3"]) -> Angles:
    """Step one, from the points `SEVEN`: least squares for the rotation's first two rows, and roll from the lines.

    The paper averages the solutions from single entries. Here each has the weight of its divisor, and
    sines are set against cosines, so that scale drops out, yaw keeps its sign and zero roll is harmless.
    """
    seen, solid = _centred(points, model)
    rows = safe.matmul(safe.matmul(seen.T, solid), invert_symmetric(safe.matmul(solid.T, solid)))
    line, model_line = jnp.sum(_ACROSS * seen, axis=0), jnp.sum(_ACROSS * solid, axis=0)
    # A person's lines are not quite level; what the rows make of that slant is taken off.
    line -= safe.matmul(rows[:, 1:], model_line[1:])
    gamma = safe.arctan2(line[1], line[0])
    across, up = safe.matmul(_unroll(gamma), rows)
    alpha = safe.arctan2(-up[2], up[1])
    beta = safe.arctan2(across[1] * jnp.sin(alpha) + across[2] * jnp.cos(alpha), across[0])
    return Angles(*jnp.rad2deg(jnp.array([alpha, beta, gamma])))


@on_any_mesh
def search_angles(points: Float[Array, "7 2"], model: Float[Array, "7 3"], start: Angles) -> Angles:
    """Step two: the pitch and yaw of least reprojection error, within 11 degrees of `start` and to a tenth of one."""
    seen, solid = _centred(points, model)
    seen, (alpha, beta, gamma) = safe.matmul(seen, _unroll(jnp.deg2rad(start.gamma_deg)).T), start
    for grid in _GRIDS:
        alphas, betas = jnp.deg2rad(alpha + grid)[:, None], jnp.deg2rad(beta + grid)[None]
        (ca, sa), (cb, sb) = ((jnp.cos(angle), jnp.sin(angle)) for angle in (alphas, betas))
        projected = [(cb * x + sb * (sa * y + ca * z), ca * y - sa * z) for x, y, z in solid]
        pairs = [pair for both in zip(projected, seen, strict=True) for pair in zip(*both, strict=True)]
        scale = sum(ours * theirs for ours, theirs in pairs) / (sum(ours**2 for ours, _ in pairs) + 1e-12)
        errors = sum((scale * ours - theirs) ** 2 for ours, theirs in pairs)
        row, column = jnp.divmod(jnp.argmin(errors), len(grid))
        alpha, beta = alpha + jnp.asarray(grid)[row], beta + jnp.asarray(grid)[column]
    return Angles(alpha, beta, gamma)


@on_any_mesh
def join_angles(linear: Angles, searched: Angles) -> Angles:
    """The paper's rule: the search's pitch below 10 degrees, otherwise a weighted mean; the mean of both yaws."""
    weight = jnp.where(jnp.abs(searched.alpha_deg) < _LOW_PITCH, 1, _SEARCH_WEIGHT)
    alpha = weight * searched.alpha_deg + (1 - weight) * linear.alpha_deg
    return Angles(alpha, (linear.beta_deg + searched.beta_deg) / 2, linear.gamma_deg)


def two_step_angles(points: Float[Array, "7 2"], model: Float[Array, "7 3"]) -> Angles:
    """The paper's method: `linear_angles`, then `search_angles`, joined by `join_angles`."""
    linear = linear_angles(points, model)
    return join_angles(linear, search_angles(points, model, linear))


def _centred(points: Array, model: Array) -> tuple[Array, Array]:
    if points.shape != (7, 2) or model.shape != (7, 3):
        raise ValueError(f"expected points (7, 2) and a model (7, 3), got {points.shape} and {model.shape}")
    return standardised(points * np.array([[1, -1]]), jnp.ones(7)), standardised(model, jnp.ones(7))


def _unroll(gamma: Array) -> Float[Array, "2 2"]:
    return jnp.array([[jnp.cos(gamma), jnp.sin(gamma)], [-jnp.sin(gamma), jnp.cos(gamma)]])
