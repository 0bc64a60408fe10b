"""Calls on one array at a time, as in a program's own loop, with default settings."""

import itertools
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np

import jaxface
from suite.peers import run_operation
from suite.races import scenes
from suite.races.race import Figures, Race, Setting
from suite.timing import burst

_IMAGES, _RUNS = 60, 2
_SMALLEST_FACE = 20
"""What jaxface looks for by default in a photo of this size, in pixels."""


def calls(_: Setting) -> dict[str, Callable[[Setting], Race]]:
    detects = {"call/detect": partial(_detect, lambda plain: plain), "call/detect-jit": partial(_detect, jax.jit)}
    return {"call/update": _update, "call/analyze": _analyze, **detects}


def _update(setting: Setting) -> Race:
    tracker, frames = jaxface.Tracker(), list(scenes.one_talking(_count(setting) // 2, setting.data))
    times, inputs = itertools.count(0, 1 / 30), {"tracking": True, "shape": setting.mean_face}

    def update(frame: np.ndarray) -> int:
        return len(tracker.update(frame, next(times)).ids)

    return _race(setting, update, frames + frames[::-1], "MediaPipe", inputs)


def _analyze(setting: Setting) -> Race:
    inputs = {"tracking": False, "shape": setting.mean_face}
    return _race(setting, lambda photo: len(jaxface.analyze(photo)), _photos(setting), "MediaPipe", inputs)


def _detect(wrap: Callable[..., Any], setting: Setting) -> Race:
    detect, inputs = wrap(jaxface.load().detect), {"smallest_face": _SMALLEST_FACE}
    return _race(setting, lambda photo: np.asarray(detect(photo).valid).sum(), _photos(setting), "YuNet", inputs)


def _count(setting: Setting) -> int:
    return 4 if setting.quick else _IMAGES


def _photos(setting: Setting) -> list[np.ndarray]:
    return list(itertools.islice(itertools.cycle(scenes.portraits(_count(setting), setting.data)), _count(setting)))


def _race(setting: Setting, faces_in: Callable[[np.ndarray], int], images: list, peer: str, inputs: dict) -> Race:
    """The mean time of a call, since a tracker does more in some frames than in others."""

    def run() -> list[int]:
        return [faces_in(image) for image in images]

    def turn() -> Figures:
        runs = [burst(run, 0) for _ in range(_RUNS)]
        return {name: np.median([each[name] for each in runs]) / len(images) for name in runs[0]}

    found, theirs = {"jaxface": run()}, {}
    if setting.peers:
        operation = peer.lower(), inputs | {"images": np.ascontiguousarray(np.stack(images)[..., ::-1])}
        [found[peer]] = run_operation(setting.peers, *operation)
        theirs[peer] = setting.peer(*operation, runs=_RUNS, items=len(images))
    for tool, counts in found.items():
        if np.count_nonzero(counts) < len(images) / 2:
            raise AssertionError(f"{tool} finds a face in only {np.count_nonzero(counts)} of {len(images)} images")
    return Race(len(images), {"jaxface": turn}, theirs)
