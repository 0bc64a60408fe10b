"""Timing a command and reading its peak memory."""

import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

JAXFACE = (sys.executable, "-m", "jaxface")

# A child's peak memory starts at its parent's, so a small process stands between.
_WATCHER = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
usage, unit = resource.getrusage(resource.RUSAGE_CHILDREN), 1 if sys.platform == "darwin" else 1024
print(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * unit / 1e6)
"""


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mb: float


def run(*command: str | Path, environment: dict[str, str] | None = None) -> Cost:
    result = subprocess.run([sys.executable, "-c", _WATCHER, *command], capture_output=True, text=True, env=environment)
    if result.returncode:
        raise RuntimeError(result.stderr)
    return Cost(*map(float, result.stdout.split()))
