import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image

EXAMPLES = Path(__file__).parent.parent / "docs" / "examples"


def test_landmarks_as_a_loss_bring_the_face_onto_the_target(capsys):
    runpy.run_path(str(EXAMPLES / "landmark_loss.py"))
    first, *_, last = map(float, re.findall(r"([\d.]+) pixels", capsys.readouterr().out))
    assert first > 10
    assert last < 1.5


def test_an_exported_stage_runs_without_jaxface_or_flax(tmp_path, monkeypatch, photo):
    monkeypatch.setattr(sys, "argv", ["", str(tmp_path / "stage")])
    runpy.run_path(str(EXAMPLES / "export_stage.py"))
    Image.fromarray(photo[58:172, 168:282]).save(tmp_path / "face.png")
    program = "import runpy, sys; sys.modules.update(jaxface=None, flax=None); runpy.run_path(sys.argv.pop(1))"
    arguments = [EXAMPLES / "call_exported.py", tmp_path / "stage", tmp_path / "face.png"]
    probs = np.array(subprocess.check_output([sys.executable, "-c", program, *arguments]).split(), float)
    assert probs.shape == (8,)
    assert probs[1] > 0.9
