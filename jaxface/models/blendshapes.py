"""The resting face and the movements that blendshapes are measured against."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from jaxface import ops
from jaxface.ops import safe
from jaxface.ops.blendshapes import fit_blendshapes, project, shape_offsets

POINTS = np.r_[6:11, 17:37, 39, 42, 45, 48:68]
"""The chin, brows, nose, corners of the eyes, and mouth. The rest of the jaw slides along the silhouette."""
_ANCHORS = np.flatnonzero(np.isin(POINTS, np.r_[27:37, 39, 42, 45]))


@dataclass(frozen=True)
class BlendshapeConfig:
    names: tuple[str, ...]
    """Of the movements, which are ICT-FaceKit's."""
    turns_deg: tuple[int, ...] = (-60, -30, 0, 30, 60)
    """Evenly spaced. The resting face and the costs are interpolated between these turns of the head."""
    floor: float = 0.03


class RestingFace(NamedTuple):
    """How one person's face at rest differs from the average."""

    offsets: Any
    """(points, 2), as `BlendshapeModel.offsets` gives them."""
    openness: Any
    """(2,): of the left eye and the right."""
    known: Any
    """(2,): how far the offsets of the brows, and those of the mouth, are that person's own, from 0 to 1."""


class BlendshapeModel(nnx.Module):
    """Lengths are the centimetres of an average head."""

    def __init__(self, config: BlendshapeConfig, *, rngs: nnx.Rngs | None = None) -> None:
        self.config, turns, shapes = config, len(config.turns_deg), len(config.names)
        self.resting = nnx.Param(jnp.zeros((turns, len(POINTS), 3)))
        """Where the cascade puts the points of an average resting face."""
        self.modes = nnx.Param(jnp.zeros((shapes, len(POINTS), 3)))
        self.whitener = nnx.Param(jnp.zeros((2 * len(POINTS), 2 * len(POINTS))))
        """Scales down the offsets in which resting faces differ anyway."""
        self.costs = nnx.Param(jnp.zeros((2, turns, shapes)))
        """Against the average resting face, and against a person's own."""
        self.person = nnx.List(map(nnx.Variable, (jnp.zeros((len(POINTS), 2)), jnp.ones(2), jnp.zeros(2))))

    @property
    def own(self) -> RestingFace:
        """The average face, until a person's is put in."""
        return RestingFace(*(part[...] for part in self.person))

    def set_own(self, resting: RestingFace) -> None:
        self.person = nnx.List(nnx.Variable(jnp.asarray(part, jnp.float32)) for part in resting)

    def offsets(self, landmarks: jax.Array, pose: ops.Pose) -> jax.Array:
        """How far each of `POINTS` is from the average resting face, across the face and down it: (points, 2)."""
        rotation, shares = self.viewpoint(pose)
        expected = project(jnp.sum(shares[:, None, None] * self.resting[...], axis=0), rotation)
        return shape_offsets(landmarks[POINTS], expected, _ANCHORS) / foreshortening(rotation)

    def __call__(self, offsets: jax.Array, pose: ops.Pose, known: jax.Array | float = 0.0) -> jax.Array:
        """A weight for each of `config.names`. `known` is 1 for offsets from the person's own resting face."""
        rotation, shares = self.viewpoint(pose)
        average, own = jnp.sum(shares[None, :, None] * self.costs[...], axis=1)
        seen, modes = self.whitened(offsets, rotation)
        return fit_blendshapes(seen, modes, average + known * (own - average), floor=self.config.floor)

    def whitened(self, offsets: jax.Array, rotation: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The offsets and the modes as the camera sees them, in units of their noise."""
        flat = jnp.concatenate([(offsets * foreshortening(rotation))[None], project(self.modes[...], rotation)])
        white = safe.matmul(flat.reshape(len(flat), -1), self.whitener[...])
        return white[0], white[1:]

    def viewpoint(self, pose: ops.Pose) -> tuple[jax.Array, jax.Array]:
        """The head's rotation in a picture that is levelled on it, and the share that each of the turns has in it."""
        toward = ops.pose_to_rotation(pose)[2]
        across = safe.unit(jnp.array([toward[2], 0, -toward[0]]), np.eye(3)[0])
        turns = np.array(self.config.turns_deg, np.float32)
        turn = jnp.clip(jnp.rad2deg(safe.arctan2(toward[0], toward[2])), turns[0], turns[-1])
        shares = jnp.maximum(1 - jnp.abs(turn - turns) / (turns[1] - turns[0]), 0)
        return jnp.stack([across, jnp.cross(toward, across), toward]), shares


def foreshortening(rotation: jax.Array) -> jax.Array:
    return jnp.array([[jnp.maximum(rotation[0, 0], 0.5), 1]])
