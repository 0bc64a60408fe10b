"""What version 0.1.0 stored still opens, and gives the results that it gave then. That version wrote `released/`."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from toy import CONFIG, ToyTask

import jaxface
from jaxface.io.plots import read_series
from jaxface.io.results import FrameRecord, Layout
from jaxface.training.loop import train

RELEASED = Path(__file__).parent / "released"


def same_row(faces, name):
    [old] = map(json.loads, (RELEASED / name).read_text().splitlines())
    layout = Layout([name for column in faces.columns for name in column.names])
    [new] = layout.rows(FrameRecord(old["source"], faces=faces.records()))
    assert layout.columns[: len(old)] == list(old)
    assert dict(zip(old, new, strict=False)) == pytest.approx(old, abs=0.011)


@pytest.mark.parametrize("model", ["fast", "accurate"])
def test_the_shipped_models(photo, model):
    """The refiner `lids` came later, and moves the eyes on purpose."""
    without_lids = jaxface.load(model).only("pose", "mouth", "expression").with_refiner("lids", None)
    same_row(jaxface.analyze(photo, model=without_lids), f"{model}.jsonl")


def test_runs_of_each_task(photo):
    runs = {task: RELEASED / task for task in ("detector", "landmarks", "expression")}
    same_row(faces := jaxface.analyze(photo, **runs), "runs.jsonl")
    assert "eye_left_open" in faces.outputs


def test_a_stopped_run_resumes(tmp_path):
    run, task = shutil.copytree(RELEASED / "stopped", tmp_path / "run"), ToyTask()
    train(task, CONFIG, run)
    scores = [json.loads(line)["score"] for line in (run / "log.jsonl").read_text().splitlines()]
    assert (min(task.drawn), len(scores)) == (21, 3)
    assert scores[2] > scores[0]


def test_tables():
    [from_csv], [from_lines] = (read_series(RELEASED / f"clip.{kind}") for kind in ("csv", "jsonl"))
    rows = [json.loads(line) for line in (RELEASED / "clip.jsonl").read_text().splitlines()]
    for name in ("time_s", "yaw_deg", "mouth_ratio", "p_happiness"):
        np.testing.assert_array_equal(
            [from_csv.values[name], from_lines.values[name]], [[row[name] for row in rows]] * 2
        )
