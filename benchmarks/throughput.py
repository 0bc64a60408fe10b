"""The throughput of every function, model and pipeline of jaxface, on a CPU or a GPU.

    python benchmarks/throughput.py --out DIR [--data DIR] [--peers ENV] [--only PATTERN ...] [--quick]
    python benchmarks/throughput.py --compare BEFORE.json AFTER.json

Run it on an otherwise idle machine. docs/speed.md explains the figures.
"""

import argparse
import json
import os
import platform
import re
import sys
from datetime import UTC, datetime
from fnmatch import fnmatch
from importlib.metadata import version
from pathlib import Path

from suite import report

FORMAT_VERSION = 1
QUICK = ("op/*", "*/mouth-classifier", "pipeline/face-fast", "rival/*", "command/photos")


def describe_machine() -> dict[str, object]:
    import jax

    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text() if info.exists() else "")
    processor = named[1] if named else platform.machine()
    return {
        "device": processor if jax.default_backend() == "cpu" else jax.devices()[0].device_kind,
        "devices": jax.device_count(),
        "processor": processor,
        "cores": os.cpu_count(),
        "system": platform.platform(),
        "python": platform.python_version(),
        "xla_flags": os.environ.get("XLA_FLAGS", ""),
        **{name: version(name) for name in ("jaxface", "jax", "jaxlib", "flax", "numpy")},
    }


def run(arguments: argparse.Namespace) -> None:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # the commands need GPU memory too
    import jax

    jax.config.update("jax_enable_compilation_cache", False)  # compiling is timed
    jax.config.update("jax_num_cpu_devices", arguments.cpu_devices)
    # With a thread for each CPU device and none to spare, batched LAPACK calls wait for each other for ever.
    os.environ["PJRT_NPROC"] = str(max(os.cpu_count() or 1, arguments.cpu_devices + 1))
    jax.devices()
    del os.environ["PJRT_NPROC"]  # the commands run as a user's do
    from suite.commands import run_commands
    from suite.grid import run_cases
    from suite.model_cases import model_cases
    from suite.op_cases import op_cases
    from suite.peers import peer_python, peer_versions
    from suite.rivals import run_rivals

    def wanted(name: str) -> bool:
        return any(fnmatch(name, pattern) for pattern in arguments.only or (QUICK if quick else ["*"]))

    def record(part: str, row: dict) -> None:
        """After each row, so that an interrupted run keeps what it has measured."""
        results[part].append(row)
        (out / "results.json").write_text(json.dumps(results, indent=1))
        print(report.label(row) if part == "cases" else f"{part}/{row['name']}", file=sys.stderr)

    out, quick, python = arguments.out, arguments.quick, arguments.peers and peer_python(arguments.peers)
    out.mkdir(parents=True, exist_ok=True)
    results = {
        "format_version": FORMAT_VERSION,
        "date": datetime.now(UTC).isoformat(timespec="seconds"),
        "machine": describe_machine()
        | (peer_versions(python) if python else {})
        | {"quick": quick, "data": bool(arguments.data)},
        **{part: [] for part in ("cases", "rivals", "commands", "growth")},
    }
    for row in run_rivals(python, lambda name: wanted(f"rival/{name}"), quick=quick) if python else ():
        record("rivals", row)
    for part, row in run_commands(arguments.data, python, wanted, quick=quick):
        record(part, row)
    cases = [case for case in (*op_cases(), *model_cases()) if wanted(f"{case.group}/{case.name}")]
    for row in run_cases(cases, arguments.batches, quick=quick):
        record("cases", row)
    if not (out / "results.json").exists():
        parser.error("--only matches nothing that can run; rival/* needs --peers")
    (out / "results.md").write_text(text := report.tables(results))
    report.plot(results, out)
    print(text)


def read(path: Path) -> report.Results:
    results = json.loads(path.read_text())
    if results.get("format_version") != FORMAT_VERSION or "cases" not in results:
        raise ValueError(f"{path} is not a results.json of this suite, in format version {FORMAT_VERSION}")
    return results


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
mode = parser.add_mutually_exclusive_group(required=True)
mode.add_argument("--out", type=Path, help="a new folder for results.json, results.md and the plots")
mode.add_argument("--compare", type=Path, nargs=2, help="exits with 1 if anything has become slower")
parser.add_argument("--data", type=Path, help="the data sets; without them the commands run on the bundled photo")
parser.add_argument("--peers", type=Path, help="an environment for the peers, made on the first run")
parser.add_argument("--only", nargs="+", metavar="PATTERN", help="such as 'op/lbp', 'training/*' or 'command/*'")
parser.add_argument("--batches", type=int, nargs="+", default=[], help="each in every dtype and device count")
parser.add_argument("--cpu-devices", type=int, default=2, help="how many devices a CPU is split into")
parser.add_argument("--quick", action="store_true", help="a few tiny cases, to check that the suite runs")

if __name__ == "__main__":
    arguments = parser.parse_args()
    if arguments.compare:
        try:
            table, regressions = report.compare(*map(read, arguments.compare))
        except (ValueError, OSError) as error:
            parser.error(str(error))
        print(f"{table}\nregressions: {regressions}")
        sys.exit(bool(regressions))
    if (arguments.out / "results.json").exists():
        parser.error(f"{arguments.out} holds results already; choose a new folder")
    if min([arguments.cpu_devices, *arguments.batches]) < 1:
        parser.error("--batches and --cpu-devices must be at least 1")
    run(arguments)
