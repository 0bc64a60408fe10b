"""Lids, irises, gaze and visibility through the whole pipeline, on photos that the eye reader was not trained on.

    python benchmarks/eyes.py --data DIR [MEASURE ...] [--model accurate]

`--before` takes the eye stage out, for the measures that need only points. `looks.csv` says where some turned faces of
300-W's test set look; it is model-labelled, from the photos alone.
"""

import argparse
import csv
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import jax
import numpy as np

import jaxface
from jaxface import Faces, ops
from jaxface.data import muct
from jaxface.data.cew import read_cew_open, read_cew_shut
from jaxface.data.columbia_gaze import read_columbia_gaze
from jaxface.data.ibug import read_300w
from jaxface.data.large_poses import read_300w_lp
from jaxface.data.merl_rav import read_merl_rav
from jaxface.data.records import LabelledFace, split
from jaxface.data.sun5 import read_sun5
from jaxface.data.wflw98 import read_wflw98
from jaxface.evaluation.scores import Figures
from jaxface.io.photos import read_photo
from jaxface.stages.shipped.eyes import SIDES
from jaxface.training.tasks.eyes.framing import grafted_strips
from jaxface.training.tasks.eyes.sets import HELD_ONE_IN
from jaxface.training.tasks.landmarks.shape_fitting import ShapeFitter

SHUT_BELOW, OPEN_FROM, SHUT_OPENNESS = 0.1, 0.2, 0.25
"""Two bounds on a labelled eye's height over width, and the `eye_*_open` below which an eye counts as shut."""
EYES = np.arange(36, 48).reshape(2, 6)


def faces_in(images: Sequence[np.ndarray], middles: Sequence[np.ndarray]) -> tuple[np.ndarray, Faces]:
    """Which images have a face whose box holds the given point, and the nearest such face of each."""
    chosen = {}
    for index, (faces, middle) in enumerate(zip(jaxface.analyze_many(images, model=model), middles, strict=True)):
        if around := [face for face in faces if (face.boxes[:2] < middle).all() and (middle < face.boxes[2:]).all()]:
            chosen[index] = min(around, key=lambda face: float(np.linalg.norm(face.landmarks.mean(axis=0) - middle)))
    return np.array(list(chosen)), jax.tree.map(lambda *parts: np.stack(parts), *chosen.values())


def found(labelled: Sequence[LabelledFace], pad: int = 0, scale: float = 1) -> tuple[list[LabelledFace], Faces]:
    """Tight crops need a border of `pad` percent before a detector sees a face in them."""
    images, middles = [], []
    for face in labelled:
        image = read_photo(face.path)
        middle = np.nanmean(face.points, axis=0) if len(face.points) else np.array(image.shape[1::-1]) / 2
        border = pad * len(image) // 100
        image = cv2.copyMakeBorder(image, border, border, border, border, cv2.BORDER_REPLICATE)
        images.append(cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA))
        middles.append(scale * (middle + border))
    indices, faces = faces_in(images, middles)
    return [labelled[index] for index in indices], faces


def both(faces: Faces, name: str) -> np.ndarray:
    return np.stack([faces.outputs[name.format(side)] for side in SIDES], axis=1)


def aspects(shapes: Any) -> np.ndarray:
    return np.asarray(jax.vmap(ops.eye_aspects)(np.asarray(shapes)))


def held(faces: Sequence[LabelledFace]) -> list[LabelledFace]:
    return split(faces, one_in=HELD_ONE_IN)[1]


def lids(data: Path) -> Figures:
    labelled, faces = found(read_300w(data / "300w", "test"))
    true, ours = aspects([face.points for face in labelled]), aspects(faces.landmarks)
    shut, opened = true < SHUT_BELOW, true >= OPEN_FROM
    return {
        "shut_eyes": shut.sum(),
        "shut_labels": true[shut].mean(),
        "shut_ours": ours[shut].mean(),
        "open_eyes": opened.sum(),
        "open_labels": true[opened].mean(),
        "open_ours": ours[opened].mean(),
        "open_mean_absolute_error": np.abs(ours - true)[opened].mean(),
    }


