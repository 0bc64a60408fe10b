"""The arguments that the scripts in `train/` take."""

import argparse
import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from flax import nnx

from jaxface.training.batches import Mixture
from jaxface.training.loop import train
from jaxface.training.task import Placement, Task, TrainConfig

log = logging.getLogger("jaxface.training")

Passes = Sequence[tuple[int, float]]
"""The steps and the learning rate of each pass."""
Records = TypeVar("Records")

_QUICK_STEPS, _QUICK_BATCH, _QUICK_RECORDS = 2, 4, 24


@dataclass(frozen=True)
class Arguments:
    data: Path
    out: Path
    quick: bool
    steps: int | None
    learning_rate: float | None
    start_from: str | None
    seed: int | None
    mixed_precision: bool | None
    stage: str = ""

    @property
    def placement(self) -> Placement:
        return Placement(mixed_precision=self.mixed_precision)

    def few(self, records: Records, count: int = _QUICK_RECORDS) -> Records:
        """All of a list or an array; in a quick run, `count` from all over it."""
        listed: Any = records
        return listed[:: max(1, len(listed) // count)][:count] if self.quick else records

    def filled(self, mixture: Mixture[Any]) -> Mixture[Any]:
        """A quick run goes without the pools that its few records left empty. Any other run needs them all."""
        if not self.quick and (empty := [index for index, (_, pool) in enumerate(mixture) if not len(pool)]):
            raise ValueError(f"{self.data} gives no examples for pool {empty[0] + 1} of {len(mixture)}")
        return [(share, pool) for share, pool in mixture if len(pool)]

    def change(self, config: TrainConfig) -> TrainConfig:
        """The script's config with the user's changes."""
        if self.quick:
            config = replace(config, steps=_QUICK_STEPS, batch_size=_QUICK_BATCH, compare_from=0)
        changes = {name: getattr(self, name) for name in ("steps", "learning_rate", "start_from", "seed")}
        return replace(config, **{name: value for name, value in changes.items() if value is not None})

    def train(self, task: Task, config: TrainConfig, earlier: Passes = (), start: nnx.Module | None = None) -> Path:
        """Run the `earlier` passes and then `config`'s, each from the best weights of the one before.

        `--start-from` and `--quick` leave out the earlier ones. Returns the path of the weights.
        """
        last = self.change(config)
        for index, (steps, rate) in enumerate(() if self.start_from or self.quick else earlier):
            this = replace(last, steps=steps, learning_rate=rate, seed=last.seed + 1 + index)  # other batches
            weights = train(task, this, self.out.with_name(f"{self.out.name}-{index + 1}"), self.placement, start=start)
            last = replace(last, start_from=str(weights))
        return train(task, last, self.out, self.placement, start=start)


def base_parser(description: str | None) -> argparse.ArgumentParser:
    """A parser of `--data`, `--out` and `--quick`. Also turns on the progress log."""
    logger = logging.getLogger("jaxface")
    logger.handlers, logger.propagate = [logging.StreamHandler()], False
    logger.setLevel(logging.INFO)
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds the data sets")
    parser.add_argument("--out", type=Path, required=True, help="the run's folder; an existing run is resumed")
    parser.add_argument("--quick", action="store_true", help="the same code on little data, to check that it runs")
    return parser


def parse_arguments(description: str | None, *, stages: Sequence[str] = (), default: str = "") -> Arguments:
    """The command line of a script that trains one shipped model."""
    parser = base_parser(description)
    if stages:
        parser.add_argument("stage", choices=stages, nargs="?" if default else None, default=default)
    parser.add_argument("--steps", type=int)
    parser.add_argument("--learning-rate", type=float)
    parser.add_argument("--start-from", help="a weights file to start from, such as the shipped one")
    parser.add_argument("--seed", type=int, help="of the batches; a further pass needs its own, or it repeats them")
    parser.add_argument("--mixed-precision", action=argparse.BooleanOptionalAction, help="by default only on GPUs")
    return Arguments(**vars(parser.parse_args()))
