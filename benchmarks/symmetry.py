"""Errors of `jaxface symmetry` on repeat photos and under known warps.

python benchmarks/symmetry.py --data DIR [--muct DIR] [--model accurate]

--muct names MUCT's folder of photos (Milborrow, Morkel and Nicolls), who took each person under several lights.
"""

import argparse
import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from pathlib import Path

import cv2
import numpy as np

from jaxface.io.photos import read_photo
from jaxface.measures.facial_metrics import HEIGHTS, SIDED, SIDES
from jaxface.measures.portraits import Portrait, Refusal, find_portrait
from jaxface.measures.symmetry import Measured, Scale, cells, measure

MOVE_MM = 3.0
WARPS = {
    "mouth corner": ([48], [54], (11.0, 11.0), 1.0),
    "brow": ([18, 19, 20], [23, 24, 25], (22.0, 7.0), 1.0),
    "upper lid": ([37, 38], [43, 44], (9.0, 3.5), 0.5),
}
"""The points at the centre on the right and on the left, the bell's widths in mm, and its share of `MOVE_MM`."""
MEASURES = {name: [f"{name}_{side}_{unit}" for side in SIDES] for name, unit in SIDED.items()}
MEASURES |= {name: [f"{name}_diff_mm"] for name in HEIGHTS}


def displacement(points: np.ndarray, centre: np.ndarray, widths: np.ndarray, move: np.ndarray) -> np.ndarray:
    return np.exp(-0.5 * (((points - centre) / widths) ** 2).sum(axis=-1, keepdims=True)) * move


def warped(measured: Measured, centre: list[int], widths_mm: tuple[float, float], move_mm: np.ndarray) -> Portrait:
    """The photo with a bell-shaped push around the points `centre`. Landmarks and pupils go along exactly."""
    portrait, pixels_per_mm = measured.portrait, 1 / measured.mm_per_pixel
    bell = portrait.points[centre].mean(axis=0), np.multiply(widths_mm, pixels_per_mm), move_mm * pixels_per_mm
    grid = np.mgrid[: portrait.pixels.shape[0], : portrait.pixels.shape[1]][::-1].transpose(1, 2, 0).astype(np.float32)
    source = grid
    for _ in range(5):  # the inverse of the push
        source = grid - displacement(source, *(part.astype(np.float32) for part in bell))
    pixels = cv2.remap(
        portrait.pixels, np.ascontiguousarray(source), None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
    )
    points, pupils = (each + displacement(each, *bell) for each in (portrait.points, portrait.pupils))
    return portrait._replace(pixels=pixels, points=points, pupils=pupils)


def retaken(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The same moment with the camera a little nearer and rolled, another exposure, noise and compression."""
    size = pixels.shape[1::-1]
    motion = cv2.getRotationMatrix2D(np.divide(size, 2), rng.uniform(-5, 5), rng.uniform(1, 1.15))
    moved = cv2.warpAffine(pixels, motion, size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    noisy = (255 * (moved / 255) ** rng.uniform(0.8, 1.25) + rng.normal(0, 2, moved.shape)).clip(0, 255)
    return cv2.imdecode(
        cv2.imencode(".jpg", noisy.astype(np.uint8), [cv2.IMWRITE_JPEG_QUALITY, 90])[1], cv2.IMREAD_COLOR
    )


def accepted(paths: list[Path]) -> Iterator[tuple[Path, Measured]]:
    for path in paths:
        try:
            yield path, measure(find_portrait(read_photo(path), choices), Scale())
            outcomes["measured"] += 1
        except Refusal as reason:
            outcomes[" ".join(word for word in str(reason).split()[:5] if not word.isdigit())] += 1


def add_errors(errors: dict[str, list[float]], found: dict, true: dict) -> None:
    for name, columns in MEASURES.items():
        errors[name] += [abs(found[each] - true[each]) for each in columns if None not in (found[each], true[each])]


def spread(errors: dict[str, list[float]]) -> dict[str, str]:
    return {name: f"mean {np.mean(each):.2f}, 95% {np.percentile(each, 95):.2f}" for name, each in errors.items()}


def under_warps(paths: list[Path]) -> dict:
    shares, errors, rng = defaultdict(list), defaultdict(lambda: defaultdict(list)), np.random.default_rng(0)
    for _, rest in accepted(paths):
        with suppress(Refusal):
            again = find_portrait(retaken(rest.portrait.pixels, rng), choices)
            add_errors(errors["retaken"], cells(measure(again, Scale())), cells(rest))
        for name, (right, left, widths, size) in WARPS.items():
            points, outward = (right, -1) if rng.random() < 0.5 else (left, 1)
            direction = np.array([0.6 * outward, -0.8] if name == "mouth corner" else [0.0, -1.0]) * rng.choice([-1, 1])
            true = warped(rest, points, widths, size * MOVE_MM * direction)
            try:
                found = find_portrait(true.pixels, choices)
                add_errors(errors[name], *(cells(measure(each, Scale(), rest)) for each in (found, true)))
            except Refusal:
                outcomes[f"refused after the warp of the {name}"] += 1
                continue
            shown, moved = ((each.points - rest.portrait.points)[points].mean(axis=0) for each in (found, true))
            shares[name].append(shown @ moved / (moved @ moved))
    figures = {name: spread(each) for name, each in errors.items()}
    return figures | {"share_percent": {name: round(100 * np.mean(each), 1) for name, each in shares.items()}}


def lips_closed(measured: Measured) -> bool:
    """Many of MUCT's people smile in one photo and not in the next, which is no error of measurement."""
    return all(cells(measured)[name] < 1 for name in MEASURES["dental_show"])


def on_repeats(paths: list[Path]) -> dict:
    alone, as_rest, scales = defaultdict(list), defaultdict(list), []
    for _, group in groupby(accepted(paths), lambda pair: pair[0].name[:4]):
        first, *others = (measured for _, measured in group)
        for other in (other for other in others if lips_closed(first) and lips_closed(other)):
            add_errors(alone, cells(other), cells(first))
            again = cells(measure(other.portrait, Scale(), first))
            add_errors(as_rest, again, cells(first))
            as_rest["commissure_movement"] += [again[f"commissure_movement_{side}_mm"] for side in SIDES]
            alone["pupil_distance"].append(abs(np.ptp(other.face.pupils[:, 0]) - np.ptp(first.face.pupils[:, 0])))
        scales.append(np.ptp(first.face.pupils[:, 0]))
    pupils = f"mean {np.mean(scales):.1f}, standard deviation {np.std(scales):.1f}, of {len(scales)} people"
    pairs = len(alone["pupil_distance"])
    return {"pairs": pairs, "pupil_distance_mm": pupils, "each alone": spread(alone), "with --rest": spread(as_rest)}


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("--data", type=Path, required=True)
parser.add_argument("--muct", type=Path)
parser.add_argument("--model", default="fast")
arguments = parser.parse_args()
choices = {"model": arguments.model}

outcomes: Counter[str] = Counter()
figures = under_warps(sorted((arguments.data / "300w").glob("*/testset/*.jpg")))
print(json.dumps({"warps of 300-W's test photos": figures, "photos": outcomes}, indent=2), flush=True)
if arguments.muct:
    outcomes = Counter()
    figures = on_repeats(sorted(arguments.muct.rglob("i????a-*.jpg")))
    print(json.dumps({"repeats in MUCT": figures, "photos": outcomes}, indent=2))