def state(data: Path) -> Figures:
    """An eye that is called hidden counts as wrong."""
    kinds = {
        "shut": held(read_cew_shut(data / "cew")),
        "open": read_cew_open(data / "cew", read_sun5(data / "sun5", "test")),
    }
    figures = {}
    for suffix, scale in (("", 1), ("_at_half_size", 0.5)):
        for kind, labelled in kinds.items():
            _, faces = found(labelled, pad=40, scale=scale)
            right = (both(faces, "eye_{}_open") < SHUT_OPENNESS) == (kind == "shut")
            figures |= {
                f"{kind}_found_percent{suffix}": 100 * len(faces) / len(labelled),
                f"{kind}_eyes{suffix}": right.size,
                f"{kind}_right_percent{suffix}": 100 * np.mean(right & (both(faces, "eye_{}_visible") >= 0.5)),
                f"{kind}_aspect{suffix}": aspects(faces.landmarks).mean(),
            }
    return figures


def winks(data: Path) -> Figures:
    """A wink is shown if the eye that is labelled shut is under half as high as the other."""
    sets = read_300w(data / "300w", "test") + read_merl_rav(data / "merl_rav", "test")
    sets += split(read_300w(data / "300w", "train") + read_merl_rav(data / "merl_rav", "train"))[1]
    sets += split(read_wflw98(data / "wflw98"))[1]
    clear = [face for face in sets if not np.isin(EYES, face.covered + face.turned_away).any()]
    true = aspects([face.points for face in clear])
    winking = (true.min(axis=1) < 0.13) & (true.max(axis=1) >= np.maximum(OPEN_FROM, 2.5 * true.min(axis=1)))
    labelled, faces = found([face for face, wink in zip(clear, winking, strict=True) if wink], pad=20)
    order = aspects([face.points for face in labelled]).argsort(axis=1)
    shut, opened = np.take_along_axis(aspects(faces.landmarks), order, axis=1).T
    return {"winks": winking.sum(), "found": len(faces), "shown": np.sum(shut < opened / 2)}


def iris(data: Path) -> Figures:
    labelled, faces = found(held(muct.read_muct(data / "muct")))
    true, ours = (
        np.array([face.pupils for face in labelled]),
        np.stack([both(faces, f"iris_{{}}_{a}") for a in "xy"], -1),
    )
    apart = np.linalg.norm(true[:, 0] - true[:, 1], axis=1)
    errors, radii = 100 * np.linalg.norm(ours - true, axis=-1) / apart[:, None], both(faces, "iris_{}_radius")
    front, people = np.array([muct.camera(face) == "a" for face in labelled]), np.array([f.group for f in labelled])
    sizes = 2 * radii.mean(axis=1) / np.linalg.norm(ours[:, 0] - ours[:, 1], axis=1)
    repeats = [sizes[front & (people == person)] for person in set(people)]
    return {
        "people": len(set(people)),
        "centre_error_percent": errors.mean(),
        "centre_error_median": np.median(errors),
        "diameter_over_pupil_distance": np.median(sizes[front]),
        "diameter_spread_on_repeat_percent": 100
        * np.sqrt(np.mean([np.var(r / r.mean(), ddof=1) for r in repeats if len(r) > 1])),
    }


def gaze_errors(faces: Faces, true_deg: np.ndarray) -> np.ndarray:
    def line(yaw: Any, pitch: Any) -> np.ndarray:
        return np.stack([np.sin(yaw) * np.cos(pitch), np.sin(pitch), np.cos(yaw) * np.cos(pitch)])

    ours = line(*np.radians([faces.outputs["gaze_yaw_deg"], faces.outputs["gaze_pitch_deg"]]))
    return np.degrees(np.arccos(np.sum(ours * line(*np.radians(true_deg).T), axis=0).clip(-1, 1)))


def columbia(data: Path) -> Figures:
    """Each strip is laid over another person's face, since the pipeline needs a whole one."""
    strips = held(read_columbia_gaze(data / "columbia_gaze"))
    images, shapes = grafted_strips(strips, split(read_300w_lp(data / "300w_lp"))[1], ShapeFitter(model))
    indices, faces = faces_in(images, list(shapes.mean(axis=1)))
    true = np.array([strips[index].gaze_deg for index in indices])
    return {
        "people": len({strip.group for strip in strips}),
        "found_percent": 100 * len(faces) / len(strips),
        "error_deg": gaze_errors(faces, true).mean(),
        "yaw_slope": np.polyfit(true[:, 0], faces.outputs["gaze_yaw_deg"], 1)[0],
        "pitch_slope": np.polyfit(true[:, 1], faces.outputs["gaze_pitch_deg"], 1)[0],
    }


