"""A stage of the landmark cascade for one eye and its brow."""

from dataclasses import dataclass

import jax
import numpy as np
from flax import nnx

from jaxface import ops
from jaxface.models.landmarks import LandmarkStage, StageConfig

EYE = np.r_[17:22, 36:42]
"""The brow and eye on the picture's left. The other pair is seen in a mirror."""
OTHER_EYE = ops.MIRROR[EYE]


@dataclass(frozen=True)
class EyeConfig(StageConfig):
    @property
    def points(self) -> np.ndarray:
        return EYE

    @property
    def whole_face(self) -> bool:
        return False

    def view(self, shape: jax.Array, points: np.ndarray = EYE) -> ops.View:
        return ops.face_view(shape)._replace(centre=shape[points].mean(axis=0))


class EyeStage(LandmarkStage):
    """Only its points and maps are trained."""

    def __init__(self, config: EyeConfig, *, rngs: nnx.Rngs) -> None:
        super().__init__(config, rngs=rngs)
