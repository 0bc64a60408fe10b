import copy
import inspect
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from suite.model_cases import NETWORKS

from jaxface import ops
from jaxface.models.storage import SHIPPED

SCRIPT = Path(__file__).parents[2] / "benchmarks" / "throughput.py"


def throughput(*arguments):
    environment = {**os.environ, "JAX_PLATFORMS": "cpu"}
    return subprocess.run([sys.executable, SCRIPT, *arguments], capture_output=True, text=True, env=environment)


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
    assert {row["name"] for row in results["cases"] if row["group"] == "op"} == functions
    assert {path.stem for path in SHIPPED.glob("*.safetensors") if "constants" not in path.stem} <= set(NETWORKS)


def test_the_work_is_counted_over_all_devices(results):
    rows = [row for row in results["cases"] if (row["group"], row["name"]) == ("forward", "mouth-classifier")]
    assert [(row["batch"], row["dtype"], row["devices"]) for row in rows] == [(2, "float32", 1), (2, "bfloat16", 2)]
    products = 12 * 28 * 75 * 20 + 4 * 12 * 180 * 50 + 600 * 300 + 300 * 3
    assert [row["flops"] for row in rows] == pytest.approx([2 * 2 * products] * 2, rel=0.1)


def test_it_leaves_a_table_plots_and_the_machine(folder, results):
    assert "| training/mouth-classifier" in (folder / "results.md").read_text()
    assert {path.stem for path in folder.glob("*.png")} == {"op", "forward", "training", "pipeline"}
    assert {"device", "cores", "jax"} <= set(results["machine"])
    assert [row["items_with_a_face"] for row in results["commands"]] == [10]
    assert "holds results already" in throughput("--quick", "--out", folder).stderr


@pytest.mark.parametrize(("factor", "spread", "status"), [(1.1, 0, 0), (1.5, 0, 1), (1.5, 0.4, 0), (0.5, 0, 0)])
def test_a_comparison_flags_what_is_slower_beyond_the_noise(results, tmp_path, factor, spread, status):
    before = copy.deepcopy(results)
    before["cases"][0]["spread"] = spread
    after = copy.deepcopy(before)
    after["cases"][0]["seconds"] *= factor
    for name, content in (("before", before), ("after", after)):
        (tmp_path / name).write_text(json.dumps(content))
    finished = throughput("--compare", tmp_path / "before", tmp_path / "after")
    assert (finished.returncode, finished.stdout.count("REGRESSION")) == (status, status)