def portraits(data: Path) -> Figures:
    with Path(__file__).with_name("looks.csv").open() as file:
        looks = {data / "300w" / row["path"]: row["looks"] for row in csv.DictReader(file)}
    labelled, faces = found([face for face in read_300w(data / "300w", "test") if face.path in looks])
    where, errors = np.array([looks[face.path] for face in labelled]), gaze_errors(faces, np.zeros((len(faces), 2)))
    yaw, pitch, lens = faces.outputs["gaze_yaw_deg"], faces.outputs["gaze_pitch_deg"], where == "lens"
    toward = np.select([where == "left", where == "right"], [yaw, -yaw], pitch)[~lens]
    return {
        "into_lens": lens.sum(),
        "error_deg": errors[lens].mean(),
        "head_turn_deg": np.hypot(faces.pose.yaw_deg, faces.pose.pitch_deg)[lens].mean(),
        "looking_away": len(toward),
        "over_10_deg_that_way": np.sum(toward > 10),
    }


def brow(data: Path) -> Figures:
    """One brow is warped up or down by 5% of the distance between the outer eye corners."""
    labelled, rest = found(read_300w(data / "300w", "test")[::4])
    images, moves = [], []
    for index, (face, shape) in enumerate(zip(labelled, rest.landmarks, strict=True)):
        image, points = read_photo(face.path), np.r_[17:22] + 5 * (index % 2)
        across, centre = (shape[45] - shape[36]) @ [1, 1j], shape[points].mean(axis=0) @ [1, 1j]
        step = 0.05j * across * (1 if index % 4 < 2 else -1)

        def shift(
            places: np.ndarray, centre: complex = centre, across: complex = across, step: complex = step
        ) -> np.ndarray:
            level = (places - centre) / across
            return step * np.exp(-((level.real / 0.3) ** 4) - (level.imag / 0.14) ** 2)

        grid = source = np.arange(image.shape[1])[None] + 1j * np.arange(len(image))[:, None]
        for _ in range(5):
            source = grid - shift(source)
        images.append(cv2.remap(image, source.real.astype(np.float32), source.imag.astype(np.float32), cv2.INTER_CUBIC))
        moves.append((points, shift(shape[points] @ [1, 1j]).mean()))
    indices, moved = faces_in(images, list(rest.landmarks.mean(axis=1)))
    changes = (moved.landmarks - rest.landmarks[indices]) @ [1, 1j]
    pairs = list(zip(changes, (moves[index] for index in indices), strict=True))
    return {
        "faces": len(pairs),
        "share_shown_percent": 100 * np.mean([(change[points].mean() / true).real for change, (points, true) in pairs]),
        "other_brow_percent": 100
        * np.mean([(change[ops.MIRROR[points]].mean() / true).real for change, (points, true) in pairs]),
    }


def visibility(data: Path) -> Figures:
    labelled, faces = found(read_merl_rav(data / "merl_rav", "test"), pad=20)
    covered, away = (
        np.array([np.isin(EYES, getattr(f, kind)).sum(axis=1) for f in labelled]) for kind in ("covered", "turned_away")
    )
    kinds = {
        "covered": covered == 6,
        "turned_away": away == 6,
        "clear": covered + away == 0,
        "near_eye_of_profile": (covered == 0) & (away < 3) & (away[:, ::-1] == 6),
    }
    hidden, figures = both(faces, "eye_{}_visible") < 0.5, {}
    for name, eyes in kinds.items():
        figures |= {f"{name}_eyes": eyes.sum(), f"{name}_called_hidden_percent": 100 * hidden[eyes].mean()}
    return figures


MEASURES = {measure.__name__: measure for measure in (lids, state, winks, iris, columbia, portraits, brow, visibility)}
FROM_POINTS = ("lids", "winks", "brow")

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("--data", type=Path, required=True)
parser.add_argument("--model", default="fast")
parser.add_argument("--before", action="store_true")
parser.add_argument("measures", nargs="*", metavar="MEASURE", help=f"of {', '.join(MEASURES)}; by default all")
arguments = parser.parse_args()
known, model = FROM_POINTS if arguments.before else MEASURES, jaxface.load(arguments.model)
if unknown := set(arguments.measures) - set(known):
    parser.error(f"the measures are {', '.join(known)}; got {', '.join(unknown)}")
model = model.only().with_refiner("lids", None) if arguments.before else model.only("eyes", "gaze")
for name in arguments.measures or known:
    figures = {key: round(float(value), 3) for key, value in MEASURES[name](arguments.data).items()}
    print(json.dumps({"measure": name, **figures}), flush=True)
