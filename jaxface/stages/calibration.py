"""The fitted numbers that turn the stages' raw evidence into scores and confidences."""

from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

import jax
import jax.numpy as jnp

from jaxface import ops

NEAR = 0.04
"""A point's confidence is the chance that it lies within this share of the face's side from its place."""
LEAST_CONFIDENCE = 0.15
"""A fit that expects fewer than ten of its 68 points to be near their places is no face."""

_DISBELIEF = -50.0


def doubt(confidence: Any, xp: ModuleType = jnp) -> Any:
    """0 while most points are believed."""
    return xp.maximum(1 - 2 * confidence, 0)


@dataclass(frozen=True)
class Calibration:
    """`train/constants.py` fits these on held-out photos, and `train/mouth_constraint.py` those of the mouth."""

    detector_slope: float = field(metadata={"stored_as": "score.detector_slope"})
    logit_slope: float = field(metadata={"stored_as": "score.logit_slope"})
    offset: float = field(metadata={"stored_as": "score.offset"})
    confidence_slope: float = field(metadata={"stored_as": "confidence.slope"})
    even_spread: float = field(metadata={"stored_as": "confidence.even_spread"})
    """The spread of a point's map, as a share of the face's side, at which its confidence is 0.5."""
    closed_below: float = field(metadata={"stored_as": "mouth.closed_below"})
    open_above: float = field(metadata={"stored_as": "mouth.open_above"})
    sure_from: float = field(metadata={"stored_as": "mouth.sure_from"})
    doubt_slope: float = field(default=0.0, metadata={"stored_as": "score.doubt_slope"})
    """What a low landmark confidence takes from the refiners' belief."""

    @property
    def constraint(self) -> ops.MouthConstraint:
        return ops.MouthConstraint(self.closed_below, self.open_above, sure_from=self.sure_from)

    def belief(self, face_logit: jax.Array, confidence: jax.Array) -> jax.Array:
        """The refiners' logit, given their points' mean confidence. No detector outweighs a fit that fell apart."""
        return jnp.where(confidence < LEAST_CONFIDENCE, _DISBELIEF, face_logit - self.doubt_slope * doubt(confidence))

    def score(self, detector_score: Any, face_logit: Any, xp: ModuleType = jnp) -> Any:
        """The detector's and the refiners' evidence as the chance of a face. `xp` is `numpy` on the host."""
        evidence = self.detector_slope * detector_score + self.logit_slope * face_logit - self.offset
        return 0.5 + 0.5 * xp.tanh(evidence / 2)

    def confidence(self, variance: jax.Array) -> jax.Array:
        return jax.nn.sigmoid(-self.confidence_slope * jnp.log(jnp.sqrt(variance + 1e-8) / self.even_spread))
