"""What a race is, and running races in rounds."""

import functools
import math
import time
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

import jaxface
from suite.peers import run_operation
from suite.results import Results, add_round

Figures = Mapping[str, float]
Tools = dict[str, Callable[[], Figures]]
"""By name; each call takes one turn. Its figures hold `seconds`."""


@dataclass(frozen=True)
class Setting:
    work: Path
    """An empty folder."""
    cache: Path
    """For compiled code."""
    data: Path | None
    peers: Path | None
    """Their Python."""
    released: str | None
    """A commit."""
    quick: bool
    only_aims: bool
    """Leave out the tools that no aim names."""

    @functools.cached_property
    def mean_face(self) -> np.ndarray:
        return np.asarray(jaxface.load().networks.pose.mean[...])

    def peer(self, name: str, inputs: dict, *, runs: int, items: int = 1) -> Callable[[], Figures]:
        """A turn of an operation in `peers/operations.py`. Its times are for one of the `items` in a run."""

        def turn() -> Figures:
            seconds, cpu_seconds = np.divide(run_operation(self.peers, name, inputs, 1 if self.quick else runs), items)
            return {"seconds": np.median(seconds), "cpu_seconds": cpu_seconds.mean(), "best_seconds": seconds.min()}

        return turn


class Race(NamedTuple):
    items: int
    ours: Tools
    theirs: Tools
    once: bool = False
    """One round will do when time is short."""


def run_races(
    entries: Mapping[str, Callable[[Setting], Race]],
    setting: Setting,
    results: Results,
    rounds: int,
    deadline: float = math.inf,
) -> Iterator[str]:
    """Adds a row for each tool to `results`, and gives a race's name after each of its rounds.

    Each race has a first round. It has a further one only if that should end before `deadline`, on the monotonic clock.
    """
    races, took = {}, {}
    for first in (True, *[False] * (rounds - 1)):
        for name in entries if first else list(races):
            if not first and (time.monotonic() + took[name] > deadline or (races[name].once and deadline < math.inf)):
                continue
            with _noting(results, name):
                race = entries[name](setting) if first else races.pop(name)
                started = time.monotonic()
                turns = {tool: turn() for tool, turn in (race.ours | race.theirs).items()}
                races[name], took[name] = race, time.monotonic() - started
                for tool, figures in turns.items():
                    row = {"name": name, "tool": tool, "ours": tool in race.ours, "items": race.items}
                    add_round(results["races"].setdefault(f"{name} {tool}", row), figures)
            yield name


@contextmanager
def _noting(results: Results, name: str) -> Iterator[None]:
    """One race's error must not cost the others."""
    try:
        yield
    except Exception as error:
        traceback.print_exc()
        results["failed"][name] = f"{type(error).__name__}: {' '.join(str(error).split())[-200:]}"
