"""The arguments that every script in `train/` takes."""

import argparse
import dataclasses
import logging
from pathlib import Path

from jaxface.training.task import TrainConfig


def parse_arguments(description: str | None, config: TrainConfig) -> tuple[Path, Path, TrainConfig]:
    """The data folder, the run folder and `config` with the user's changes. Turns on the progress log."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds the data sets")
    parser.add_argument("--out", type=Path, required=True, help="the run's folder; an existing run is resumed")
    parser.add_argument("--steps", type=int, default=config.steps)
    parser.add_argument("--learning-rate", type=float, default=config.learning_rate)
    parser.add_argument("--start-from", help="a weights file to start from, such as the shipped one")
    changes = vars(parser.parse_args())
    logger = logging.getLogger("jaxface")
    logger.addHandler(logging.StreamHandler())
    logger.setLevel(logging.INFO)
    logger.propagate = False
    return changes.pop("data"), changes.pop("out"), dataclasses.replace(config, **changes)
