"""Fitting a `BlendshapeModel` to the cascade's own points. It takes a few linear solves, and no gradient descent."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxface import ops
from jaxface.data.ict import MorphableShape
from jaxface.models.blendshapes import POINTS, BlendshapeConfig, BlendshapeModel, foreshortening
from jaxface.ops.shapes import mirror_shapes

_SIDED = (
    *("browDown", "browInnerUp", "browOuterUp"),
    *("mouthSmile", "mouthFrown", "mouthStretch", "mouthUpperUp", "mouthLowerDown"),
)
MOVEMENTS = (
    *(f"{name}_{side}" for name in _SIDED for side in "LR"),
    *("jawOpen", "mouthPucker", "mouthLeft", "mouthRight"),
    *("mouthFunnel", "mouthRollLower", "mouthRollUpper", "mouthShrugLower"),
)
"""Not all are reported. The others take up changes of the lips that would read as the reported ones."""

_NOISE_CM, _PERSONAL_SHARE = 0.06, 0.3
"""Each point's noise, and how much of the variance between people is added to it. With all of that, a smile would
be judged by details that the cascade does not follow. Both were chosen on RAVDESS's first twelve actors."""
_REACH_CM = 3.0
"""Points of the mouth that are further apart count as independent, so that one corner says little of the other."""
_BROW_DROP, _ALONG_BROWS = 0.7, 0.45
"""A brow's drop as a share of its rise, and the share of ICT's sideways moves that is kept. As those actors show."""
_OWN_COST = 0.3
"""What remains of a frontal face's costs once the person's resting face is known."""
_BROAD_SMILE = 0.7
"""What the median smile that shows teeth should read."""


class Shapes(NamedTuple):
    landmarks: np.ndarray
    """(N, 68, 2)."""
    poses: np.ndarray
    """(N, 3): yaw, pitch and roll in degrees."""

    def with_mirrored(self) -> "Shapes":
        mirrored = mirror_shapes(self.landmarks), self.poses * np.array([[-1, 1, -1]], np.float32)
        return Shapes(*map(np.concatenate, zip(self, mirrored, strict=True)))


def movements(ict: MorphableShape) -> np.ndarray:
    """ICT's shapes, with brows that move as real brows' landmarks do: up and down, and hardly along their length."""
    shapes = dict(zip(ict.expression_names, ict.expression.copy(), strict=True))
    for side in "LR":
        down, inner, outer = (shapes[f"brow{name}_{side}"] for name in ("Down", "InnerUp", "OuterUp"))
        down[17:27, 1] = -_BROW_DROP * (inner + outer)[17:27, 1]
        for shape in (down, inner, outer):
            shape[17:27, 0] *= _ALONG_BROWS
    return np.stack([shapes[name][POINTS] for name in MOVEMENTS])


def fit_blendshape_model(ict: MorphableShape, resting: Shapes, smiling: Shapes) -> BlendshapeModel:
    """`resting` faces should be of many people at all turns; `smiling` ones show their teeth."""
    model, resting = BlendshapeModel(BlendshapeConfig(MOVEMENTS)), resting.with_mirrored()
    model.modes[...] = jnp.asarray(movements(ict))
    model.resting[...] += (ict.neutral - ict.neutral[27:48].mean(axis=0, keepdims=True))[None, POINTS]
    rotations, shares = jax.device_get(jax.vmap(model.viewpoint)(ops.Pose(*resting.poses.T)))
    widths = np.asarray(jax.vmap(foreshortening)(rotations))
    for _ in range(3):  # each round lays the faces on a better shape
        model.resting[...] += _mean_in_depth(np.asarray(_offsets(model, resting)) * widths, rotations, shares)
    offsets = np.asarray(_offsets(model, resting))
    model.whitener[...] = _whitener(
        (offsets * widths)[shares[:, 1:-1].sum(axis=1) > 0.7], np.asarray(model.resting[...])
    )
    _set_costs(model, offsets, rotations, shares)
    # Few people can smile as widely as ICT's shape does.
    smiles = np.flatnonzero(np.char.startswith(MOVEMENTS, "mouthSmile"))
    usual = np.median(np.asarray(_weights(model, smiling))[:, smiles])
    model.modes[...] = model.modes[...].at[smiles].multiply(usual / _BROAD_SMILE)
    _set_costs(model, offsets, rotations, shares)
    return model


@jax.jit
def _offsets(model: BlendshapeModel, shapes: Shapes) -> jax.Array:
    return jax.vmap(model.offsets)(jnp.asarray(shapes.landmarks), ops.Pose(*shapes.poses.T))


@jax.jit
def _weights(model: BlendshapeModel, shapes: Shapes) -> jax.Array:
    return jax.vmap(model)(_offsets(model, shapes), ops.Pose(*shapes.poses.T))


def _mean_in_depth(seen: np.ndarray, rotations: np.ndarray, shares: np.ndarray) -> jax.Array:
    """The 3D offsets (turns, points, 3) whose projections are nearest to `seen` (N, points, 2)."""
    axes = rotations[:, :2] * np.array([[[1], [-1]]])
    design = (shares[:, None, :, None] * axes[:, :, None]).reshape(2 * len(seen), -1)
    ridge = 5 * np.eye(design.shape[1])
    solved = np.linalg.solve(design.T @ design + ridge, design.T @ seen.transpose(0, 2, 1).reshape(len(design), -1))
    return jnp.asarray(solved.reshape(shares.shape[1], 3, -1).transpose(0, 2, 1))


def _whitener(seen: np.ndarray, resting: np.ndarray) -> jax.Array:
    """The inverse root of the offsets' covariance. Each brow, the face's middle and the mouth stand alone in it."""
    seen = seen.reshape(len(seen), -1)
    lengths = np.linalg.norm(seen, axis=1)
    x, y, z = resting[len(resting) // 2].T * np.array([[1], [-1], [1]])
    parts, across = np.repeat(np.digitize(POINTS, [17, 22, 27, 48]) % 4, 2), np.repeat(x, 2)
    near = np.exp(-0.5 * (np.subtract.outer(across, across) / _REACH_CM) ** 2)
    linked = np.equal.outer(parts, parts) * np.where(parts[:, None] == 0, near, 1)
    personal = linked * np.cov(seen[lengths < np.quantile(lengths, 0.95)].T)
    # The face is laid on the resting one with some error: in place, size, roll, yaw and pitch.
    zero, slip = 0 * x, 0 * x + 0.1
    errors = [(slip, zero), (zero, slip), (x / 50, y / 50), (-y / 50, x / 50), (z / 20, zero), (zero, z / 20)]
    rigid = np.array([np.column_stack(error).ravel() for error in errors])
    values, vectors = np.linalg.eigh(_PERSONAL_SHARE * personal + _NOISE_CM**2 * np.eye(len(parts)) + rigid.T @ rigid)
    return jnp.asarray(vectors / np.sqrt(values)[None] @ vectors.T)


def _set_costs(model: BlendshapeModel, offsets: np.ndarray, rotations: np.ndarray, shares: np.ndarray) -> None:
    """A movement must stand out by one standard deviation of what resting faces at that turn show of it."""
    seen, modes = jax.vmap(model.whitened)(jnp.asarray(offsets), jnp.asarray(rotations))
    evidence = np.abs(np.einsum("nkm,nm->nk", modes, seen))
    spread = np.sqrt(np.pi / 2) * shares.T @ evidence / shares.sum(axis=0)[:, None]
    model.costs[...] = jnp.asarray(np.stack([spread, spread - (1 - _OWN_COST) * spread.min(axis=0, keepdims=True)]))
