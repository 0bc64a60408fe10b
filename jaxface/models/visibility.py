"""Whether a mouth can be seen, or a mask, a hand or something else is in front of it."""

from dataclasses import dataclass

import jax
from flax import nnx

from jaxface.models.axes import fold_pixels
from jaxface.models.layers import ConvNorm, Down


@dataclass(frozen=True)
class VisibilityConfig:
    size: int = 32
    margin: float = 0.66
    """The crop's side over the face's, around `ops.mouth_view`."""
    widths: tuple[int, int, int] = (24, 32, 64)


class MouthVisibility(nnx.Module):
    """RGB crops (batch, size, size, 3) from 0 to 1 in; the logit that each mouth is visible out."""

    def __init__(self, config: VisibilityConfig, *, rngs: nnx.Rngs) -> None:
        self.config = config
        first, second, third = config.widths
        self.stem = ConvNorm(12, first, rngs=rngs)
        self.levels = nnx.List([Down(first, second, 2, rngs=rngs), Down(second, third, 2, rngs=rngs)])
        self.classify = nnx.Linear(third, 1, rngs=rngs)

    def __call__(self, crops: jax.Array) -> jax.Array:
        x = self.stem(jax.nn.standardize(fold_pixels(crops, 2), axis=(1, 2, 3), epsilon=1e-3))
        for level in self.levels:
            x = level(x)
        return self.classify(x.mean(axis=(1, 2)))[:, 0]
