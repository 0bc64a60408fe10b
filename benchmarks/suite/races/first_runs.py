"""What a new user waits for, with nothing compiled yet; beside an earlier commit."""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

from jaxface.cli import SAMPLE_PHOTO
from suite.processes import JAXFACE, run
from suite.races.commands import OWN_SOURCE, environment
from suite.races.race import Figures, Race, Setting

_GRADIENT = """
import sys, time, jax, jaxface, numpy as np
from PIL import Image
model, image = jaxface.load(), np.asarray(Image.open(sys.argv[1]), np.float32) / 255
def loss(image):
    faces = model.measure(image, np.float32([[180, 68, 271, 178]]))
    return faces.landmarks.mean() + faces.pose.yaw_deg[0] + faces.expression_probs[0, 1]
started = time.perf_counter()
assert np.abs(jax.jit(jax.grad(loss))(image)).max() > 0
print(time.perf_counter() - started)
"""


def first_runs(_: Setting) -> dict[str, Callable[[Setting], Race]]:
    return {"first/run": partial(_race, _command), "first/gradient": partial(_race, _gradient)}


def _command(variables: dict[str, str], folder: Path) -> Figures:
    return run(*JAXFACE, "analyze", SAMPLE_PHOTO, "-o", folder / "faces.csv", environment=variables)._asdict()


def _gradient(variables: dict[str, str], _: Path) -> Figures:
    """Tracing, compiling and one call; without the imports and the loading."""
    return {"seconds": float(subprocess.check_output([sys.executable, "-c", _GRADIENT, SAMPLE_PHOTO], env=variables))}


def _race(measure: Callable[[dict[str, str], Path], Figures], setting: Setting) -> Race:
    def turn(source: Path) -> Figures:
        with tempfile.TemporaryDirectory(dir=setting.work) as folder:
            return measure(environment(source, Path(folder, "cache")), Path(folder))

    theirs = {"released": partial(turn, _released(setting))} if setting.released else {}
    return Race(1, {"fast": partial(turn, OWN_SOURCE)}, theirs, once=True)


@cache
def _released(setting: Setting) -> Path:
    (source := setting.work / "released").mkdir()
    archive = subprocess.check_output(["git", "archive", setting.released, "jaxface"], cwd=Path(__file__).parents[3])
    subprocess.run(["tar", "-x", "-C", source], input=archive, check=True)
    return source
