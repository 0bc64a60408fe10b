import inspect
import json
import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
from suite.gpu_tests import TESTS
from suite.model_cases import NETWORKS

from jaxface import ops
from jaxface.models.storage import SHIPPED

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"


def script(name, *arguments, **variables):
    command, environment = [sys.executable, BENCHMARKS / name, *arguments], {"JAX_PLATFORMS": "cpu", **variables}
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)


throughput, gate = partial(script, "throughput.py"), partial(script, "gate.py")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    finished = throughput("--quick", "--out", folder := tmp_path_factory.mktemp("suite"))
    assert finished.returncode == 0, finished.stderr
    return folder


@pytest.fixture(scope="module")
def results(folder):
    return json.loads((folder / "results.json").read_text())


def test_every_function_and_every_shipped_file_has_a_case(results):
    functions = {name for name in ops.__all__ if inspect.isfunction(getattr(ops, name))}
    assert {row["name"] for row in results["cases"].values() if row["group"] == "op"} == functions
    assert {path.stem for path in SHIPPED.glob("*.safetensors") if "constants" not in path.stem} <= set(NETWORKS)


def test_the_work_is_counted_over_all_devices(results):
    rows = [row for name, row in results["cases"].items() if name.startswith("forward/mouth-classifier")]
    settings = [(row["batch"], row["dtype"], row["devices"]) for row in rows]
    assert settings == [(2, "float32", 1), (2, "bfloat16", 1), (2, "float32", 2)]
    products = 12 * 28 * 75 * 20 + 4 * 12 * 180 * 50 + 600 * 300 + 300 * 3
    assert [row["flops"] for row in rows] == pytest.approx([2 * 2 * products] * 3, rel=0.1)


def test_it_leaves_a_table_plots_and_the_machine(folder, results):
    assert "| training/mouth-classifier" in (folder / "results.md").read_text()
    assert {path.stem for path in folder.glob("*.png")} == {"op", "forward", "training", "pipeline"}
    assert {"device", "cores", "jax"} <= set(results["machine"])
    assert [row["faces"] for row in results["races"].values()] == [[10]]
    assert "holds results already" in throughput("--quick", "--out", folder).stderr


def test_a_comparison_flags_what_is_worse_or_missing(results, tmp_path):
    def compared(change):
        """The one round of a quick run stands for four that are alike."""
        for name in ("before", "after"):
            side = json.loads(json.dumps(results)) | {"run": name}
            for row in (side["cases"] | side["races"]).values():
                row |= {key: [abs(row[key][0])] * 4 for key in row if key.endswith(("seconds", "_mb"))}
            if name == "after":
                change(side["cases"])
            (tmp_path / name).write_text(json.dumps(side))
        finished = throughput("--compare", tmp_path / "before", tmp_path / "after")
        return finished.returncode, finished.stdout.count("REGRESSION")

    def worsen(cases):
        cases.popitem()
        row = next(iter(cases.values()))
        row["seconds"] = [1.5 * seconds for seconds in row["seconds"]]

    assert (compared(lambda cases: None), compared(worsen)) == ((0, 0), (1, 2))


def test_the_gate_runs_ops_without_flax_and_misses_the_networks(tmp_path):
    (tmp_path / "flax.py").write_text("raise ImportError('not for this JAX')")
    flag, out = "--xla_cpu_prefer_vector_width=128", tmp_path / "out"
    options = "--only", "op/box_area", "forward/pose", "--quick", "--most-rounds", "1", f"--flags-after={flag}"
    finished = gate("--out", out, *options, PYTHONPATH=str(tmp_path))
    before, after = (json.loads((out / f"{side}.json").read_text()) for side in ("before", "after"))
    assert list(before["cases"]) == list(after["cases"]) == ["op/box_area batch 2 float32 on 1"]
    assert [flag in side["machine"]["xla_flags"] for side in (before, after)] == [False, True]
    assert (finished.returncode, finished.stdout.count("REGRESSION")) == (1, 1)
    assert "not for this JAX" in finished.stdout


@pytest.mark.parametrize("name", TESTS)
def test_the_tests_for_a_gpu_exist(name):
    path, _, function = name.partition("::")
    assert (path := BENCHMARKS.parent / path).is_dir() or f"def {function}(" in path.read_text()


def test_the_table_has_each_runs_figure_in_a_cell(folder, results):
    lines = throughput("--table", *[folder / "results.json"] * 2).stdout.splitlines()
    [cells] = [line.split("|")[2:-1] for line in lines if "`op/squash`" in line]
    times = [1e3 * row["seconds"][0] for name, row in results["cases"].items() if name.startswith("op/squash")]
    _, _, plain, small, *others = ([float(x) for x in cell.split("/") if x.strip()] for cell in cells)
    assert small == []
    assert [plain, *others] == [pytest.approx([time] * 2, rel=0.01) for time in times]
