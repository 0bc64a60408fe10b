"""Time and memory of `jaxface analyze` over a folder of 450x450 photos, beside the dlib chain.

    python benchmarks/speed.py --data DIR --peers ENV

ENV is created on the first run (it needs Python 3.11). Run this on an otherwise idle machine.
"""

import argparse
import json
import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
from measuring import JAXFACE, Cost, run
from peers import peer_python
from PIL import Image

from jaxface.data.ict import read_ict

PHOTOS, FEW, REPEATS = 1000, 100, 3


def make_folders(data: Path, work: Path) -> None:
    """AFLW2000's photos at their original 450x450: all in one folder, a tenth of them in another."""
    for name in ("all", "few"):
        (work / name).mkdir()
    for index, path in enumerate(sorted((data / "aflw2000").glob("*.jpg"))[:PHOTOS]):
        with Image.open(path) as image:
            side = max(image.size)
            image.crop((0, 0, side, side)).resize((450, 450)).save(work / "all" / path.name, quality=90)
        if index % (PHOTOS // FEW) == 0:
            shutil.copy(work / "all" / path.name, work / "few")


def summary(runs: list[tuple[Cost, Cost]]) -> dict[str, float]:
    every, few = np.array(runs).transpose(1, 2, 0)
    each = 1000 * (every[0] - few[0]) / (PHOTOS - FEW)
    return {
        "ms_a_photo": np.median(each),
        "ms_a_photo_spread": np.ptp(each),
        "ms_a_photo_with_start": 1000 * np.median(every[0]) / PHOTOS,
        "cpu_ms_a_photo": 1000 * np.median(every[1] - few[1]) / (PHOTOS - FEW),
        "peak_mb": every[2].max(),
    }


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("--data", type=Path, required=True)
parser.add_argument("--peers", type=Path, required=True)
arguments = parser.parse_args()
dlib_chain = peer_python(arguments.peers), Path(__file__).with_name("dlib_chain.py")

with tempfile.TemporaryDirectory() as temporary:
    work = Path(temporary)
    os.environ["JAX_COMPILATION_CACHE_DIR"] = str(work / "cache")
    make_folders(arguments.data, work)
    np.save(work / "shape.npy", read_ict(arguments.data / "ict_facekit").neutral)
    commands = {
        "jaxface": lambda folder: run(*JAXFACE, "analyze", work / folder, "-o", work / "jaxface.csv"),
        "dlib": lambda folder: run(*dlib_chain, work / folder, work / "shape.npy", work / "dlib.csv"),
    }
    first = commands["jaxface"]("all")
    print(json.dumps({"jaxface, empty cache": {"seconds": round(first.seconds, 1), "peak_mb": round(first.peak_mb)}}))
    rounds = [
        {name: (command("few"), command("all"))[::-1] for name, command in commands.items()} for _ in range(REPEATS)
    ]
    figures = {name: summary([costs[name] for costs in rounds]) for name in commands}
    for name, measured in figures.items():
        rows = len((work / f"{name}.csv").read_text().splitlines())
        print(json.dumps({name: {**{key: round(value, 2) for key, value in measured.items()}, "csv_lines": rows}}))
    ratios = {
        key: round(figures["jaxface"][key] / figures["dlib"][key], 2) for key in ("ms_a_photo", "ms_a_photo_with_start")
    }
    print(json.dumps({"jaxface over dlib": ratios}))
    one = [run(*JAXFACE, "analyze", next((work / "few").iterdir())).seconds for _ in range(REPEATS)]
    print(json.dumps({"one photo, seconds": round(float(np.median(one)), 2)}))
