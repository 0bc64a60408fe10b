"""Whether another environment, or other XLA flags, make any of jaxface's compiled cases worse.

    python benchmarks/gate.py --out DIR --before OLD/bin/python --after NEW/bin/python [--only 'op/*']
    python benchmarks/gate.py --out DIR --flags-after=--xla_backend_optimization_level=1
    python benchmarks/gate.py --out DIR --self-check 10 --only op/lbp op/squash

The two sides run in alternation. It exits with 1 on a regression, and with 3 if the machine was too noisy to decide.
docs/speed.md says what is judged, and how.
"""

import argparse
import sys
from pathlib import Path

from suite import judging, report
from suite.results import Results, write
from suite.sides import Alternation, Failure, Plan, Side, add_options, positive

LEAST_ROUNDS, SLOWDOWN = 4, 0.25


def measure(sides: list[Side], plan: Plan, most_rounds: int) -> list[Results]:
    """After the first rounds, only rows that are still unsure against the first side are measured again."""
    with Alternation(sides, plan) as alternation:
        before, *others = alternation.results
        for done in range(most_rounds):
            unsure = {f.row for after in others for f in judging.judge(before, after) if f.verdict == "unsure"}
            for name in alternation.round(unsure.__contains__) if done >= LEAST_ROUNDS else alternation.round():
                print(f"round {done + 1}: {name}", file=sys.stderr)
    if not before["cases"]:
        raise ValueError(f"no case ran on the first side: {before['failed'] or '--only matches none'}")
    return alternation.results


def gate(before: Side, after: Side, plan: Plan, most_rounds: int, out: Path) -> int:
    results = measure([before, after], plan, most_rounds)
    for name, side in zip(("before", "after"), results, strict=True):
        write(side, out / f"{name}.json")
    (out / "gate.md").write_text(text := report.comparison(*results, findings := judging.judge(*results)))
    print(text)
    return judging.status(findings)


def self_check(runs: int, side: Side, plan: Plan, most_rounds: int, out: Path) -> int:
    """A side against itself, and against itself with each call made a quarter longer."""
    rows = []
    for run in range(1, runs + 1):
        before, *others = measure([side, side, side._replace(slowdown=SLOWDOWN)], plan, most_rounds)
        same, slowed = (judging.judge(before, after) for after in others)
        rows.append(
            {
                "run": run,
                "rows": len(before["cases"]),
                "rounds": max(len(row["seconds"]) for row in before["cases"].values()),
                "identical: flagged": sum(f.verdict == "REGRESSION" for f in same),
                "identical: unsure": sum(f.verdict == "unsure" for f in same),
                "slowed: rows caught": sum((f.measure, f.verdict) == ("seconds", "REGRESSION") for f in slowed),
            }
        )
        (out / "gate.md").write_text(text := report.page(report.table(rows)))
    print(text)
    return int(any(row["identical: flagged"] or row["slowed: rows caught"] < row["rows"] for row in rows))


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("--out", type=Path, required=True, help="a new folder for gate.md, before.json and after.json")
for name in ("before", "after"):
    parser.add_argument(f"--{name}", default=sys.executable, metavar="PYTHON", help="default: this one")
    parser.add_argument(f"--flags-{name}", default="", metavar="FLAGS", help="for XLA; join them to it with =")
parser.add_argument("--self-check", type=positive, metavar="RUNS", help=self_check.__doc__)
parser.add_argument("--most-rounds", type=positive, default=16, help="for rows that stay unsure; default: 16")
add_options(parser)

if __name__ == "__main__":
    arguments = parser.parse_args()
    before, after = Side(arguments.before, arguments.flags_before), Side(arguments.after, arguments.flags_after)
    grid = arguments.batches or ("quick" if arguments.quick else "usual")
    settings = Plan(arguments.only or ["*"], grid, arguments.cpu_devices), arguments.most_rounds, arguments.out
    try:
        if (arguments.out / "gate.md").exists():
            raise ValueError(f"{arguments.out} holds results already; choose a new folder")
        arguments.out.mkdir(parents=True, exist_ok=True)
        runs = arguments.self_check
        sys.exit(self_check(runs, before, *settings) if runs else gate(before, after, *settings))
    except (ValueError, OSError, Failure) as error:
        parser.error(str(error))
