"""The `train` and `evaluate` commands."""

import logging
import shlex
from pathlib import Path
from typing import Any

import jax

from jaxface.cli.libraries import set_up_libraries
from jaxface.cli.printing import say
from jaxface.training.own.detector import train_detector
from jaxface.training.own.evaluation import evaluate
from jaxface.training.own.expression import train_expression
from jaxface.training.own.landmarks import train_landmarks
from jaxface.training.own.recipe import Options

_RECIPES = {"expression": train_expression, "landmarks": train_landmarks, "detector": train_detector}


class _Say(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if jax.process_index() == 0:
            say(record.getMessage())


def _prepare() -> None:
    set_up_libraries()
    logger = logging.getLogger("jaxface")
    logger.handlers, logger.propagate = [_Say()], False
    logger.setLevel(logging.INFO)


def run_training(task: str, data: Path, out: Path, options: Options) -> int:
    _prepare()
    try:
        _RECIPES[task](data, out, options)
    except KeyboardInterrupt:
        say("interrupted; the same command resumes from the last checkpoint")
        return 130
    except FloatingPointError as error:
        say(f"error: {error}. Try a lower --learning-rate in a new folder.")
        return 1
    logging.getLogger("jaxface").info(f"Done. Use it with: jaxface analyze INPUT --{task} {shlex.quote(str(out))}")
    return 0


def run_evaluation(run: Path, data: Path, out: Path) -> None:
    _prepare()
    results: dict[str, Any] = evaluate(run, data, out)
    for name, value in results.items():
        parts = value.items() if isinstance(value, dict) else [("", value)]
        for part, number in parts:
            if type(number) in (int, float) and name != "format_version":
                print(f"{f'{name} {part}':32}{round(number, 2):>8}")
    if results["trained_on_this_data"]:
        say("The run was trained on these photos, so new ones will score worse.")
    say(f"results.json and the pictures are in {out}.")
