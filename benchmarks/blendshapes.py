"""Blendshapes at rest, under known warps of resting faces, and on actors whom nothing was fitted to.

    python benchmarks/blendshapes.py --data DIR [rest warps actors] [--model accurate]

A shape "rises" if it is larger by more than 0.005 than in the same person's neutral picture.
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import jax
import numpy as np
from face_warps import moved_photo

import jaxface
from jaxface import Faces, ops
from jaxface.data.ibug import read_300w
from jaxface.data.ict import read_ict
from jaxface.data.merl_rav import read_merl_rav
from jaxface.io.photos import read_photo
from jaxface.stages.shipped.blendshapes import BROWS, MOUTH
from jaxface.training.tasks.expression.model_labels import ravdess_halves

RISE, WARPED_FACES, WARP_WEIGHT = 0.005, 30, 0.7
WARPS = {
    **{name: (name.replace("Left", "_L"),) for name in BROWS + MOUTH if not name.endswith("Right")},
    "browInnerUp": ("browInnerUp_L", "browInnerUp_R"),
    "mouthLeft": ("mouthLeft",),
}
ACTED = {
    "smile": ("happiness", ("mouthSmileLeft", "mouthSmileRight")),
    "brows down": ("anger", ("browDownLeft", "browDownRight")),
    "brows up": ("surprise", ("browInnerUp", "browOuterUpLeft", "browOuterUpRight")),
}


def shapes_of(faces: Faces) -> dict[str, float]:
    return {name: float(values[0]) for name, values in faces.blendshapes.items()}


def resting(paths: list[Path]) -> Iterator[tuple[Path, Faces]]:
    """Model-labelled: the photos of one face, whose mouth is closed and whose expression is neutral."""
    for path, faces in zip(paths, jaxface.analyze_many(paths, model=arguments.model), strict=True):
        if faces.mouth_state_names == ["closed"] and faces.expression_names == ["neutral"]:
            yield path, faces


def at_rest() -> Iterator[dict[str, Any]]:
    bands = defaultdict(list)
    for _, faces in resting([face.path for face in read_merl_rav(arguments.data / "merl_rav", "test")]):
        bands[min(int(abs(faces.pose.yaw_deg[0]) // 20), 2)].append(list(shapes_of(faces).values()))
    for band, rows in sorted(bands.items()):
        yield {
            "yaw_from": 20 * band,
            "faces": len(rows),
            "mean": np.mean(rows),
            "sum": np.median(np.sum(rows, axis=1)),
            "largest": np.median(np.max(rows, axis=1)),
        }


def under_warps() -> Iterator[dict[str, Any]]:
    """ICT's shapes move the pixels of 300-W's frontal faces. Every second face is mirrored, for the right side."""
    ict, rows = read_ict(arguments.data / "ict_facekit"), defaultdict(list)
    candidates = resting([face.path for face in read_300w(arguments.data / "300w", "test")])
    for index, (path, faces) in enumerate(
        islice(((p, f) for p, f in candidates if abs(f.pose.yaw_deg[0]) < 15), WARPED_FACES)
    ):
        photo, points, before = read_photo(path), faces.landmarks[0], shapes_of(faces)
        to_photo = np.asarray(_fit(ict.neutral[27:48, :2] * np.array([[1, -1]]), points[27:48]))[:, :2] * np.array(
            [[1, -1]]
        )
        moved, still = ("Right", "Left") if index % 2 else ("Left", "Right")
        modes = [
            sum(ict.expression[ict.expression_names.index(_on_side(n, moved))] for n in ns) for ns in WARPS.values()
        ]
        photos = [moved_photo(photo, points, WARP_WEIGHT * mode[:, :2] @ to_photo.T) for mode in modes]
        both = (jaxface.analyze_many(photos, model=arguments.model, neutral=neutral) for neutral in (None, photo))
        for name, plain, own in zip(WARPS, *both, strict=True):
            after, shape = shapes_of(plain), name.replace("Left", moved)
            leak = max(
                abs(after[other] - before[other]) for other in after if other.endswith(still) and other in BROWS + MOUTH
            )
            rows[name].append([after[shape] - before[shape], shapes_of(own)[shape], leak])
    for name, values in rows.items():
        rise, own, leak = np.transpose(values)
        sided = {"other_side": np.median(leak)} if name.endswith("Left") and name != "mouthLeft" else {}
        yield {
            "shape": name,
            "rises_percent": 100 * np.mean(rise > RISE),
            "rise": np.median(rise),
            "with_neutral": np.median(own),
            **sided,
        }


def _on_side(movement: str, side: str) -> str:
    return movement if movement.startswith("browInner") else movement.replace("_L", f"_{side[0]}").replace("Left", side)


def on_actors() -> Iterator[dict[str, Any]]:
    """Each frame of the strongly acted clips, against each neutral frame of its actor."""
    frames = ravdess_halves(arguments.data / "ravdess")[1]
    labels = {"neutral", *(label for label, _ in ACTED.values())}
    frames = [f for f in frames if f.label in labels and (f.label == "neutral" or f.path.name.split("-")[-4] == "02")]
    seen = defaultdict(lambda: defaultdict(list))
    for frame, faces in zip(frames, jaxface.analyze_many([f.path for f in frames], model=arguments.model), strict=True):
        seen[frame.subject][frame.label].append(shapes_of(faces))
    for name, (label, shapes) in ACTED.items():
        rises = []
        for actor in seen.values():
            acted, neutral = (
                np.array([np.mean([row[s] for s in shapes]) for row in actor[k]]) for k in (label, "neutral")
            )
            rises.append(np.subtract.outer(acted, neutral))
        yield {
            "movement": name,
            "acted": label,
            "actors": len(rises),
            "actors_rising": sum(int(r.mean() > RISE) for r in rises),
            "pairs_rising_percent": 100 * np.mean([np.mean(r > RISE) for r in rises]),
        }


_fit = jax.jit(ops.fit_similarity)
PARTS = {"rest": at_rest, "warps": under_warps, "actors": on_actors}
parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("--data", type=Path, required=True)
parser.add_argument("--model", default="fast")
parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; by default all")
arguments = parser.parse_args()
for part in arguments.parts or PARTS:
    for row in PARTS[part]():
        print(
            json.dumps({"part": part} | {k: round(float(v), 3) if isinstance(v, float) else v for k, v in row.items()}),
            flush=True,
        )
