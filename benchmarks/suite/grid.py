"""The process that compiles and times the cases, over batch sizes, dtypes and device counts.

It answers a line of JSON with a line of JSON, so it can run in another environment. The `op` cases need no Flax there.
"""

import json
import math
import os
import platform
import re
import sys
import time
import traceback
from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.metadata import distributions
from itertools import product
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.sharding import AxisType, Mesh

from suite import timing
from suite.results import Row, label, matches

DTYPES = ("float32", "bfloat16")
_GPU_FACTOR = 32
"""A GPU needs batches this much larger to be busy."""


def settings(case: timing.Case, grid: str | Sequence[int]) -> list[tuple[int, str, int]]:
    """Batch size, dtype and devices. Each differs from the first in one of the three, unless `grid` lists batches."""
    counts = sorted({2**power for power in range(jax.device_count().bit_length())} | {jax.device_count()})
    if not isinstance(grid, str):
        return [each for each in product(grid, DTYPES, counts) if each[0] % each[2] == 0]
    small, large = case.batches
    large = 2 if grid == "quick" else large * (1 if jax.default_backend() == "cpu" else _GPU_FACTOR)
    large += -large % math.lcm(*counts)
    first, others = (large, "float32", 1), [(large, "bfloat16", 1), *((large, "float32", n) for n in counts[1:])]
    if grid == "quick":
        return [first, *others * (case.name in ("squash", "mouth-classifier"))]
    return [first] if grid == "large" else [first, (small, "float32", 1), *others]


class Bench:
    """Its public methods are the requests. A `module` has a function of its own name, which gives cases."""

    def __init__(self) -> None:
        self._cases: dict[str, dict[tuple[str, str], timing.Case]] = {}
        self._call: Callable[[], Any] | None = None
        jax.jit(lambda x: -x)(np.zeros(1))  # or the first case would pay for starting the compiler

    def machine(self) -> dict[str, Any]:
        info = Path("/proc/cpuinfo")
        named = re.search(r"model name\s*: (.*)", info.read_text() if info.exists() else "")
        processor = named[1] if named else platform.machine()
        names = ("jaxface", "jax", "jaxlib", "flax", "numpy")
        return {
            "backend": jax.default_backend(),
            "device": processor if jax.default_backend() == "cpu" else jax.devices()[0].device_kind,
            "devices": jax.device_count(),
            "processor": processor,
            "cores": os.cpu_count(),
            "system": platform.platform(),
            "python": platform.python_version(),
            "xla_flags": os.environ.get("XLA_FLAGS", ""),
            **{name: next((found.version for found in distributions(name=name)), None) for name in names},
        }

    def rows(self, module: str, only: list[str], grid: str | list[int]) -> list[Row]:
        rows = (
            {"group": case.group, "name": case.name, "batch": batch, "dtype": dtype, "devices": devices}
            for case in self._cases_of(module).values()
            for batch, dtype, devices in settings(case, grid)
        )
        return [row for row in rows if matches(only, f"{row['group']}/{row['name']}", label(row))]

    def prepare(self, module: str, row: Row, described: bool, slowdown: float) -> tuple[float, Row]:
        """Compile a row and warm it up. Gives the compile time and, if it is to be `described`, counts and a sketch."""
        self._call, case = None, self._cases_of(module)[row["group"], row["name"]]
        work = case.make(row["batch"], row["dtype"], _mesh(row["devices"]))
        jax.clear_caches()  # or a case would gain from the tracing of an earlier one
        compiled = timing.Compiled(work)
        result, self._call = compiled(), _slowed(compiled, slowdown) if slowdown else compiled
        return compiled.compile_seconds, compiled.counts() | {"sketch": timing.sketch(result)} if described else {}

    def burst(self, budget_s: float) -> dict[str, float]:
        assert self._call
        return timing.burst(self._call, budget_s)

    def ceiling(self, row: Row, quick: bool) -> dict[str, float]:
        budget_s, side = (0.0, 256) if quick else (1.0, 2048 if jax.default_backend() == "cpu" else 8192)
        return timing.ceiling(row["dtype"], _mesh(row["devices"]), side=side, budget_s=budget_s)

    def _cases_of(self, module: str) -> dict[tuple[str, str], timing.Case]:
        if module not in self._cases:
            cases = getattr(import_module(f"suite.{module}"), module)()
            self._cases[module] = {(case.group, case.name): case for case in cases}
        return self._cases[module]


def _mesh(devices: int) -> Mesh:
    return Mesh(np.array(jax.devices()[:devices]), ("data",), axis_types=(AxisType.Auto,))


def _slowed(call: Callable[[], Any], share: float) -> Callable[[], None]:
    """For checking the gate: each call is followed by busy waiting for this share of its time."""

    def slower() -> None:
        started = time.perf_counter()
        call()
        end = started + (1 + share) * (time.perf_counter() - started)
        while time.perf_counter() < end:
            pass

    return slower


def serve() -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever a library prints must not be taken for an answer
    bench = Bench()
    for request, arguments in map(json.loads, sys.stdin):
        try:
            answer = {"value": getattr(bench, request)(*arguments)}
        except Exception as error:
            traceback.print_exc()
            answer = {"error": f"{type(error).__name__}: {error}".splitlines()[0]}
        print(json.dumps(answer), file=answers, flush=True)
