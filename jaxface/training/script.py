"""The arguments that the scripts in `train/` take."""

import argparse
import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from jaxface.training.task import TrainConfig


@dataclass(frozen=True)
class Arguments:
    data: Path
    out: Path
    steps: int | None
    learning_rate: float | None
    start_from: str | None
    stage: str = ""

    def change(self, config: TrainConfig) -> TrainConfig:
        """The script's config with the user's changes."""
        changes = {name: getattr(self, name) for name in ("steps", "learning_rate", "start_from")}
        return replace(config, **{name: value for name, value in changes.items() if value is not None})


def parse_arguments(description: str | None, *, stages: Sequence[str] = ()) -> Arguments:
    """Read the command line, and turn on the progress log."""
    parser = argparse.ArgumentParser(description=description)
    if stages:
        parser.add_argument("stage", choices=stages)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds the data sets")
    parser.add_argument("--out", type=Path, required=True, help="the run's folder; an existing run is resumed")
    parser.add_argument("--steps", type=int)
    parser.add_argument("--learning-rate", type=float)
    parser.add_argument("--start-from", help="a weights file to start from, such as the shipped one")
    logger = logging.getLogger("jaxface")
    logger.addHandler(logging.StreamHandler())
    logger.setLevel(logging.INFO)
    logger.propagate = False
    return Arguments(**vars(parser.parse_args()))
