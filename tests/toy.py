"""A task that trains in a second: is the left half of a picture brighter than the right?"""

import argparse
import os
import signal
import sys
from dataclasses import dataclass, field
from pathlib import Path

import jax
import numpy as np
from flax import nnx

from jaxface import ops
from jaxface.models.layers import ConvNorm
from jaxface.runtime.batching import predict
from jaxface.training.loop import train
from jaxface.training.processes import join_processes
from jaxface.training.task import Placement, TrainConfig

# No number of devices above one divides this batch.
CONFIG = TrainConfig(steps=60, batch_size=15, learning_rate=0.02, checkpoint_every=20)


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
    """What goes wrong at step 26: "stop" or "nan"."""
    drawn: list[int] = field(default_factory=list)

    def build(self, rngs):
        return ToyNet(ToyConfig(), rngs=rngs)

    def batch(self, rng, size):
        self.drawn.append(step := rng.bit_generator.seed_seq.entropy[1])
        batch = examples(rng, size)
        if step == 26 and self.trouble == "stop":
            raise InterruptedError
        if step == 26 and self.trouble == "nan":
            batch["shares"] *= np.nan
        return batch

    def loss(self, model, batch):
        return {"label": ops.soft_cross_entropy(model(batch["images"] / 255), batch["shares"]).mean()}

    def validate(self, model):
        return {"score": -float(self.errors(model).mean())}

    def errors(self, model):
        batch = examples(np.random.default_rng(99), 100)
        return np.asarray(ops.soft_cross_entropy(predict(model, batch["images"]), batch["shares"]))


def die_at_rename(ending):
    """Be killed just as the file or checkpoint with this ending was to be put in place."""

    def watch(event, arguments):
        if event == "os.rename" and str(arguments[1]).endswith(ending):
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(watch)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("runs", nargs="+", type=Path, help="one named `sharded` shards its parameters")
    parser.add_argument("--devices", type=int, default=1)
    parser.add_argument("--join", nargs=2)
    parser.add_argument("--die-at")
    arguments = parser.parse_args()
    if arguments.join:
        join_processes(arguments.join[0], 2, int(arguments.join[1]))
    if arguments.die_at:
        die_at_rename(arguments.die_at)
    assert jax.device_count() == arguments.devices
    for run in arguments.runs:
        train(ToyTask(), CONFIG, run, Placement(shard_parameters=run.name == "sharded"))
