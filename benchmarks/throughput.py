"""The speed of every function, model and pipeline of jaxface, on a CPU or a GPU.

    python benchmarks/throughput.py --out DIR [--data DIR] [--peers ENV] [--only PATTERN ...] [--quick]
    python benchmarks/throughput.py --out DIR --ratios --data DIR --peers ENV --released COMMIT
    python benchmarks/throughput.py --out DIR --gpu
    python benchmarks/throughput.py --compare BEFORE.json AFTER.json
    python benchmarks/throughput.py --table RESULTS.json ...

Run it on an otherwise idle machine. docs/speed.md explains the figures.
"""

import argparse
import math
import os
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from suite import aims, judging, report, sides
from suite.gpu_tests import run_tests
from suite.peers import peer_python, peer_versions
from suite.results import Results, matches, may_match, read, write

QUICK = ("op/*", "*/mouth-classifier", "pipeline/face-fast", "rival/*", "command/photos")
RACE_GROUPS = ("command", "call", "first", "rival", "growth", "use")
RATIOS_S, GPU_S, GPU_TESTS_S = 390, 450, 150


def patterns(arguments: argparse.Namespace) -> Sequence[str]:
    if arguments.only:
        return arguments.only
    if arguments.gpu:
        return [*aims.RATES, *(["op/squash"] if arguments.quick else ["op/*", "forward/*", "training/*"])]
    return list(aims.RATIOS) if arguments.ratios else QUICK if arguments.quick else ["*"]


def races(arguments: argparse.Namespace, results: Results, rounds: int, deadline: float) -> Iterator[str]:
    """Only these need jaxface's own dependencies in this process."""
    if not may_match(only := patterns(arguments), RACE_GROUPS):
        return
    import jax
    from suite.races.calls import calls
    from suite.races.commands import commands
    from suite.races.first_runs import first_runs
    from suite.races.race import Setting, run_races
    from suite.races.rivals import rivals
    from suite.races.uses import uses

    with tempfile.TemporaryDirectory() as work:
        cache = Path(os.environ.get("JAX_COMPILATION_CACHE_DIR") or Path(work, "cache"))
        jax.config.update("jax_compilation_cache_dir", str(cache))
        choices = arguments.data, arguments.peers, arguments.released, arguments.quick
        setting = Setting(Path(work), cache, *choices, only_aims=arguments.ratios or arguments.gpu)
        entries = commands(setting) | calls(setting) | first_runs(setting) | rivals(setting) | uses(setting)
        wanted = {name: entry for name, entry in entries.items() if matches(only, name)}
        yield from run_races(wanted, setting, results, rounds, deadline)


def run(arguments: argparse.Namespace) -> int:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # several processes need GPU memory
    out, quick, gpu, started = arguments.out, arguments.quick, arguments.gpu, time.monotonic()
    rounds = arguments.rounds or (1 if quick or gpu else 4)
    deadline = started + (GPU_S if gpu else RATIOS_S if arguments.ratios else math.inf)
    grid = arguments.batches or ("quick" if quick else "large" if gpu else "usual")
    plan = sides.Plan(patterns(arguments), grid, arguments.cpu_devices, ceilings=True, deadline=deadline)

    def record(names: Iterable[str]) -> None:
        """After each row, so that an interrupted run keeps what it has measured."""
        for name in names:
            write(results, out / "results.json")
            print(f"{time.monotonic() - started:4.0f} s  {name}", file=sys.stderr)

    with sides.Alternation([sides.Side(arguments.python)], plan) as cases:
        [results] = cases.results
        if gpu and not quick and results["machine"]["backend"] == "cpu":
            raise ValueError("JAX finds no GPU. Install the extra cuda12 or cuda13, or add --quick to try the command")
        results["machine"] |= {"quick": quick, "data": bool(arguments.data), "released": arguments.released}
        results["machine"] |= peer_versions(arguments.peers) if arguments.peers else {}
        out.mkdir(parents=True, exist_ok=True)
        if gpu:
            results["tests"] = run_tests(GPU_TESTS_S, quick=quick)
            record(["tests"])
        record(races(arguments, results, rounds, deadline))
        for _ in range(rounds):
            record(cases.round())
    if not (results["cases"] or results["races"] or results["failed"]):
        raise ValueError("--only matches nothing that can run; rival/* needs --peers")
    summary = [report.table(aims.ratios(results))]
    if gpu:
        results |= {"rates": aims.rates(results), "left_out": cases.left_out()}
        summary += [report.table(results["rates"]), gpu_notes(results)]
    write(results, out / "results.json")
    (out / "results.md").write_text(text := report.page(*report.tables(results), *summary))
    report.plot(results, out)
    print(text)
    return int(bool(results["failed"]) or (gpu and not results["tests"]["passed"]))


def gpu_notes(results: Results) -> str:
    tests = results["tests"]
    counts = ", ".join(f"{count} {outcome}" for outcome, count in Counter(tests["outcomes"].values()).items())
    ending = "" if tests["in_time"] else f"; stopped after {GPU_TESTS_S} s"
    return f"Tests: {counts or 'none ran'}{ending}. Cases left out for lack of time: {len(results['left_out'])}."


def compare(before: Results, after: Results) -> int:
    print(report.comparison(before, after, findings := judging.judge(before, after)))
    return judging.status(findings)


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
mode = parser.add_mutually_exclusive_group(required=True)
mode.add_argument("--out", type=Path, help="a new folder for results.json, results.md and the plots")
mode.add_argument("--compare", type=Path, nargs=2, help="exits with 1 if the second is worse, and with 3 if unsure")
mode.add_argument("--table", type=Path, nargs="+", help="print the compiled cases of these results side by side")
purpose = parser.add_mutually_exclusive_group()
purpose.add_argument("--ratios", action="store_true", help="only the aims against other tools, in about 7 minutes")
purpose.add_argument("--gpu", action="store_true", help="the GPU tests, its aims, and the cases that fit in 8 minutes")
parser.add_argument("--data", type=Path, help="the data sets; without them the commands run on the bundled photo")
parser.add_argument("--peers", type=Path, help="an environment for the peers, made on the first run")
parser.add_argument("--released", metavar="COMMIT", help="what first/* is compared with")
parser.add_argument("--python", default=sys.executable, help="run the op, forward, training and pipeline cases with it")
parser.add_argument("--rounds", type=sides.positive, help="default: 4. One is too few for --compare to judge times")
sides.add_options(parser)

if __name__ == "__main__":
    arguments = parser.parse_args()
    try:
        if arguments.compare:
            sys.exit(compare(*map(read, arguments.compare)))
        if arguments.table:
            sys.exit(print(report.side_by_side([read(path) for path in arguments.table])))
        if (arguments.out / "results.json").exists():
            raise ValueError(f"{arguments.out} holds results already; choose a new folder")
        if arguments.ratios and not arguments.peers:
            raise ValueError("--ratios needs --peers")
        arguments.peers = arguments.peers and peer_python(arguments.peers)
        sys.exit(run(arguments))
    except (ValueError, OSError, sides.Failure) as error:
        parser.error(str(error))
