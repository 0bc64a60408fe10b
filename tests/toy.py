"""A task that trains in a second: is the left half of a picture brighter than the right?"""

from dataclasses import dataclass

import numpy as np
from flax import nnx

from jaxface import ops
from jaxface.models.layers import ConvNorm
from jaxface.training.predict import predict


@dataclass(frozen=True)
class ToyConfig:
    width: int = 8


class ToyNet(nnx.Module):
    def __init__(self, config: ToyConfig, *, rngs):
        self.config = config
        self.trunk = nnx.Sequential(ConvNorm(1, 8, rngs=rngs), ConvNorm(8, config.width, stride=2, rngs=rngs))
        self.head = nnx.Linear(4 * config.width, 2, rngs=rngs)

    def __call__(self, images):
        return self.head(self.trunk(images).reshape(len(images), -1))


def examples(rng, size):
    labels, images = rng.integers(2, size=size), rng.integers(0, 150, (size, 4, 4, 1), np.uint8)
    images[labels == 1, :, :2] += 100
    return {"images": images, "shares": np.eye(2, dtype=np.float32)[labels]}


@dataclass
class ToyTask:
    trouble: str = ""
    """What goes wrong from the 26th batch on: "stop" or "nan"."""
    drawn: int = 0

    def build(self, rngs):
        return ToyNet(ToyConfig(), rngs=rngs)

    def batch(self, rng, size):
        self.drawn += 1
        batch = examples(rng, size)
        if self.drawn > 25 and self.trouble == "stop":
            raise InterruptedError
        if self.drawn > 25 and self.trouble == "nan":
            batch["shares"] *= np.nan
        return batch

    def loss(self, model, batch):
        return {"label": ops.soft_cross_entropy(model(batch["images"] / 255), batch["shares"]).mean()}

    def validate(self, model):
        batch = examples(np.random.default_rng(99), 100)
        return {"score": -float(ops.soft_cross_entropy(predict(model, batch["images"]), batch["shares"]).mean())}
