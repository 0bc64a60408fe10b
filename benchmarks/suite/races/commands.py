"""Whole commands, from files to a CSV, beside the chains that users assemble; and how their cost grows."""

import compileall
import csv
import os
import sys
from collections import defaultdict
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

import jaxface
from jaxface.cli import SAMPLE_PHOTO
from suite.peers import SCRIPTS
from suite.processes import JAXFACE, Cost, run
from suite.races import scenes
from suite.races.race import Figures, Race, Setting
from suite.timing import burst

OWN_SOURCE = Path(jaxface.__file__).parent.parent
_CHAINS = {"MediaPipe": "mediapipe-irises", "dlib": "dlib"}
_MOST_APART, _LEAST_SHARED = 0.15, 0.5
_GPU_FACTOR = 10


class Input(NamedTuple):
    scene: scenes.Scene
    few: int
    """The longer run has ten times as many pictures."""
    faces: int = 1


_INPUTS = {
    "photos": Input(scenes.portraits, 60),
    "video": Input(scenes.one_talking, 90),
    "video-1080p": Input(scenes.five_talking, 15, faces=5),
    "photos-12mp": Input(scenes.large_portraits, 4),
}


def commands(_: Setting) -> dict[str, Callable[[Setting], Race]]:
    races = {f"command/{kind}": partial(_to_a_table, kind) for kind in _INPUTS} | {"command/one-photo": _one_photo}
    return races | {f"growth/{kind}": partial(_growth, kind) for kind in ("photos", "video", "faces")}


def environment(source: Path, code_cache: Path) -> dict[str, str]:
    """For a process that runs the jaxface in `source`, which has its bytecode as after an installation."""
    _compile_bytecode(source)
    variables = {"PYTHONPATH": source, "PYTHONSAFEPATH": 1, "JAX_COMPILATION_CACHE_DIR": code_cache}
    return os.environ | {name: str(value) for name, value in variables.items()}


@cache
def _compile_bytecode(source: Path) -> None:
    compileall.compile_dir(source / "jaxface", quiet=2)


@cache
def _inputs(kind: str, setting: Setting) -> tuple[int, list[Path]]:
    """The number of pictures in the smaller input, and both inputs."""
    scene, few, _ = _INPUTS[kind]
    few = (
        1 + kind.startswith("video") if setting.quick else few * (1 if jax.default_backend() == "cpu" else _GPU_FACTOR)
    )

    def write(count: int) -> Path:
        path, pictures = setting.work / f"{kind}-{count}", scene(count, setting.data)
        if kind.startswith("video"):
            return scenes.write_clip(path.with_suffix(".mp4"), pictures)
        return scenes.write_photos(path, pictures, count)

    return few, [write(few), write(10 * few)]


def _analyze(setting: Setting, tool: str, source: Path, faces: int = 1) -> Cost:
    table = setting.work / f"{tool}.csv"
    if tool in _CHAINS:
        np.save(shape := setting.work / "shape.npy", setting.mean_face)
        return run(setting.peers, SCRIPTS / "chains.py", _CHAINS[tool], source, shape, table, str(faces))
    command = *JAXFACE, "analyze", source, "--model", tool, "-o", table
    return run(*command, environment=environment(OWN_SOURCE, setting.cache))


def compiled_before(setting: Setting, command: Callable[[], Cost]) -> Cost:
    """A longer input may need code that the warm-up did not compile. Such a run is repeated."""
    kept, cost = set(setting.cache.rglob("*")), command()
    return cost if setting.quick or set(setting.cache.rglob("*")) <= kept else command()


def _to_a_table(kind: str, setting: Setting) -> Race:
    count, sources = _inputs(kind, setting)
    more = kind == "photos" and not setting.only_aims
    ours = ["fast", *["accurate"] * (more and not setting.quick)]
    theirs = ["MediaPipe", *["dlib"] * more] if setting.peers else []
    analyze = partial(_analyze, setting, faces=_INPUTS[kind].faces)
    for tool in ours + theirs:
        analyze(tool, sources[0])
        _check_agreement(setting.work / "fast.csv", setting.work / f"{tool}.csv")

    def turn(tool: str) -> Figures:
        """An item's time is the difference between both sizes, so start-up drops out."""
        few, many = (compiled_before(setting, partial(analyze, tool, source)) for source in sources)
        return {
            "seconds": (many.seconds - few.seconds) / (9 * count),
            "cpu_seconds": (many.cpu_seconds - few.cpu_seconds) / (9 * count),
            "whole_seconds": many.seconds,
            "peak_mb_for_a_tenth": few.peak_mb,
            "peak_mb": many.peak_mb,
            "faces": sum(map(len, _shapes(setting.work / f"{tool}.csv").values())),
        }

    return Race(10 * count, *({tool: partial(turn, tool) for tool in tools} for tools in (ours, theirs)))


def _one_photo(setting: Setting) -> Race:
    (ours := partial(_analyze, setting, "fast", SAMPLE_PHOTO))()
    theirs = partial(run, sys.executable, "-c", "import jax")
    return Race(1, {"fast": lambda: ours()._asdict()}, {"import jax": lambda: theirs()._asdict()})


def _growth(kind: str, setting: Setting) -> Race:
    """In this process and warmed up, so that no fixed cost hides the growth."""
    count: Callable[[Any], int] = {
        "photos": lambda folder: sum(1 for _ in jaxface.analyze_many(folder.iterdir())),
        "video": lambda clip: sum(1 for _ in jaxface.analyze_video(clip)),
        "faces": lambda photo: len(jaxface.analyze(photo)),
    }[kind]
    few, many = map(scenes.crowd, (8, 80)) if kind == "faces" else _inputs(kind, setting)[1]
    _, items = count(few), count(many)
    sources = {"all": many, "a tenth": few}
    return Race(items, {name: partial(burst, partial(count, source), 0) for name, source in sources.items()}, {})


def _shapes(table: Path) -> dict[tuple[str, str], list[np.ndarray]]:
    """The faces of each picture."""
    shapes = defaultdict(list)
    with table.open(newline="") as file:
        for row in (row for row in csv.DictReader(file) if row["x_0"]):
            points = [(row[f"x_{index}"], row[f"y_{index}"]) for index in range(68)]
            shapes[row["source"], row["frame"]].append(np.array(points, float))
    return shapes


def _check_agreement(ours: Path, theirs: Path) -> None:
    """Most of our faces must be theirs too, with points within a small share of its size."""
    others = _shapes(theirs)
    shared = [
        any(np.linalg.norm(face - other, axis=1).mean() < _MOST_APART * np.ptp(face, 0).max() for other in others[key])
        for key, faces in _shapes(ours).items()
        for face in faces
    ]
    if not shared or np.mean(shared) < _LEAST_SHARED:
        raise AssertionError(f"{theirs.stem} finds {sum(shared)} of the {len(shared)} faces that {ours.stem} finds")
