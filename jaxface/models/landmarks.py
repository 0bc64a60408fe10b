"""One stage of the landmark cascade: an encoder and decoder that give a map for each point."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx

from jaxface import ops
from jaxface.models.layers import Down, Up, fold_pixels

STRIDE = 4


@dataclass(frozen=True)
class StageConfig:
    size: int
    """The crop's side in pixels, a multiple of 32."""
    margin: float
    """The crop's side over that of the face's view."""
    widths: tuple[int, int, int, int]
    depths: tuple[int, int, int, int]
    map_width: int
    mouth_only: bool = False
    """Look at the mouth and give its 20 points, instead of all 68."""

    @property
    def points(self) -> slice:
        return ops.MOUTH if self.mouth_only else slice(0, 68)

    def view(self, shape: jax.Array) -> ops.View:
        """Where this stage looks, before the margin, given the shape so far."""
        return ops.mouth_view(shape) if self.mouth_only else ops.face_view(shape)


class StageOutput(NamedTuple):
    points: jax.Array
    """In the crop's pixels."""
    face_logit: jax.Array
    mouth_logits: jax.Array
    """Closed, parted, open."""
    maps: jax.Array
    """The logits (rows, columns, points) whose means are the points."""


class LandmarkStage(nnx.Module):
    """RGB crops (batch, size, size, 3) from 0 to 1 in."""

    def __init__(self, config: StageConfig, *, rngs: nnx.Rngs) -> None:
        self.config = config
        at4, at8, at16, at32 = config.widths
        levels = zip((12, at4, at8, at16), config.widths, config.depths, strict=True)
        self.encoder = nnx.List([Down(*level, rngs=rngs) for level in levels])
        self.decoder = nnx.List(
            [Up(at32, at16, rngs=rngs), Up(at16, at8, rngs=rngs), Up(at8, at4, config.map_width, rngs=rngs)]
        )
        count, cells = len(range(68)[config.points]), config.size // STRIDE
        self.maps = nnx.Linear(config.map_width, count, use_bias=False, rngs=rngs)
        self.prior = nnx.Param(jnp.zeros((1, cells, cells, count)))
        self.classify = nnx.Linear(at32 + at16, 4, rngs=rngs)

    def __call__(self, crops: jax.Array) -> StageOutput:
        x = jax.nn.standardize(fold_pixels(crops, 2), axis=(1, 2, 3), epsilon=1e-3)
        at4, at8, at16, at32 = [x := down(x) for down in self.encoder]
        at16 = self.decoder[0](at32, at16)
        at8 = self.decoder[1](at16, at8)
        at4 = self.decoder[2](at8, at4)
        maps = self.maps(at4) + self.prior[...]
        points = STRIDE * (jax.vmap(ops.soft_argmax)(maps) + 0.5) - 0.5
        logits = self.classify(jnp.concatenate([at32.mean(axis=(1, 2)), at16.mean(axis=(1, 2))], axis=-1))
        return StageOutput(points, logits[:, 0], logits[:, 1:], maps)
