"""The fitted numbers that turn the stages' raw evidence into scores and confidences."""

from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

import jax
import jax.numpy as jnp

from jaxface import ops

NEAR = 0.04
"""A point's confidence is the chance that it lies within this share of the face's side from its place."""


@dataclass(frozen=True)
class Calibration:
    """`train/constants.py` fits the first five on held-out photos, and `train/mouth_constraint.py` the others."""

    detector_slope: float = field(metadata={"stored_as": "score.detector_slope"})
    logit_slope: float = field(metadata={"stored_as": "score.logit_slope"})
    offset: float = field(metadata={"stored_as": "score.offset"})
    """It puts a score of 0.5 at about one false box in twenty photos."""
    confidence_slope: float = field(metadata={"stored_as": "confidence.slope"})
    even_spread: float = field(metadata={"stored_as": "confidence.even_spread"})
    """The spread of a point's map, as a share of the face's side, at which its confidence is 0.5."""
    closed_below: float = field(metadata={"stored_as": "mouth.closed_below"})
    open_above: float = field(metadata={"stored_as": "mouth.open_above"})
    sure_from: float = field(metadata={"stored_as": "mouth.sure_from"})

    @property
    def constraint(self) -> ops.MouthConstraint:
        return ops.MouthConstraint(self.closed_below, self.open_above, sure_from=self.sure_from)

    def score(self, detector_score: Any, face_logit: Any, xp: ModuleType = jnp) -> Any:
        """The detector's and the refiners' evidence as one number from 0 to 1. `xp` is `numpy` on the host."""
        evidence = self.detector_slope * detector_score + self.logit_slope * face_logit - self.offset
        return 0.5 + 0.5 * xp.tanh(evidence / 2)

    def confidence(self, variance: jax.Array) -> jax.Array:
        return jax.nn.sigmoid(-self.confidence_slope * jnp.log(jnp.sqrt(variance + 1e-8) / self.even_spread))
