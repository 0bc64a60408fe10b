"""Measuring the cases on one side, or on several in alternation. Each round has new processes.

Where a process's memory and threads happen to lie changes its times, so calls in one process do not vary enough to
judge by. A round therefore gives one value.
"""

import argparse
import json
import math
import os
import select
import subprocess
import sys
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from suite.results import Row, add_round, label, matches, may_match, new_results, precision

_MODULES = {"op_cases": ("op",), "model_cases": ("forward", "training", "pipeline")}
_BURSTS, _BURST_S, _PATIENCE_S = 5, 0.02, 900
_BENCHMARKS = Path(__file__).resolve().parent.parent
# The checkout comes last, so that an environment's own jaxface is the one measured.
_SERVE = "import sys; sys.path.insert(0, sys.argv[1]); sys.path.append(sys.argv[2]); import suite.grid as g; g.serve()"


class Side(NamedTuple):
    python: str = sys.executable
    flags: str = ""
    """Added to XLA_FLAGS."""
    slowdown: float = 0


class Plan(NamedTuple):
    only: Sequence[str]
    """Patterns. The cases run in their order."""
    grid: str | Sequence[int] = "usual"
    """Or "large", "quick", or batch sizes."""
    cpu_devices: int = 2
    ceilings: bool = False
    deadline: float = math.inf
    """On the monotonic clock. What is not done by then is left out."""


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--only", nargs="+", metavar="PATTERN", help="such as 'op/lbp' or 'training/*'")
    parser.add_argument("--batches", type=positive, nargs="+", help="each in every dtype and device count")
    parser.add_argument("--cpu-devices", type=positive, default=2, help="how many devices a CPU is split into")
    parser.add_argument("--quick", action="store_true", help="tiny inputs, to check that it runs")


def positive(text: str) -> int:
    if (number := int(text)) < 1:
        raise argparse.ArgumentTypeError(f"must be at least 1, got {number}")
    return number


class Failure(Exception):
    """A request raised an error, hung, or ended its process."""


class _Worker:
    """A process of `grid.py`. It starts on the first request, and again after a crash."""

    def __init__(self, side: Side, plan: Plan) -> None:
        self.side, self._plan, self._process = side, plan, None

    def ask(self, request: str, *arguments: Any) -> Any:
        process = self._process = self._process or self._start()
        with suppress(BrokenPipeError):
            process.stdin.write(json.dumps([request, arguments]).encode() + b"\n")
        patience_s = min(_PATIENCE_S, max(0, self._plan.deadline - time.monotonic()))
        answered, _, _ = select.select([process.stdout], [], [], patience_s)
        if not (answered and (line := process.stdout.readline())):
            self.close()
            raise Failure(f"{self.side.python} crashed" if answered else f"no answer in {patience_s:.0f} s")
        if "error" in (answer := json.loads(line)):
            raise Failure(answer["error"])
        return answer["value"]

    def close(self) -> None:
        if self._process:
            self._process.kill()
            self._process.communicate()
        self._process = None

    def _start(self) -> subprocess.Popen:
        environment = os.environ | {
            "XLA_FLAGS": f"{os.environ.get('XLA_FLAGS', '')} {self.side.flags}".strip(),
            "XLA_PYTHON_CLIENT_PREALLOCATE": "false",  # the sides share a GPU
            "JAX_ENABLE_COMPILATION_CACHE": "false",  # compiling is timed
            "JAX_NUM_CPU_DEVICES": str(self._plan.cpu_devices),
            # With a thread for each CPU device and none to spare, batched LAPACK calls wait for each other for ever.
            "PJRT_NPROC": str(max(os.cpu_count() or 1, self._plan.cpu_devices + 1)),
        }
        command = [self.side.python, "-P", "-c", _SERVE, _BENCHMARKS, _BENCHMARKS.parent]
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)
        process.stdin = process.stdin.detach()  # unbuffered, so that no request waits in it or fails on closing
        return process


class Alternation:
    """`results` has one entry for each side. A row that fails on a side moves to that side's `failed`."""

    def __init__(self, sides: Sequence[Side], plan: Plan) -> None:
        self._workers, self._plan, self._rounds = [_Worker(side, plan) for side in sides], plan, 0
        self._rows: dict[str, tuple[str, Row, list[int]]] = {}
        run = uuid.uuid4().hex
        self.results = [new_results(worker.ask("machine"), run) for worker in self._workers]

    def __enter__(self) -> "Alternation":
        return self

    def __exit__(self, *_: object) -> None:
        for worker in self._workers:
            worker.close()

    def round(self, wanted: Callable[[str], bool] = lambda _: True) -> Iterator[str]:
        """Measure each wanted row once more, and give its label."""
        if not self._rounds:
            self._list_rows()
        with self:
            for name, (module, row, sides) in self._rows.items():
                if wanted(name) and time.monotonic() < self._plan.deadline:
                    self._measure(name, module, row, sides)
                    yield name
        self._rounds += 1

    def left_out(self) -> list[str]:
        """The rows that the deadline kept from the first side."""
        return [name for name in self._rows if name not in self.results[0]["cases"] | self.results[0]["failed"]]

    def _list_rows(self) -> None:
        only, rows = self._plan.only, {}
        for module in (module for module, groups in _MODULES.items() if may_match(only, groups)):
            for side, worker in enumerate(self._workers):
                with self._noting(side, module):
                    for row in worker.ask("rows", module, only, self._plan.grid):
                        rows.setdefault(label(row), (module, row, []))[2].append(side)

        def place(name: str) -> int:
            return next(index for index, pattern in enumerate(only) if matches([pattern], name, name.split()[0]))

        self._rows = {name: rows[name] for name in sorted(rows, key=place)}

    def _measure(self, name: str, module: str, row: Row, sides: list[int]) -> None:
        ready, quick = {}, self._plan.grid == "quick"
        for side in _rotated(sides, self._rounds):
            worker, results = self._workers[side], self.results[side]
            if name not in results["failed"]:
                with self._noting(side, name):
                    if self._plan.ceilings and precision(row) not in results["ceilings"]:
                        results["ceilings"][precision(row)] = worker.ask("ceiling", row, quick)
                    ready[side] = worker.ask("prepare", module, row, not self._rounds, worker.side.slowdown)
        bursts = defaultdict(list)
        for turn in range(_BURSTS):
            for side in _rotated(sorted(ready), self._rounds + turn):
                with self._noting(side, name):
                    bursts[side].append(self._workers[side].ask("burst", 0 if quick else _BURST_S))
                if len(bursts[side]) <= turn:
                    del ready[side]
        for side, (compile_seconds, counts) in ready.items():
            times = {figure: median(each[figure] for each in bursts[side]) for figure in bursts[side][0]}
            stored = self.results[side]["cases"].setdefault(name, row | counts)
            add_round(stored, times | {"compile_seconds": compile_seconds})

    @contextmanager
    def _noting(self, side: int, name: str) -> Iterator[None]:
        try:
            yield
        except Failure as failure:
            if time.monotonic() < self._plan.deadline:
                self.results[side]["failed"][name] = str(failure)
                self.results[side]["cases"].pop(name, None)


def _rotated(sides: list[int], turn: int) -> list[int]:
    """No side always goes first."""
    return [sides[(turn + index) % len(sides)] for index in range(len(sides))]
