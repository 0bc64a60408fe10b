"""The environment that the peers run in: they need an older NumPy."""

import subprocess
import venv
from pathlib import Path


def peer_python(environment: Path) -> Path:
    python = environment / "bin" / "python"
    if not python.exists():
        venv.create(environment, with_pip=True)
        packages = ["numpy==1.26.*", "opencv-python-headless<4.12", "dlib-bin", "face_recognition_models"]
        for more in (packages, ["--no-deps", "fer==25.10.3", "tflite-runtime"]):
            subprocess.run([python, "-m", "pip", "install", "--quiet", *more], check=True)
    return python
