"""Where a tool may fail: profiles, turned photos, animals, and groups of people."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import scoring

from jaxface.data.merl_rav import read_merl_rav, read_yaws
from jaxface.data.records import LabelledFace, LabelledPhoto, photos_in
from jaxface.evaluation import scores
from jaxface.evaluation.matching import match_boxes
from jaxface.io.photos import read_photo
from jaxface.ops.shapes import mirror_shapes
from jaxface.training import augment
from jaxface.training.tasks.detector.scenes import whole_shape

ROLLS = 0, 45, 90, 135, 180, 270
RACES, SEXES = ("white", "black", "asian", "indian", "other"), ("male", "female")
AGES = {"0-3": 3, "4-12": 12, "13-19": 19, "20-39": 39, "40-59": 59, "60-79": 79, "80+": 200}
"""The last year of each."""
IN_A_GROUP = 120


def merl_rav(tool: scoring.Tool, root: Path, faces: Sequence[LabelledFace]) -> scores.Figures:
    """The error of the labelled points, covered ones too, in percent of the root of their box's area; and the yaw."""
    pairs, known = scoring.found_faces(tool, [replace(f, points=whole_shape(f)) for f in faces]), read_yaws(root)
    yaws, errors = np.array([known[face.path] for face, _ in pairs]), []
    for face, found in pairs:
        true, shape = (np.delete(points, face.turned_away, axis=0) for points in (face.points, found.landmarks))
        errors.append(100 * np.linalg.norm(shape - true, axis=1).mean() / np.sqrt(np.ptp(true, axis=0).prod()))
    seen = {face.path for face, _ in pairs}
    found = np.array([100.0 * (face.path in seen) for face in faces])
    return {
        "faces": len(faces),
        "found_percent": found.mean(),
        "nme_box": np.mean(errors),
        **scores.by_yaw("found_percent", found, [known[face.path] for face in faces], (30, 60)),
        **scores.by_yaw("nme_box", np.array(errors), yaws, (30, 60)),
        **scores.by_yaw("labelled_yaw", np.abs(yaws), yaws, (30, 60)),
        **scores.by_yaw("measured_yaw", np.abs([found.pose.yaw_deg for _, found in pairs]), yaws, (30, 60)),
    }


def merl_rav_test(tool: scoring.Tool, data: Path) -> scores.Figures:
    return merl_rav(tool, data / "merl_rav", read_merl_rav(data / "merl_rav", "test"))


def turned(tool: scoring.Tool, photos: Sequence[LabelledPhoto]) -> scores.Figures:
    """The recall at each roll. A face whose chin, turned back, lies above its nose is wrong, and counts as missed."""
    figures, images = {}, [read_photo(photo.path) for photo in photos]
    for roll in ROLLS:
        angle, counts = np.radians(roll), Counter()
        sides = [round(max(image.shape[:2]) * (abs(np.cos(angle)) + abs(np.sin(angle)))) for image in images]
        matrices = [
            augment.view_matrix((np.array(image.shape[1::-1]) - 1) / 2, side, -angle, side)
            for image, side in zip(images, sides, strict=True)
        ]
        results = tool(list(map(augment.warp, images, matrices, sides)))
        for photo, matrix, faces in zip(photos, matrices, results, strict=True):
            shapes = augment.move_points(cv2.invertAffineTransform(matrix), faces.landmarks)
            boxes = np.hstack([shapes.min(axis=1), shapes.max(axis=1)]).astype(np.float32)
            hits, upright = match_boxes(boxes, photo.boxes)[0], shapes[:, 8, 1] > shapes[:, 27, 1]
            counts.update(right=np.sum(hits & upright), wrong=np.sum(hits & ~upright), false=np.sum(~hits))
        figures[f"recall_at_{roll}"] = 100 * counts["right"] / sum(len(photo.boxes) for photo in photos)
        figures |= {f"wrong_roll_at_{roll}": counts["wrong"], f"false_boxes_at_{roll}": counts["false"]}
    return figures


def without_people(tool: scoring.Tool, photos: Sequence[LabelledPhoto]) -> scores.Figures:
    return {"photos": len(photos), "with_a_face": sum(map(bool, tool([photo.path for photo in photos])))}


def utkface(tool: scoring.Tool, data: Path) -> scores.Figures:
    """For a random sample of each group: faces found, their confidence, and how far a mirror moves their points."""
    groups: dict[str, list[Path]] = {name: [] for name in (*AGES, *SEXES, *RACES)}
    for path in np.random.default_rng(0).permutation(np.array(photos_in(data / "utkface"))):
        if len(labels := path.name.split("_")) == 4:  # a few names lack a label
            age, sex, race = map(int, labels[:3])
            for name in next(name for name, last in AGES.items() if age <= last), SEXES[sex], RACES[race]:
                groups[name].append(path)
    figures = {}
    for name, paths in groups.items():
        images = [read_photo(path) for path in paths[:IN_A_GROUP]]
        plain, mirrored = list(tool(images)), tool([image[:, ::-1] for image in images])
        pairs = [(a[0], b[0], i.shape[1]) for a, b, i in zip(plain, mirrored, images, strict=True) if a and b]
        shapes = np.array([(a.landmarks, mirror_shapes(b.landmarks, width)) for a, b, width in pairs])
        figures |= {
            f"{name}_found_percent": 100 * np.mean(list(map(bool, plain))),
            f"{name}_confidence_percent": 100 * np.mean([faces.landmark_confidence[0] for faces in plain if faces]),
            f"{name}_mirror_nme": scores.shape_errors(*shapes.swapaxes(0, 1)).mean(),
        }
    return figures
