"""`jaxface train expression` with the tree head, a backbone, folds and the palsy preset."""

import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import load_file
from scenes import head, other_head

import jaxface
from jaxface import cli
from jaxface.data.expression_sets import read_labels
from jaxface.models.backbones import BACKBONES
from jaxface.models.storage import SHIPPED

NAMES = ("ingeborg", "wendelin", "ottoline", "barnabas")


@pytest.fixture
def clinic(photo):
    """Four patients with a patch on the left cheek or on the right: classes that mirroring would merge."""
    for index, name in enumerate(NAMES):
        Path("data", name).mkdir(parents=True)
        for side, x in (("left", 62), ("right", 118)):
            picture = np.array(other_head(photo) if index % 2 else head(photo))
            cv2.circle(picture, (x, 122), 13, (20, 40, 160), -1)
            Image.fromarray(picture[2 * index :]).save(f"data/{name}/{side}.png")
    return Path("data")


def write_table(folder, anonymous=()):
    rows = [
        f"{name}/{side}.png,{side},{name * (name not in anonymous)}\n" for name in NAMES for side in ("left", "right")
    ]
    (folder / "labels.csv").write_text("path,label,subject\n" + "".join(rows))


def names_in(run):
    return [
        name for path in Path(run).rglob("*") for name in NAMES if path.is_file() and name.encode() in path.read_bytes()
    ]


def test_a_tree_run_exports_only_the_expression_network(run, clinic):
    write_table(clinic, anonymous=NAMES[:1])
    command = "train", "expression", "--data", clinic, "--out", "run", "--steps", 10, "--batch-size", 4
    assert "line 2: the subject is empty" in run(*command)[2]
    status, _, messages = run(*command, "--head", "tree")
    assert (status, "loss_identity" in messages) == (0, True)
    assert load_file("run/best.safetensors").keys() == load_file(SHIPPED / "expression.safetensors").keys()
    assert not names_in("run")
    assert run("evaluate", "run", "--data", clinic)[0] == 0
    write_table(clinic)
    assert "variant" in run(*command)[2]


def test_the_preset_tells_left_from_right_on_patients_not_seen(run, clinic, imagenet):
    shutil.copy(imagenet("resnet18"), "local.safetensors")
    backbone = "--backbone", "resnet18", "--backbone-weights", "local.safetensors"
    command = "train", "expression", "--preset", "palsy", "--data", clinic, "--out", "run", *backbone, "--folds", 2
    assert run(*command, "--steps", 30, "--batch-size", 8)[0] == 0
    results = json.loads(Path("run/cross-validation-2/results.json").read_text())
    assert results["confusion"] == [[4, 0], [0, 4]]
    assert sorted(person for fold in results["fold_people"] for person in fold) == [0, 1, 2, 3]
    assert not names_in("run")
    assert not [name for name in load_file("run/best.safetensors") if "identity" in name]
    for side in ("left", "right"):
        assert jaxface.analyze(f"data/ingeborg/{side}.png", expression="run").expression_names == [side]
    assert "accuracy_percent" in run("evaluate", "run", "--data", clinic)[1]


def test_the_preset_on_one_real_frame_for_each_actor_and_class(run, data, optimized):
    """The shipped weights have seen the first twelve actors."""
    frames = {
        (f.subject, f.label): f.path for f in read_labels(data / "ravdess/labels.csv") if int(f.subject[-2:]) > 12
    }
    for (actor, label), path in frames.items():
        Path("data", actor).mkdir(parents=True, exist_ok=True)
        shutil.copy(path, f"data/{actor}/{label}.jpg")
    options = "--backbone", "shipped", "--folds", 2, "--steps", 50
    assert run("train", "expression", "--preset", "palsy", "--data", "data", "--out", "run", *options)[0] == 0
    results = json.loads(Path("run/cross-validation-2/results.json").read_text())
    assert np.sum(results["confusion"]) == 12 * 8
    assert results["accuracy_percent"] > 30  # chance is 12.5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("expression", "--preset", "palsy", "--mirror"), "never mirrors"),
        (("expression", "--preset", "palsy"), "4 subjects are too few for 5 folds"),
        (("expression", "--head", "tree"), "needs at least two subjects"),
        (("expression", "--frozen-stages", 2), "need a --backbone"),
        (("expression", "--backbone", "vgg16", "--backbone-weights", "none.safetensors"), "does not exist"),
        (("detector", "--head", "tree"), "--head is only for"),
    ],
)
def test_choices_that_do_not_fit_are_refused_at_once(run, clinic, options, message):
    status, _, messages = run("train", *options, "--data", clinic, "--out", "run")
    assert (status, message in messages, Path("run").exists()) == (2, True, False)


def test_the_command_offers_every_backbone():
    assert set(cli.Backbone) == {"shipped", *BACKBONES}
