"""How a model's results change when test photos are shrunk, blurred, darkened, covered, shifted or rolled.

python benchmarks/robustness.py --data DIR [conditions] [covered] [flips] [--model accurate]
"""

import argparse
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import scoring

import jaxface
from jaxface.data.ibug import read_300w
from jaxface.data.large_poses import read_aflw2000
from jaxface.io.photos import read_photo
from jaxface.io.video_reader import read_video
from jaxface.training.augment import move_points
from jaxface.training.tasks.expression.model_labels import ravdess_halves

Row = dict[str, Any]


def _darken(photo: np.ndarray, gain: float) -> np.ndarray:
    """With the sensor's noise, which does not fall with the light."""
    return np.clip(gain * photo + np.random.default_rng(0).normal(0.5, 2, photo.shape), 0, 255).astype(np.uint8)


def _shrink(photo: np.ndarray, scale: float) -> np.ndarray:
    return cv2.resize(photo, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


CONDITIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "as they are": lambda photo: photo,
    **{f"size {scale}": partial(_shrink, scale=scale) for scale in (0.4, 0.2)},
    **{f"blur {sigma} px": partial(cv2.GaussianBlur, ksize=(0, 0), sigmaX=sigma) for sigma in (2, 5)},
    **{f"brightness {gain}": partial(_darken, gain=gain) for gain in (0.25, 0.08)},
}


def conditions(analyze: Any, data: Path) -> Iterator[Row]:
    shapes, poses = read_300w(data / "300w", "test")[::3], read_aflw2000(data / "aflw2000")[::4]
    frames = ravdess_halves(data / "ravdess")[1][::5]
    for name, change in CONDITIONS.items():
        scale = getattr(change, "keywords", {}).get("scale", 1)

        def tool(paths: Sequence[Path], change: Any = change, scale: float = scale) -> Iterator[jaxface.Faces]:
            for faces in analyze(change(read_photo(path)) for path in paths):
                boxes, landmarks = ((points + 0.5) / scale - 0.5 for points in (faces.boxes, faces.landmarks))
                yield replace(faces, boxes=boxes, landmarks=landmarks)

        points, pose = scoring.landmarks(tool, shapes), scoring.pose(tool, poses)
        yield {
            "condition": name,
            **{key: points[key] for key in ("found_percent", "nme", "mouth_state_percent")},
            "pose_found_percent": pose["found_percent"],
            "pose_error_deg": pose["error_deg"],
            "expression_percent": scoring.expression(tool, frames)["accuracy_percent"],
        }


def covered(analyze: Any, data: Path) -> Iterator[Row]:
    """Mean confidence before and after a part is hidden by the top left corner of its own photo."""
    labelled = read_300w(data / "300w", "test")[::3]
    before = {face.path: found.landmark_confidence for face, found in scoring.found_faces(analyze, labelled)}
    for name, part in {"an eye": np.r_[36:42], "the mouth": np.r_[48:68]}.items():

        def hide(face: Any, part: np.ndarray = part) -> np.ndarray:
            photo, points, margin = read_photo(face.path).copy(), face.points[part], 0.06 * np.ptp(face.points[:, 1])
            (left, top), (right, bottom) = np.maximum([points.min(0) - margin, points.max(0) + margin], 0).astype(int)
            box = photo[top:bottom, left:right]
            box[:] = photo[: box.shape[0], : box.shape[1]].copy()
            return photo

        pairs = scoring.found_faces(lambda _: analyze(map(hide, labelled)), labelled)
        both = np.array(
            [(before[face.path], found.landmark_confidence) for face, found in pairs if face.path in before]
        )
        inside, outside = both[..., part].mean(axis=(0, 2)), np.delete(both, part, axis=2).mean(axis=(0, 2))
        yield {
            "covered": name,
            "before": inside[0],
            "after": inside[1],
            "others_before": outside[0],
            "others_after": outside[1],
        }


def flips(analyze: Any, data: Path) -> Iterator[Row]:
    """How often a face's likeliest expression changes when its picture is moved."""
    clips = sorted((data / "media").glob("*.mp4"))
    sets = {
        "ravdess": [read_photo(frame.path) for frame in ravdess_halves(data / "ravdess")[1][::5]],
        "media": [frame.pixels for clip in clips for frame in islice(read_video(clip), 0, None, 5)],
    }
    for name, images in sets.items():
        plain = list(analyze(images))
        for move, (degrees, shift) in {"shift by 3.5 px": (0, 2.5), "roll 20": (20, 0), "roll -20": (-20, 0)}.items():
            matrices = [
                cv2.getRotationMatrix2D((i.shape[1] / 2, i.shape[0] / 2), degrees, 1) + np.array([0, 0, shift])
                for i in images
            ]
            moved = (
                cv2.warpAffine(i, m, i.shape[1::-1], flags=cv2.INTER_CUBIC)
                for i, m in zip(images, matrices, strict=True)
            )
            changes = [
                (a.argmax() != b.argmax(), np.abs(a - b).sum() / 2)
                for before, after, matrix in zip(plain, analyze(moved), matrices, strict=True)
                for points, a in zip(before.landmarks, before.expression_probs, strict=True)
                for others, b in zip(after.landmarks, after.expression_probs, strict=True)
                if np.linalg.norm(move_points(matrix, points) - others, axis=1).mean() < 0.3 * np.ptp(points[:, 1])
            ]
            flipped, mass = 100 * np.mean(changes, axis=0)
            yield {
                "set": name,
                "move": move,
                "faces": len(changes),
                "flipped_percent": flipped,
                "probability_moved": mass,
            }


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("--data", type=Path, required=True)
parser.add_argument("--model", choices=("fast", "accurate"), default="fast")
parser.add_argument("parts", nargs="*")
arguments, parts = parser.parse_args(), {part.__name__: part for part in (conditions, covered, flips)}
for part in arguments.parts or parts:
    for row in parts[part](partial(jaxface.analyze_many, model=arguments.model), arguments.data):
        print(json.dumps({k: v if isinstance(v, str) else round(float(v), 2) for k, v in row.items()}), flush=True)
