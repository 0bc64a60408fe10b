import json
import runpy
import sys
from pathlib import Path

import pytest


@pytest.fixture
def quick(tmp_path, monkeypatch, optimized):
    """Runs a paper's script with `--quick` into `tmp_path / "run"`, and gives its results."""

    def run(name, data, *options):
        script, out = Path(__file__).parents[2] / "train" / f"{name}.py", tmp_path / "run"
        monkeypatch.setattr(sys, "argv", [*map(str, (script, "--data", data, "--out", out, "--quick", *options))])
        runpy.run_path(str(script))
        return json.loads((out / "results.json").read_text())

    return run
