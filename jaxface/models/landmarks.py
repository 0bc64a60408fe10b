"""One stage of the landmark cascade: an encoder and decoder that give a map for each point."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from jaxface import ops
from jaxface.models import folded_resnet
from jaxface.models.axes import fold_pixels
from jaxface.models.layers import Down, Up

STRIDE = 4


@dataclass(frozen=True)
class StageConfig:
    size: int
    """The crop's side in pixels, a multiple of its deepest level's stride."""
    margin: float
    """The crop's side over that of the face's view."""
    widths: tuple[int, ...]
    depths: tuple[int, ...]
    """Of the levels at strides 4, 8, 16 and, except in a `ResNetStage`, 32."""
    map_width: int
    mouth_only: bool = False
    """Look at the mouth and give its 20 points, instead of all 68."""

    @property
    def points(self) -> slice | np.ndarray:
        return ops.MOUTH if self.mouth_only else slice(0, 68)

    @property
    def whole_face(self) -> bool:
        return not self.mouth_only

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
        self.config, widths = config, config.widths
        self.encoder = nnx.List(self.build_encoder(rngs))
        steps = zip(widths[:0:-1], widths[-2::-1], (*widths[-2:0:-1], config.map_width), strict=True)
        self.decoder = nnx.List([Up(*step, rngs=rngs) for step in steps])
        count, cells = len(np.arange(68)[config.points]), config.size // STRIDE
        self.maps = nnx.Linear(config.map_width, count, use_bias=False, rngs=rngs)
        self.prior = nnx.Param(jnp.zeros((1, cells, cells, count)))
        self.classify = nnx.Linear(widths[-1] + widths[-2], 4, rngs=rngs)

    def build_encoder(self, rngs: nnx.Rngs) -> list[Any]:
        widths = self.config.widths
        return [Down(*level, rngs=rngs) for level in zip((12, *widths[:-1]), widths, self.config.depths, strict=True)]

    def __call__(self, crops: jax.Array) -> StageOutput:
        x = jax.nn.standardize(fold_pixels(crops, 2), axis=(1, 2, 3), epsilon=1e-3)
        *finer, deepest = [x := level(x) for level in self.encoder]
        decoded = [x := up(x, skipped) for up, skipped in zip(self.decoder, finer[::-1], strict=True)]
        maps = self.maps(decoded[-1]) + self.prior[...]
        points = STRIDE * (jax.vmap(ops.soft_argmax)(maps) + 0.5) - 0.5
        logits = self.classify(jnp.concatenate([deepest.mean(axis=(1, 2)), decoded[0].mean(axis=(1, 2))], axis=-1))
        return StageOutput(points, logits[:, 0], logits[:, 1:], maps)


class ResNetStage(LandmarkStage):
    """A stage whose encoder is the first levels of a ResNet, so that it can start from ImageNet weights."""

    def build_encoder(self, rngs: nnx.Rngs) -> list[Any]:
        return folded_resnet.levels(self.config.depths, rngs)
