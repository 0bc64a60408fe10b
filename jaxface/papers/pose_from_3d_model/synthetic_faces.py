"""Random people from a morphable face, and their points as a camera would see them."""

from dataclasses import dataclass

import jax
import numpy as np

from jaxface.data.ict import MorphableShape
from jaxface.ops.two_step_pose import Angles

_EXPRESSIONS_AT_ONCE = 0.15


@dataclass(frozen=True)
class Flaws:
    """What parts a real frontal photo's points from the person's neutral shape."""

    pitch_deg: float = 0
    yaw_deg: float = 0
    noise_cm: float = 0
    jaw_noise_cm: float = 0
    """Standard deviations."""
    expression: float = 0
    """The most weight that an expression mode gets."""


def draw_people(rng: np.random.Generator, face: MorphableShape, count: int) -> np.ndarray:
    """Neutral shapes (count, 68, 3)."""
    return (face.neutral + np.tensordot(rng.normal(size=(count, len(face.identity))), face.identity, 1)).astype("f")


def project(shapes: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """Parallel projections (N, points, 2) with y down, at the paper's angles (N, 3)."""
    rotations = np.asarray(_rotations(Angles(*np.asarray(angles.T, np.float32))))
    return np.einsum("nij,npj->npi", rotations[:, :2], shapes) * np.asarray([1, -1], np.float32)


def frontal_points(rng: np.random.Generator, face: MorphableShape, people: np.ndarray, flaws: Flaws) -> np.ndarray:
    size = len(people), len(face.expression)
    weights = flaws.expression * rng.random(size) * (rng.random(size) < _EXPRESSIONS_AT_ONCE)
    angles = rng.normal(0, [flaws.pitch_deg, flaws.yaw_deg, 0], (len(people), 3))
    points = project(people + np.tensordot(weights, face.expression, 1), angles)
    noise = np.where(np.arange(68) < 17, flaws.jaw_noise_cm, flaws.noise_cm)[:, None]
    return (points + rng.normal(0, noise, points.shape)).astype(np.float32)


_rotations = jax.jit(jax.vmap(Angles.rotation))
