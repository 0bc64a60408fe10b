"""Whether a candidate is a face, judged with what surrounds it: hair, neck and shoulders."""

from dataclasses import dataclass

import jax
from flax import nnx

from jaxface.models import folded_resnet
from jaxface.models.axes import fold_pixels

SIZE = 64


@dataclass(frozen=True)
class VerifierConfig:
    depths: tuple[int, int, int] = (2, 2, 2)
    """Of the ResNet's first three levels."""


class Verifier(nnx.Module):
    """Patches (batch, 64, 64, 3) from 0 to 1 in, a logit for each out."""

    def __init__(self, config: VerifierConfig, *, rngs: nnx.Rngs) -> None:
        self.config = config
        self.encoder = nnx.List(folded_resnet.levels(config.depths, rngs))
        self.classify = nnx.Linear((SIZE // 16) ** 2 * 256, 1, kernel_init=nnx.initializers.normal(0.1), rngs=rngs)

    def __call__(self, patches: jax.Array) -> jax.Array:
        x = jax.nn.standardize(fold_pixels(patches, 2), axis=(1, 2, 3), epsilon=1e-3)
        for level in self.encoder:
            x = level(x)
        return self.classify(x.reshape(len(x), -1) / 16)[:, 0]
