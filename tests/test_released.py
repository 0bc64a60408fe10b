"""What version 0.1.0 stored still opens, and gives the results that it gave then. That version wrote `released/`."""

import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from toy import CONFIG, ToyTask

import jaxface
from jaxface import ops
from jaxface.io.plots import read_series
from jaxface.io.results import FrameRecord, Layout
from jaxface.runtime.batching import unstack
from jaxface.runtime.loading import get_analyzer
from jaxface.stages import steps
from jaxface.stages.canvas import Level
from jaxface.training.loop import train

RELEASED = Path(__file__).parent / "released"


def stored_row(name):
    [row] = map(json.loads, (RELEASED / name).read_text().splitlines())
    return row


def same_row(faces, name, tolerance, but=()):
    old, layout = stored_row(name), Layout([name for column in faces.columns for name in column.names])
    [new] = layout.rows(FrameRecord(old["source"], faces=faces.records()))
    assert layout.columns[: len(old)] == list(old)
    compared = {name: value for name, value in zip(old, new, strict=False) if name not in but}
    assert compared == pytest.approx({name: old[name] for name in compared}, abs=tolerance)


@pytest.mark.parametrize("model", ["fast", "accurate"])
def test_the_shipped_models(photo, model):
    """Their weights may improve, so the columns and labels stay, and points and angles stay near."""
    faces = jaxface.analyze(photo, model=model)
    same_row(faces, f"{model}.jsonl", tolerance=3)
    coarser = [
        name
        for name in stored_row(f"{model}.jsonl")
        if name.startswith(("x_", "y_", "box_", "conf_")) or "_deg" in name
    ]
    same_row(faces, f"{model}.jsonl", tolerance=0.1, but=coarser)


def test_runs_of_each_task(photo):
    """The photo was then searched at 384 pixels. The pose head is the shipped one, not a run's."""
    analyzer = get_analyzer(**{task: RELEASED / task for task in ("detector", "landmarks", "expression")})
    level, canvas = Level((512, 512), (384, 384), (384, 384)), cv2.resize(photo, (384, 384))
    found = analyzer.program(steps.propose, analyzer.model.detector, level.canvas, count=2)([(canvas,)], 1)
    views, scores, _ = level.to_photo(found, None, np)
    [faces] = analyzer.faces([analyzer.measure([(photo, unstack(views)[0], scores[0])])], [photo.shape])
    same_row(faces, "runs.jsonl", tolerance=0.011, but=ops.Pose._fields)
    assert "eye_left_open" in faces.outputs
    assert analyzer.model.calibration.doubt_slope == 0
    assert ops.nme_outer_eyes(analyzer([photo])[0].landmarks[0], faces.landmarks[0]) < 1


def test_a_model_that_was_saved_before_there_was_a_smallest_face(tmp_path):
    jaxface.save(jaxface.load().only(), tmp_path)
    listing = json.loads((tmp_path / "model.json").read_text())
    del listing["content"]["min_face"], listing["content"]["calibration"]["doubt_slope"]
    (tmp_path / "model.json").write_text(json.dumps(listing))
    model = jaxface.load(tmp_path)
    assert (model.min_face, model.calibration.doubt_slope) == (None, 0)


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
