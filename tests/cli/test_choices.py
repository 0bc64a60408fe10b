"""`--largest`, `--min-score`, `--outputs` and `--crops`, and the same in Python."""

import csv
import os
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image
from scenes import head, scene, write_clip

import jaxface
from jaxface.runtime import programs
from jaxface.runtime.loading import get_analyzer


@pytest.fixture
def two(photo):
    """A small face on the left, and a larger, tilted one on the right."""
    tilted = np.asarray(Image.fromarray(head(photo)).rotate(20))
    pixels = scene((cv2.resize(head(photo), None, fx=0.7, fy=0.7), 20, 30), (tilted, 300, 30))
    Image.fromarray(pixels).save("two.png")
    return pixels


def read():
    return list(csv.DictReader(Path("faces.csv").read_text().splitlines()))


def test_largest_keeps_one_face_of_each_photo_and_frame(run, two):
    write_clip("clip.mp4", [two] * 3 + [scene()])
    run("analyze", "two.png", "clip.mp4", "--largest", "-o", "faces.csv", "--crops", "crops")
    *rows, nobody = read()
    assert ([float(row["box_x0"]) > 300 for row in rows], nobody["status"]) == ([True] * 4, "no_face")
    names = [f"{int(row['frame']):06}.face{row['face']}.png" for row in rows[1:]]
    assert sorted(os.listdir("crops/clip.frames")) == names
    results = [
        jaxface.analyze(two, largest=True),
        *jaxface.analyze_many([two], largest=True),
        next(jaxface.analyze_video("clip.mp4", largest=True)).faces,
        jaxface.Tracker(largest=True).update(two, 0).faces,
    ]
    assert [(faces.boxes[:, 0] > 300).tolist() for faces in results] == [[True]] * 4


def test_another_min_score_compiles_nothing(run, two, monkeypatch):
    between = float(jaxface.analyze(two).scores.mean())
    monkeypatch.setattr(programs, "compile_cached", lambda *_, **__: pytest.fail("compiled again"))
    assert len(jaxface.analyze(two, min_score=between)) == 1
    assert get_analyzer(min_score=between) is get_analyzer(min_score=between)
    assert len(jaxface.analyze(two)) == 2
    with pytest.raises(ValueError, match="got 50"):
        jaxface.analyze(two, min_score=50)
    monkeypatch.setattr(get_analyzer(min_score=between), "columns", get_analyzer().columns)
    run("analyze", "two.png", "--min-score", between, "-o", "faces.csv")
    assert len(read()) == 1


def test_outputs_choose_the_columns(run, photo, clean):
    Image.fromarray(photo).save("a.png")
    assert run("analyze", "a.png", "--outputs", " Pose, landmarks", "-o", "faces.csv")[0] == 0
    [row] = read()
    assert float(row["yaw_deg"]) == pytest.approx(clean.pose.yaw_deg[0], abs=0.02)
    assert "expression" not in row
    assert get_analyzer(outputs=["pose"]) is get_analyzer(outputs="POSE")
    assert list(jaxface.analyze(photo, outputs=["pose"]).outputs) == ["yaw_deg", "pitch_deg", "roll_deg"]
    status, _, messages = run("analyze", "a.png", "--outputs", "pose,age")
    assert (status, "no output 'age'" in messages, "expression" in messages) == (2, True, True)


def test_crops_are_those_of_align_and_match_the_rows(run, two):
    faces = jaxface.analyze("two.png", crops="python")
    run("analyze", ".", "--crops", "python")
    assert sorted(os.listdir("python")) == ["two.face0.png", "two.face1.png"]
    for number, face in enumerate(faces):
        wanted = np.asarray(jaxface.align(two, face.landmarks)) * 255
        assert np.abs(np.asarray(Image.open(f"python/two.face{number}.png")) - wanted).mean() < 1.5
    run("analyze", "two.png", "--crops", "python", "--largest")
    assert os.listdir("python") == ["two.face0.png"]


def test_crops_of_photos_with_one_name_never_collide(two):
    for folder in ("a/x", "b/x", "c/x"):
        Path(folder).mkdir(parents=True)
        Image.fromarray(two).save(f"{folder}/same.png")
    for _ in range(2):
        list(jaxface.analyze_many(["a/x/same.png", "b/x/same.png", two], crops="crops"))
        jaxface.analyze("c/x/same.png", crops="crops")
        assert len(list(Path("crops").rglob("*.face1.png"))) == 4
    assert {"same.face0.png", "x", "image2.face0.png"} < set(os.listdir("crops"))
