"""The environment that the peers run in: they need an older NumPy, and Python 3.11."""

import subprocess
import sys
import tempfile
import venv
from pathlib import Path
from typing import Any

import numpy as np

SCRIPTS = Path(__file__).parent.parent / "peers"

_PACKAGES = (
    *("numpy==1.26.*", "opencv-python-headless<4.12", "scikit-image", "torch==2.13.0"),
    *("dlib-bin", "face_recognition_models"),
    *("absl-py", "attrs", "flatbuffers", "matplotlib", "protobuf>=4.25.3,<5"),  # what MediaPipe needs
)
_ALONE = ("mediapipe==0.10.21", "fer==25.10.3", "tflite-runtime", "yuface")
"""Their own requirements would bring TensorFlow, JAX and a second OpenCV. `yuface` is YuNet, from its makers."""


def peer_python(environment: Path) -> Path:
    """The interpreter in `environment`, which is created and filled if need be."""
    python, ready = environment.absolute() / "bin" / "python", environment / "jaxface-peers.txt"
    wanted = "\n".join(_PACKAGES + _ALONE)
    if not ready.exists() or ready.read_text() != wanted:
        if sys.version_info[:2] != (3, 11):
            raise SystemExit("the peers' packages need Python 3.11")
        if environment.exists() and any(environment.iterdir()) and not (environment / "pyvenv.cfg").exists():
            raise SystemExit(f"{environment} holds other files; the peers need a new or empty folder")
        if environment.resolve() == Path(sys.prefix).resolve():
            raise SystemExit("the peers need an environment other than jaxface's")
        if not python.exists():
            venv.create(environment, with_pip=True)
        for packages in (_PACKAGES, ("--no-deps", *_ALONE)):
            subprocess.run([python, "-m", "pip", "install", "--quiet", "--no-warn-conflicts", *packages], check=True)
        ready.write_text(wanted)
    return python


def peer_versions(python: Path) -> dict[str, str]:
    names = ("scikit-image", "opencv-python-headless", "dlib-bin", "mediapipe", "fer", "torch", "yuface")
    code = "import sys; from importlib.metadata import version; print(*map(version, sys.argv[1:]))"
    return dict(zip(names, subprocess.check_output([python, "-c", code, *names], text=True).split(), strict=True))


def run_operation(python: Path, name: str, inputs: dict[str, Any], runs: int = 0) -> list[np.ndarray]:
    """The outputs of an operation in `peers/operations.py`; or with `runs`, their seconds and their CPU seconds."""
    with tempfile.TemporaryDirectory() as folder:
        np.savez(given := Path(folder, "in.npz"), **inputs)
        command = [python, SCRIPTS / "operations.py", name, given, out := Path(folder, "out.npz"), str(runs)]
        if (finished := subprocess.run(command, capture_output=True, text=True)).returncode:
            raise RuntimeError(finished.stderr)
        return list(np.load(out).values())
