"""Whether the mouth can be seen."""

from dataclasses import field
from typing import ClassVar

import jax
import jax.numpy as jnp

from jaxface import ops
from jaxface.io.columns import Column
from jaxface.models.visibility import MouthVisibility
from jaxface.ops.meshes import on_any_mesh
from jaxface.stages.protocols import Face, Outputs
from jaxface.stages.pytrees import STATIC, pytree

_OUTER_LIPS, _EYES = slice(48, 60), slice(36, 48)


@pytree
class VisibilityHead:
    """A network's look at the mouth, joined with how much less sure the refiners were of the lips than of the eyes."""

    network: MouthVisibility
    doubt_slope: float = field(metadata=STATIC)
    offset: float = field(metadata=STATIC)
    smoothing: ClassVar = 1.0
    columns: ClassVar = (Column("mouth_visible", ("mouth_visible",), digits=3),)

    @on_any_mesh
    def __call__(self, face: Face) -> Outputs:
        config = self.network.config
        seen = self.network(face.crop(config.size, margin=config.margin, around=_OUTER_LIPS)[None])[0]
        logit = seen - self.doubt_slope * doubt_of_lips(face.landmark_confidence) + self.offset
        return {"mouth_visible": jax.nn.sigmoid(logit)}


def doubt_of_lips(confidence: jax.Array) -> jax.Array:
    """In logits. Blur or a small face lowers the confidence of all points, and leaves this as it was."""
    logits = jax.scipy.special.logit(jnp.clip(confidence, 1e-4, 1 - 1e-4))
    return logits[_EYES].mean() - logits[ops.MOUTH].mean()
