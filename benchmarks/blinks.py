"""Blinks found in clips whose blinks are known.

python benchmarks/blinks.py --data DIR [--zju DIR] [--model accurate]

--zju names a folder with the ZJU Eyeblink clips (Pan et al.), each beside the .tag file of its labelled frames.
"""

import argparse
import json
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import closing
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

import jaxface
from jaxface.io.video_reader import read_video
from jaxface.io.video_writer import VideoWriter

CARPHONE, SHUT = [(42, 42), (92, 92), (112, 112)], (100, 138)
"""The first and last frame of each blink, and of a long closure in the Pexels clip, whose blinks are not labelled."""
SLACK = 2
"""Frames by which a found blink may miss a labelled one."""

Spans = list[tuple[int, int]]


def found_blinks(frames: Iterable[jaxface.Frame], every: int = 1) -> Spans:
    """Those of each frame's largest face: others pass by in the background."""
    faces = (frame.faces for frame in frames)
    marks = [each.outputs["blink"][np.ptp(each.landmarks[..., 1], axis=1).argmax()] if each else 0 for each in faces]
    edges = np.flatnonzero(np.diff(marks, prepend=0, append=0)).reshape(-1, 2)
    return [(every * int(start), every * int(end - 1)) for start, end in edges]


def labelled_blinks(tag: Path) -> Spans:
    frames = defaultdict(list)
    for line in tag.read_text(errors="replace").splitlines():
        if line[:1].isdigit() and line.count(":") > 2 and (cells := line.split(":"))[1] != "-1":
            frames[cells[1]].append(int(cells[0]))
    return sorted((min(each), max(each)) for each in frames.values())


def score(found: Spans, true: Spans) -> Counter[str]:
    left = list(found)
    for first, last in true:
        if match := next((span for span in left if span[0] <= last + SLACK and span[1] >= first - SLACK), None):
            left.remove(match)
    missed = len(true) - (len(found) - len(left))
    return Counter(clips=1, labelled=len(true), missed=missed, false=len(left), miscounted=abs(len(found) - len(true)))


def resampled(clip: Path, path: Path, every: int, scale: float) -> Path:
    with closing(VideoWriter(path)) as writer:
        for index, frame in enumerate(read_video(clip)):
            if index % every == 0 and frame.pixels is not None:
                method = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
                pixels = cv2.resize(frame.pixels, None, fx=scale, fy=scale, interpolation=method)
                writer.write(pixels, frame.time_s, frame.pixel_aspect)
    return path


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("--data", type=Path, required=True)
parser.add_argument("--zju", type=Path)
parser.add_argument("--model", default="fast")
arguments = parser.parse_args()

totals: dict[str, Counter[str]] = defaultdict(Counter)
with tempfile.TemporaryDirectory() as folder:
    for every, scale in ((1, 1), (2, 1), (1, 0.75), (1, 2)):
        clip = arguments.data / "media" / "carphone.mp4"
        clip = clip if every == scale == 1 else resampled(clip, Path(folder, clip.name), every, scale)
        found = found_blinks(jaxface.analyze_video(clip, model=arguments.model), every)
        totals[f"carphone, one frame in {every}, size x{scale}"].update(score(found, CARPHONE))
clip = arguments.data / "media" / "expressions_pexels.mp4"
found = found_blinks(islice(jaxface.analyze_video(clip, model=arguments.model), SHUT[1] + 10))
totals["a long closure"].update(score([span for span in found if span[1] >= SHUT[0]], []))
for tag in sorted(arguments.zju.rglob("*.tag")) if arguments.zju else ():
    clip = next(path for path in (tag.with_suffix(".avi"), tag.with_suffix(".mp4")) if path.exists())
    result = score(found_blinks(jaxface.analyze_video(clip, model=arguments.model)), labelled_blinks(tag))
    for name in ("zju", "zju, with glasses" if tag.stem[-2] in "BT" else "zju, without glasses"):
        totals[name].update(result)
for total in totals.values():
    if total["labelled"]:
        total["miscounted_percent"] = round(100 * total["miscounted"] / total["labelled"], 1)
print(json.dumps(totals, indent=2))
