import csv
import json
import re
import shutil
from pathlib import Path
from unittest.mock import Mock

import cv2
import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import load_file
from scenes import head, scene

import jaxface
from jaxface.cli import SAMPLE_PHOTO
from jaxface.data.expression_sets import read_labels
from jaxface.data.own import landmark_data
from jaxface.models.storage import BEST, SHIPPED, read_constants, save_model
from jaxface.training.tasks.detector.task import DetectorTask

DETECTOR_RUN = "--out", "run", "--steps", 20, "--batch-size", 8, "--learning-rate", 1e-3


def save(name, image):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(image).save(name)


def results(run="run"):
    folder = next(Path(run, "evaluation").iterdir())
    pictures = {path.stem for path in folder.glob("*.png") if np.asarray(Image.open(path)).std() > 0}
    return json.loads((folder / "results.json").read_text()), pictures


def first_row(name="faces.csv"):
    with Path(name).open(newline="") as file:
        return next(csv.DictReader(file))


def test_own_classes_become_the_columns(run, photo):
    masked = photo.copy()
    cv2.ellipse(masked, (224, 150), (32, 18), 0, 0, 360, (170, 200, 230), -1)
    for index in range(6):
        save(f"data/=bare/{index}.jpg", photo[3 * index :, 5 * index :])
        save(f"data/with mask/{index}.jpg", masked[3 * index :, 5 * index :])
    save("data/=bare/nobody.jpg", photo[300:])
    save("data/=bare/pair.jpg", scene((head(photo), 0, 0), (head(photo), 250, 40)))
    command = "train", "expression", "--data", "data", "--out", "run", "--steps", 60, "--batch-size", 8
    status, _, messages = run(*command)
    assert status == 0
    assert all(text in messages for text in ("nobody.jpg: no face", "pair.jpg: 2 faces", "input_wait", "Use it"))

    assert run("analyze", SAMPLE_PHOTO, "--expression", "run", "-o", "faces.csv")[0] == 0
    row = first_row()
    assert ([name for name in row if name.startswith("p_")], row["expression"]) == (
        ["p_=bare", "p_with mask"],
        "'=bare",
    )
    assert jaxface.analyze(masked, expression="run").expression_names == ["with mask"]
    assert read_constants(Path("run/best.safetensors")).keys() == {"expression.margin", "expression.rise"}
    assert jaxface.load(expression="run").networks.expression.config.classes == ("=bare", "with mask")

    status, printed, _ = run("evaluate", "run", "--data", "data")
    figures, pictures = results()
    assert (status, figures["confusion"], pictures) == (0, [[6, 0], [0, 6]], {"confusion", "worst"})
    assert figures["trained_on_this_data"]
    assert "accuracy_percent" in printed

    weights = Path("run/best.safetensors").read_bytes()
    assert "already finished" in run(*command)[2]
    assert "another seed" in run(*command, "--seed", 1)[2]
    Path("data/=bare/0.jpg").unlink()
    assert "another data" in run(*command)[2]
    assert Path("run/best.safetensors").read_bytes() == weights


def test_bad_labels_are_refused_before_a_run_is_started(run):
    Path("data").mkdir()
    for name in "abcde":
        shutil.copy(SAMPLE_PHOTO, f"data/{name}.jpg")
    Path("data/labels.csv").write_text("path;label\na.jpg;joy\nb.jpg;joy\nc.jpg;calm\nd.jpg;calm\ne.jpg;clam\n")
    status, _, messages = run("train", "expression", "--data", "data", "--out", "run")
    assert (status, Path("run").exists()) == (2, False)
    assert "'clam' has only one photo, data/labels.csv, line 6" in messages


def test_own_landmarks_move_the_points(run, photo, clean):
    own = clean.landmarks[0].copy()
    own[17:27, 1] -= 5  # a convention with higher brows
    for index in range(5):
        save(f"data/{index}.png", photo[4 * index :])
        Path(f"data/{index}.pts").write_text("{\n" + "".join(f"{x + 1} {y + 1 - 4 * index}\n" for x, y in own) + "}")
    arguments = "--data", "data", "--out", "run", "--steps", 60, "--batch-size", 8, "--learning-rate", 2e-3
    status, _, messages = run("train", "landmarks", *arguments)
    assert (status, "Use it" in messages, "shipped   NME" in messages) == (0, True, True)
    assert run("analyze", SAMPLE_PHOTO, "--landmarks", "run", "-o", "faces.csv")[0] == 0
    assert np.mean([float(first_row()[f"y_{i}"]) for i in range(17, 27)]) == pytest.approx(own[17:27, 1].mean(), abs=2)
    assert run("evaluate", "run", "--data", "data")[0] == 0
    figures, pictures = results()
    assert (figures["found_percent"], pictures) == (100, {"cumulative_error", "worst"})
    assert figures["nme"] < min(4, figures["shipped"]["nme"])
    assert "another kind" in run("train", "detector", *write_boxes(photo, clean), "--out", "run")[2]


