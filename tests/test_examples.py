"""The recipes in docs/examples, run as a user would."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scenes import head, scene, write_clip

import jaxface

EXAMPLES = Path(__file__).parent.parent / "docs" / "examples"


@pytest.fixture
def run(tmp_path, monkeypatch, photo):
    """Runs a recipe in a folder that holds portrait.png, and gives its variables."""
    monkeypatch.chdir(tmp_path)
    Image.fromarray(head(photo)).save("portrait.png")

    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        return runpy.run_path(str(EXAMPLES / name))

    return run


def figures(name, text):
    return [float(figure) for figure in re.findall(rf"{name} (-?[\d.]+)", text)]


def rolled(picture, degrees):
    """Clockwise."""
    return np.asarray(Image.fromarray(picture).rotate(-degrees, Image.Resampling.BILINEAR))


def test_a_loss_brings_the_face_onto_the_target_and_punishes_its_absence(run, capsys):
    recipe = run("landmark_loss.py", "portrait.png")
    first, *_, last = figures(r"step \d+:", capsys.readouterr().out)
    assert first > 7
    assert last < 1
    with_face, without = (recipe["face_loss"](image)[0] for image in (recipe["photo"], 0 * recipe["photo"]))
    assert without > with_face + 5


def test_own_boxes_give_a_pose_and_a_crop_where_they_hold_a_face(run, capsys, photo, clean):
    Image.fromarray(scene((head(photo), 0, 0), size=(220, 256))).save("wide.png")
    run("own_boxes.py", "wide.png", "185,60,70,80", "35,50,110,120")
    printed = capsys.readouterr().out
    assert "box 0: no face" in printed
    np.testing.assert_allclose(figures("pitch", printed), clean.pose.pitch_deg, atol=2)
    assert [(path.name, np.shape(Image.open(path))) for path in Path().glob("face*")] == [("face1.png", (112, 112, 3))]


def test_own_heads_reach_the_table_of_a_video(run, photo, clean):
    light = np.array([1, 0.8] * 3)
    write_clip("clip.mkv", [(head(photo) * share).astype(np.uint8) for share in light], codec="ffv1")
    run("own_head.py", "clip.mkv", "faces.csv")
    table, points = pd.read_csv("faces.csv"), clean.landmarks[0]
    width = np.linalg.norm(points[48] - points[54]) / np.linalg.norm(points[36] - points[45])
    np.testing.assert_allclose(table.mouth_width, width, rtol=0.04)
    np.testing.assert_allclose(table.cheek_r / table.cheek_r[0], light, atol=0.02)
    assert (table.cheek_r > 1.1 * table.cheek_b).all()


def test_a_batch_that_does_not_divide_is_sharded_and_keeps_its_order(tmp_path, photo, clean):
    rolls = [-15, 0, 15]
    for roll in rolls:
        Image.fromarray(rolled(photo[40:200, 146:306], roll)).save(tmp_path / f"{roll}.png")
    command = [sys.executable, EXAMPLES / "sharding.py", *(tmp_path / f"{roll}.png" for roll in rolls)]
    environment = {**os.environ, "JAX_NUM_CPU_DEVICES": "2", "JAX_PLATFORMS": "cpu"}
    printed = subprocess.check_output(command, env=environment, text=True, timeout=900)
    assert figures("devices:", printed) == [2]
    np.testing.assert_allclose(figures("roll", printed), clean.pose.roll_deg + rolls, atol=2)


def test_a_fine_tuned_model_is_saved_and_gives_the_new_labels(run, photo):
    recipe = run("fine_tuning.py", "portrait.png", "my-model")
    tuned = jaxface.analyze(head(photo), model=jaxface.load("my-model").only())[0]
    before, after = (np.abs(face.landmarks - recipe["labels"])[48:, 0].mean() for face in (recipe["face"], tuned))
    assert after < 0.4 * before


def test_the_camera_loop_follows_a_rolling_head_in_a_file(run, capsys, photo):
    write_clip("clip.mp4", [rolled(head(photo), 2 * index) for index in range(10)])
    run("camera.py", "clip.mp4")
    printed = capsys.readouterr().out
    assert (figures("frame", printed), figures("face", printed)) == (list(range(10)), [0] * 10)
    assert np.ptp(figures("roll", printed)) == pytest.approx(18, abs=2.5)


@pytest.mark.parametrize("paper", sorted(page.stem for page in (EXAMPLES.parent / "papers").glob("*.md")))
def test_a_papers_page_prints_what_it_says(paper, capsys):
    page = (EXAMPLES.parent / "papers" / f"{paper}.md").read_text(encoding="utf-8")
    code = "".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL))
    exec(code, {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"^print.*  # (.*)", code, re.MULTILINE) != []


def test_an_exported_stage_runs_without_jaxface_or_flax(run, tmp_path, photo):
    run("export_stage.py", "stage")
    Image.fromarray(photo[58:172, 168:282]).save(tmp_path / "face.png")
    program = "import runpy, sys; sys.modules.update(jaxface=None, flax=None); runpy.run_path(sys.argv.pop(1))"
    arguments = [EXAMPLES / "call_exported.py", tmp_path / "stage", tmp_path / "face.png"]
    probs = np.array(subprocess.check_output([sys.executable, "-c", program, *arguments]).split(), float)
    assert probs.shape == (8,)
    assert probs[1] > 0.9
