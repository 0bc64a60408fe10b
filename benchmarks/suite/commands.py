"""Whole commands, from files to a CSV, beside the chains that users assemble; and how their cost grows."""

import csv
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import jaxface
from jaxface import load
from suite.peers import SCRIPTS
from suite.processes import JAXFACE, Cost, run
from suite.scenes import crowd, write_clip, write_photos
from suite.timing import summary

Row = dict[str, Any]
_MOST_APART, _LEAST_SHARED = 0.15, 0.5


class Commands:
    """Each kind of input in two sizes, the second ten times the first."""

    def __init__(self, work: Path, data: Path | None, python: Path | None, *, quick: bool) -> None:
        self._work, self._python, self._rounds = work, python, 1 if quick else 3
        self.sizes = {"photos": 1 if quick else 100, "video": 2 if quick else 180, "faces": 1 if quick else 8}
        self.inputs = {
            "photos": [write_photos(work / f"{k}", k * self.sizes["photos"], data) for k in (1, 10)],
            "video": [write_clip(work / f"{k}.mp4", k * self.sizes["video"], data) for k in (1, 10)],
            "faces": [crowd(k * self.sizes["faces"]) for k in (1, 10)],
        }
        np.save(work / "shape.npy", load().networks.pose.mean[...])

    def analyze(self, tool: str, source: Path) -> Cost:
        table, environment = (
            self._work / f"{tool}.csv",
            {**os.environ, "JAX_COMPILATION_CACHE_DIR": str(self._work / "cache")},
        )
        if tool in ("fast", "accurate"):
            return run(*JAXFACE, "analyze", source, "--model", tool, "-o", table, environment=environment)
        return run(self._python, SCRIPTS / "chains.py", tool, source, self._work / "shape.npy", table)

    def race(self, kind: str, tools: list[str]) -> Iterator[Row]:
        """The tools take turns. An item's time is the difference between both sizes, so start-up drops out."""
        (few, many), count = self.inputs[kind], self.sizes[kind]
        shutil.rmtree(self._work / "cache", ignore_errors=True)
        first = {tool: self.analyze(tool, few) for tool in tools}
        for tool in tools[1:]:
            self._check_agreement(tools[0], tool)
        rounds = [{t: (self.analyze(t, few), self.analyze(t, many)) for t in tools} for _ in range(self._rounds)]
        for tool in tools:
            small, large = np.array([costs[tool] for costs in rounds]).transpose(1, 2, 0)
            yield {
                "name": kind,
                "tool": tool,
                "items": 10 * count,
                **summary((large[0] - small[0]) / (9 * count)),
                "cpu_seconds": np.median(large[1] - small[1]) / (9 * count),
                "whole_seconds": np.median(large[0]),
                "first_run_seconds_for_a_tenth": first[tool].seconds,
                "peak_mb_for_a_tenth": np.median(small[2]),
                "peak_mb": np.median(large[2]),
                "items_with_a_face": len(self._shapes(tool)),
            }

    def start_up(self) -> Row:
        photo, importing = min(self.inputs["photos"][0].iterdir()), (sys.executable, "-c", "from flax import nnx")
        self.analyze("fast", photo)
        turns = [(self.analyze("fast", photo).seconds, run(*importing).seconds) for _ in range(2 * self._rounds - 1)]
        ours, theirs = map(summary, zip(*turns, strict=True))
        return {"name": "one-photo", "batch": 1, "peer": "from flax import nnx", "ours": ours, "theirs": theirs}

    def growth(self, kind: str) -> Row:
        """In this process and warmed up, so that no fixed cost hides the growth."""
        count: Callable[[Any], int] = {
            "photos": lambda folder: sum(1 for _ in jaxface.analyze_many(folder.iterdir())),
            "video": lambda clip: sum(1 for _ in jaxface.analyze_video(clip)),
            "faces": lambda photo: len(jaxface.analyze(photo)),
        }[kind]
        few, many = (partial(count, source) for source in self.inputs[kind])
        items = few(), many()
        small, large = np.median([(_seconds(few), _seconds(many)) for _ in range(self._rounds)], axis=0)
        return {"name": kind, "items": items, "seconds": (small, large), "ratio": large / small}

    def _shapes(self, tool: str) -> dict[tuple[str, str], np.ndarray]:
        with (self._work / f"{tool}.csv").open(newline="") as file:
            rows = [row for row in csv.DictReader(file) if row["x_0"]][::-1]
        return {
            (r["source"], r["frame"]): np.array([(r[f"x_{i}"], r[f"y_{i}"]) for i in range(68)], float) for r in rows
        }

    def _check_agreement(self, ours: str, theirs: str) -> None:
        """Most pictures must give both a face, with points within a small share of its size of each other."""
        a, b = self._shapes(ours), self._shapes(theirs)
        apart = [np.linalg.norm(a[key] - b[key], axis=1).mean() / np.ptp(a[key], axis=0).max() for key in a.keys() & b]
        if not apart or np.sum(np.less(apart, _MOST_APART)) < _LEAST_SHARED * len(a):
            raise AssertionError(f"{ours} and {theirs} do not find the same faces")


def _seconds(function: Callable[[], Any]) -> float:
    started = time.perf_counter()
    function()
    return time.perf_counter() - started


def run_commands(
    data: Path | None, python: Path | None, wanted: Callable[[str], bool], *, quick: bool
) -> Iterator[tuple[str, Row]]:
    """Rows, each with the part of the results that it belongs to."""
    races = {
        "photos": ["fast", *["accurate"] * (not quick), *["mediapipe", "dlib"] * bool(python)],
        "video": ["fast", *["mediapipe"] * bool(python)],
    }
    races = {kind: tools for kind, tools in races.items() if wanted(f"command/{kind}")}
    growths = [kind for kind in ("photos", "video", "faces") if wanted(f"growth/{kind}")]
    if not (races or growths or wanted("command/one-photo")):
        return
    with tempfile.TemporaryDirectory() as folder:
        commands = Commands(Path(folder), data, python, quick=quick)
        for kind, tools in races.items():
            yield from (("commands", row) for row in commands.race(kind, tools))
        if wanted("command/one-photo"):
            yield "rivals", commands.start_up()
        yield from (("growth", commands.growth(kind)) for kind in growths)
