"""The tests that show whether a GPU gives the right results. They run on whichever device JAX chooses."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path
from typing import Any

TESTS = (
    "tests/test_released.py::test_the_shipped_models",  # against rows that a CPU wrote
    "tests/stages/test_model.py::test_jit_of_vmap_agrees_with_analyze",
    "tests/stages/test_model.py::test_gradients_reach_the_pixels_of_the_face",
    "tests/training/test_loop.py::test_mixed_precision_learns_nearly_the_same",
    "tests/ops",
)
_QUICK = ("tests/ops/test_boxes.py",)


def run_tests(limit_s: float, *, quick: bool) -> dict[str, Any]:
    """Whether all passed in time, and the outcome of each test that ended."""
    workers = 0 if quick else min(8, os.cpu_count() or 1)
    command = [sys.executable, "-m", "pytest", "-vv", "--color=no", f"--numprocesses={workers}", "--dist=worksteal"]
    with subprocess.Popen(
        [*command, *(_QUICK if quick else TESTS)],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"JAX_DEFAULT_MATMUL_PRECISION": "highest"},  # the tolerances are too tight for TF32
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            output, in_time = process.communicate(timeout=limit_s)[0], True
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            output, in_time = process.communicate()[0], False
    lines = ((re.search(r"tests/\S+::\S+", s), re.search("PASSED|FAILED|ERROR|SKIPPED", s)) for s in output.split("\n"))
    outcomes = {test[0]: outcome[0].lower() for test, outcome in lines if test and outcome}
    passed = process.returncode == 0
    return {"passed": passed, "in_time": in_time, "outcomes": outcomes, "output": "" if passed else output[-20_000:]}
