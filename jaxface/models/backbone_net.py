"""Expression from colour crops, by an ImageNet backbone."""

from dataclasses import dataclass

import jax
from flax import nnx

from jaxface.models.backbones import BACKBONES
from jaxface.models.layers import freeze

FEATURE_WIDTH = 256


@dataclass(frozen=True)
class BackboneConfig:
    """Chooses a `BackboneNet`. `backbone` is `resnet18`, `resnet34`, `inception_v3` or `vgg16`."""

    classes: tuple[str, ...]
    backbone: str
    crop_size: int
    frozen_stages: int = 4
    """Of the backbone's five, those that training leaves as they are."""


class BackboneNet(nnx.Module):
    """RGB crops (batch, size, size, 3) from 0 to 1 in, class logits out."""

    def __init__(self, config: BackboneConfig, *, rngs: nnx.Rngs) -> None:
        self.config, self.backbone = config, BACKBONES[config.backbone].build(rngs)
        for stage in self.backbone.stages[: config.frozen_stages]:
            freeze(stage)
        self.add_classifier(rngs)

    def add_classifier(self, rngs: nnx.Rngs) -> None:
        """New weights for the expression's own feature and its softmax."""
        self.feature = nnx.Linear(self.backbone.width, FEATURE_WIDTH, rngs=rngs)
        self.classify = nnx.Linear(FEATURE_WIDTH, len(self.config.classes), rngs=rngs)

    @property
    def crop_shape(self) -> tuple[int, ...]:
        return self.config.crop_size, self.config.crop_size, 3

    @property
    def shared_width(self) -> int:
        return self.backbone.width

    def __call__(self, crops: jax.Array) -> jax.Array:
        return self.late(self.early(crops))[0]

    def early(self, crops: jax.Array) -> jax.Array:
        """The frozen stages, whose output may be cached. Their batch statistics are frozen too."""
        if not self.config.frozen_stages:
            return crops
        backbone = nnx.clone(self.backbone)
        backbone.eval()
        return backbone(crops, stop=self.config.frozen_stages)

    def late(self, early: jax.Array) -> tuple[jax.Array, jax.Array]:
        """The logits, and the features (batch, `shared_width`) that another task may share."""
        shared = self.backbone(early, start=self.config.frozen_stages).mean(axis=(1, 2))
        return self.classify(jax.nn.relu(self.feature(shared))), shared
