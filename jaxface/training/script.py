"""The arguments that the scripts in `train/` take."""

import argparse
import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from jaxface.training.task import Placement, TrainConfig

log = logging.getLogger("jaxface.training")


@dataclass(frozen=True)
class Arguments:
    data: Path
    out: Path
    steps: int | None
    learning_rate: float | None
    start_from: str | None
    seed: int | None
    mixed_precision: bool | None
    stage: str = ""

    @property
    def placement(self) -> Placement:
        return Placement(mixed_precision=self.mixed_precision)

    def change(self, config: TrainConfig) -> TrainConfig:
        """The script's config with the user's changes."""
        changes = {name: getattr(self, name) for name in ("steps", "learning_rate", "start_from", "seed")}
        return replace(config, **{name: value for name, value in changes.items() if value is not None})


def base_parser(description: str | None) -> argparse.ArgumentParser:
    """A parser of `--data` and `--out`. Also turns on the progress log."""
    logger = logging.getLogger("jaxface")
    logger.handlers, logger.propagate = [logging.StreamHandler()], False
    logger.setLevel(logging.INFO)
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds the data sets")
    parser.add_argument("--out", type=Path, required=True, help="the run's folder; an existing run is resumed")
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


def experiment_parser(description: str | None) -> argparse.ArgumentParser:
    """The command line of a script that runs a paper's experiment."""
    parser = base_parser(description)
    parser.add_argument("--quick", action="store_true", help="the same code on little data, to check that it runs")
    return parser
