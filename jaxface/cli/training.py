"""The `train` and `evaluate` commands."""

import logging
import shlex
from functools import partial
from pathlib import Path
from typing import Any

import jax

from jaxface.cli.libraries import set_up_libraries
from jaxface.cli.printing import say
from jaxface.training.contest import Outcome
from jaxface.training.options import Options
from jaxface.training.run_evaluation import evaluate
from jaxface.training.tasks.detector.own_data import train_detector
from jaxface.training.tasks.expression.own_data import train_expression
from jaxface.training.tasks.expression.own_options import ExpressionOptions
from jaxface.training.tasks.landmarks.own_data import train_landmarks


class _Say(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if jax.process_index() == 0:
            say(record.getMessage())


def _prepare() -> None:
    set_up_libraries()
    logger = logging.getLogger("jaxface")
    logger.handlers, logger.propagate = [_Say()], False
    logger.setLevel(logging.INFO)


def run_training(task: str, data: Path, out: Path, options: Options, choices: ExpressionOptions) -> int:
    if task != "expression" and (given := [name for name, value in vars(choices).items() if value is not None]):
        raise ValueError(f"--{given[0].replace('_', '-')} is only for `jaxface train expression`")
    expression = partial(train_expression, choices=choices)
    recipes = {"expression": expression, "landmarks": train_landmarks, "detector": train_detector}
    _prepare()
    try:
        outcome = recipes[task](data, out, options)
    except KeyboardInterrupt:
        say("interrupted; the same command resumes from the last checkpoint")
        return 130
    except FloatingPointError as error:
        say(f"error: {error}. Try a lower --learning-rate in a new folder.")
        return 1
    endings = {
        Outcome.BETTER: f"Done. Use it with: jaxface analyze INPUT --{task} {shlex.quote(str(out))}",
        Outcome.UNCHANGED: f"Training did not help on the validation photos, so {out} keeps the starting weights.",
        Outcome.NO_BETTER: f"Training did not help on the validation photos: {out} shows no clear gain there.",
    }
    logging.getLogger("jaxface").info(endings[outcome])
    return 0


def run_evaluation(run: Path, data: Path, out: Path) -> None:
    _prepare()
    results: dict[str, Any] = evaluate(run, data, out)
    own, shipped = _numbers(results), _numbers(results.get("shipped", {}))
    if shipped:
        print(f"{'':32}{'this run':>8}{'shipped':>10}")
    for name, number in own.items():
        print(f"{name:32}{number:>8}" + (f"{shipped[name]:>10}" if name in shipped else ""))
    if results["trained_on_this_data"]:
        say("The run was trained on these photos, so new ones will score worse.")
    say(f"results.json and the pictures are in {out}.")


def _numbers(results: dict[str, Any]) -> dict[str, float]:
    return {
        f"{name} {part}": round(number, 2)
        for name, value in results.items()
        for part, number in (value.items() if isinstance(value, dict) else [("", value)])
        if name != "shipped" and type(number) in (int, float)
    }
