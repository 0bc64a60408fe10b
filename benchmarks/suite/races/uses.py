"""The other things that users run, each as a whole command on a small input and on a large one."""

import csv
import shutil
import tempfile
from collections.abc import Callable
from functools import cache, partial
from itertools import cycle, islice
from pathlib import Path

import cv2

from jaxface.cli import SAMPLE_PHOTO
from jaxface.io.photos import read_photo
from suite.processes import JAXFACE, Cost, run
from suite.races.commands import OWN_SOURCE, compiled_before, environment
from suite.races.race import Figures, Race, Setting
from suite.races.scenes import write_photos

_PHOTOS, _ROWS, _FPS = (2, 200), (120, 108_000), 30


@cache
def _photos(setting: Setting, data: Path) -> list[Path]:
    """Folders of 300-W's photos, with their points."""
    folders = [setting.work / f"afw-{count}" for count in _PHOTOS]
    for count, folder in zip(_PHOTOS, folders, strict=True):
        folder.mkdir()
        for path in sorted((data / "300w" / "afw").iterdir())[: 2 * count]:
            shutil.copy(path, folder)
    return folders


def _portraits(setting: Setting, _: Path) -> list[Path]:
    """Copies of the bundled photo's head, since `symmetry` refuses most of the others."""
    head = cv2.resize(read_photo(SAMPLE_PHOTO)[30:210, 134:314], (450, 450), interpolation=cv2.INTER_CUBIC)
    return [write_photos(setting.work / f"portraits-{count}", [head], count) for count in _PHOTOS]


def _clips(_: Setting, data: Path) -> list[Path]:
    return [data / "media" / f"{name}.mp4" for name in ("carphone", "expressions_pexels")]


@cache
def _tables(setting: Setting, data: Path) -> list[Path]:
    """The rows of the small clip, and the same over and over for an hour."""
    _command(setting, "analyze {input} -o {out}/../carphone.csv", _clips(setting, data)[0])
    with (setting.work / "carphone.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    tables = [setting.work / f"rows-{count}.csv" for count in _ROWS]
    for count, path in zip(_ROWS, tables, strict=True):
        with path.open("w", newline="") as file:
            (writer := csv.DictWriter(file, rows[0])).writeheader()
            writer.writerows(r | {"frame": n, "time_s": n / _FPS} for n, r in enumerate(islice(cycle(rows), count)))
    return tables


_USES = {
    "photos": (_photos, "analyze {input} -o {out}/faces.csv"),
    "photos-draw": (_photos, "analyze {input} -o {out}/faces.csv --draw {out}/drawn"),
    "photos-crops": (_photos, "analyze {input} -o {out}/faces.csv --crops {out}/crops"),
    "photos-accurate": (_photos, "analyze {input} -o {out}/faces.csv --model accurate"),
    "symmetry": (_portraits, "symmetry {input} -o {out}/sides.csv"),
    "evaluate": (_photos, "evaluate {source}/tests/released/landmarks --data {input} -o {out}"),
    "video": (_clips, "analyze {input} -o {out}/faces.csv"),
    "video-draw": (_clips, "analyze {input} -o {out}/faces.csv --draw {out}/drawn"),
    "summarize": (_tables, "summarize {input}"),
    "plot": (_tables, "plot {input} -o {out}"),
}


def uses(setting: Setting) -> dict[str, Callable[[Setting], Race]]:
    """None without the data sets."""
    return {f"use/{name}": partial(_race, name, setting.data) for name in _USES} if setting.data else {}


def _race(name: str, data: Path, setting: Setting) -> Race:
    inputs, command = _USES[name]
    small, large = (partial(_command, setting, command, source) for source in inputs(setting, data))
    return Race(1, {"small": small, "large": large}, {})


def _command(setting: Setting, command: str, source: Path) -> Figures:
    def once() -> Cost:
        with tempfile.TemporaryDirectory(dir=setting.work) as out:
            words = (word.format(input=source, out=out, source=OWN_SOURCE) for word in command.split())
            return run(*JAXFACE, *words, environment=environment(OWN_SOURCE, setting.cache))

    return compiled_before(setting, once)._asdict()
