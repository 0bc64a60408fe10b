"""Timing a command and reading its peak memory."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

JAXFACE = (sys.executable, "-m", "jaxface")


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mb: float


def run(*command: str | Path) -> Cost:
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        messages = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{command} failed:\n{messages.decode()}")
    bytes_per_unit = 1 if sys.platform == "darwin" else 1024
    return Cost(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * bytes_per_unit / 1e6)
