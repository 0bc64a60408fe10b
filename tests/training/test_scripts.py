"""Each script that makes a shipped file runs for a few steps, and writes a file that could take its place."""

import logging
import runpy
import sys
from pathlib import Path

import pytest
from PIL import Image

from jaxface.models.storage import BEST, SHIPPED, read_tensors

SCRIPTS = Path(__file__).parents[2] / "train"


@pytest.fixture(scope="module")
def sets(data, photo, tmp_path_factory):
    """Reduced photos stand for WIDER FACE's, and the bundled photo's lower half for the pictures without people."""
    folder = tmp_path_factory.mktemp("sets")
    for each in data.iterdir():
        if each.name not in ("no_people", "wider_full"):
            (folder / each.name).symlink_to(each)
    (folder / "wider_full").symlink_to(data / "wider_face")
    (folder / "no_people").mkdir()
    for index in range(3):
        Image.fromarray(photo[256:, 100 * index :]).save(folder / "no_people" / f"{index}.jpg")
    return folder


@pytest.mark.parametrize(
    ("command", "written", "shipped"),
    [
        ("detector", BEST, "detector"),
        ("detector large", BEST, "detector-large"),
        ("verifier", BEST, "verifier"),
        ("landmarks coarse", BEST, "landmarks-coarse"),
        ("pose", BEST, "pose"),
        ("expression small", BEST, "expression"),
        ("expression_reader", BEST, "expression-reader"),
        ("eyes", "eye-reader.safetensors", "eye-reader"),
        ("mouth_visibility", BEST, "mouth-visibility"),
        ("blendshapes", BEST, "blendshapes"),
        ("constants", "constants.safetensors", "constants"),
    ],
)
def test_a_script_runs(sets, tmp_path, monkeypatch, command, written, shipped):
    (name, *stage), shipped = command.split(), SHIPPED / f"{shipped}.safetensors"
    start = (
        ["--start-from", str(shipped)] if name == "verifier" or "large" in stage else []
    )  # or it would need ImageNet's weights
    monkeypatch.setattr(
        sys, "argv", [name, *stage, *start, "--quick", "--data", str(sets), "--out", str(tmp_path / "run")]
    )
    for setting in ("handlers", "propagate", "level"):  # the script changes them
        monkeypatch.setattr(logger := logging.getLogger("jaxface"), setting, getattr(logger, setting))
    runpy.run_path(str(SCRIPTS / f"{name}.py"))
    (new, new_tensors), (old, old_tensors) = read_tensors(tmp_path / "run" / written), read_tensors(shipped)
    assert (new["kind"], new["config"]) == (old["kind"], old["config"])
    assert {key: array.shape for key, array in new_tensors.items()} == {k: a.shape for k, a in old_tensors.items()}
    assert (new["sha256"], new.get("constants")) != (old["sha256"], old.get("constants"))