def test_a_landmarks_run_that_did_not_help_gives_the_shipped_points(run, photo, clean, monkeypatch):
    def train(task, config, out, placement, *, start, contest, constants):
        """Stands for a run that never beats its start, without compiling three steps."""
        out.mkdir()
        save_model(contest.leader(out / BEST), out / BEST, constants)
        (out / "log.jsonl").write_text(json.dumps(task.validate(start)))

    monkeypatch.setattr("jaxface.training.tasks.landmarks.own_data.train", train)
    for index in range(5):
        save(f"data/{index}.png", photo)
        np.savetxt(f"data/{index}.pts", clean.landmarks[0] + 1, header="{", footer="}", comments="")
    status, _, messages = run("train", "landmarks", "--data", "data", "--out", "run")
    assert (status, "keeps the starting weights" in messages, "use it" in messages.lower()) == (0, True, False)
    np.testing.assert_array_equal(jaxface.analyze(photo, landmarks="run").landmarks, clean.landmarks)


def write_boxes(photo, clean, wider=0):
    x0, y0, x1, y1 = clean.boxes[0] + [-wider, 0, wider, 0]
    for index in range(5):
        save(f"boxes/{index}.jpg", photo[4 * index :])
    Path("boxes/list.txt").write_text("".join(f"{i}.jpg\n1\n{x0} {y0 - 4 * i} {x1 - x0} {y1 - y0}\n" for i in range(5)))
    return "--data", "boxes"


def test_an_own_detector_is_trained_used_and_scored(run, photo, clean):
    data = write_boxes(photo, clean, wider=25)  # another convention, so that there is something to learn
    status, _, messages = run("train", "detector", *data, *DETECTOR_RUN)
    assert (status, "Use it" in messages) == (0, True)
    faces = jaxface.analyze(photo, detector="run")
    assert faces.scores[0] != clean.scores[0]
    np.testing.assert_allclose(faces.boxes, clean.boxes, atol=3)
    status, printed, _ = run("evaluate", "run", *data)
    assert status == 0
    assert re.search(r"this run +shipped\n(.*\n)*recall_percent +100.0 +100.0\n", printed)
    figures, pictures = results()
    assert (figures["recall_percent"], figures["false_boxes"], pictures) == (100, 0, {"recall", "worst"})
    assert "holds a DetectorNet" in run("analyze", SAMPLE_PHOTO, "--expression", "run")[2]


def test_a_run_that_did_not_help_keeps_the_shipped_weights_and_says_so(run, photo, clean, monkeypatch):
    monkeypatch.setattr(DetectorTask, "errors", lambda task, model: np.ones(len(task.validation)))
    data = write_boxes(photo, clean)
    status, _, messages = run("train", "detector", *data, *DETECTOR_RUN)
    assert (status, "did not help" in messages, "use it" in messages.lower()) == (0, True, False)
    assert re.search(r"shipped +last step +this run\n +cell_ap( +[\d.]+){3}\n", messages)
    np.testing.assert_equal(load_file("run/best.safetensors"), load_file(SHIPPED / "detector.safetensors"))


def test_a_run_begun_on_test_sets_by_the_released_version_is_not_refused(run, photo, clean, monkeypatch):
    for name in ("afw/a", "afw/b", "ibug/c"):
        save(f"data/{name}.jpg", photo)
        np.savetxt(f"data/{name}.pts", clean.landmarks[0] + 1, header="{", footer="}", comments="")
    stored = json.loads((Path(__file__).parents[1] / "released/landmarks/config.json").read_text())
    stored["data"] = landmark_data(Path("data"), "train", known_sets=False).fingerprint()
    Path("run").mkdir()
    Path("run/config.json").write_text(json.dumps(stored))
    monkeypatch.setattr("jaxface.training.tasks.landmarks.own_data.hard_views", Mock(side_effect=KeyboardInterrupt))
    command = "train", "landmarks", "--data", "data", "--steps", 10, "--batch-size", 4
    for out, training in (("run", 2), ("new", 1)):
        status, _, messages = run(*command, "--out", out)
        assert (status, f"training on {training}," in messages) == (130, True)


def test_sixty_real_photos_work_on_people_not_seen(run, data, optimized):
    """The shipped weights have seen the first twelve actors."""
    frames = [f for f in read_labels(data / "ravdess/labels.csv") if f.label in ("happy", "neutral", "disgust")]
    for name, actors, step in (("seen", range(13, 20), 4), ("new", range(20, 25), 4)):
        Path(name).mkdir()
        rows = [f"{f.path},{f.label},{f.subject}\n" for f in frames[::step] if int(f.subject[-2:]) in actors]
        Path(name, "labels.csv").write_text("path,label,subject\n" + "".join(rows[:60] if name == "seen" else rows))
    status, _, messages = run("train", "expression", "--data", "seen", "--out", "run", "--steps", 100)
    assert (status, "of the subjects" in messages) == (0, True)
    assert run("evaluate", "run", "--data", "new")[0] == 0
    assert results()[0]["mean_recall_percent"] > 60  # chance is 33
