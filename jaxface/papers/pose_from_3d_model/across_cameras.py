"""Niu's method on MUCT, whose fixed cameras saw each person at the same instant.

MUCT has no angles. But the turn from one camera to another is about the same for everybody, so a better 3D shape
should make it more alike across people.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import jax
import numpy as np
from scipy.spatial.transform import Rotation

from jaxface.data.muct import camera
from jaxface.data.records import LabelledFace
from jaxface.models.personal_shape import PersonalShape
from jaxface.models.pose import PoseModel
from jaxface.papers.pose_from_3d_model.on_photos import measure_in_boxes
from jaxface.papers.pose_from_3d_model.variants import fit_rotations
from jaxface.runtime.batching import in_batches
from jaxface.runtime.loading import load

CAMERAS = "abcde"
_RESAMPLES = 10_000
_BOX_CENTRE, _BOX_SIZE = np.array([0, -0.3]), np.array([2.2, 2.9])
"""A rough box from the middle of the five points, in distances from the eyes to the mouth."""


def muct_results(model: PersonalShape, faces: Sequence[LabelledFace]) -> dict[str, Any]:
    """A person's shape comes from the front camera in another of their shots, so no photo is scored against itself."""
    shots = whole_shots(faces)
    people, photos = np.array([shot[0].group for shot in shots]), [face for shot in shots for face in shot]
    points = measure_in_boxes(photos, np.array([_box(face.points) for face in photos]))
    own, other = frontal_sources(people)
    frontal, pose_model = points[:: len(CAMERAS)], load().networks.pose
    frontals = {
        "mean": np.broadcast_to(model.regression.frontal_mean, points.shape),
        "personal": frontal[own].repeat(len(CAMERAS), axis=0),
        "someone_else": frontal[other].repeat(len(CAMERAS), axis=0),
    }
    methods: dict[str, dict[str, np.ndarray]] = {}
    for shape, seen in frontals.items():
        solids, whole = in_batches(
            lambda batch: _fit(model, pose_model, *batch), zip(seen, points, strict=True), 64, pad=True
        )
        for method, rotations in {**fit_rotations(points, solids), "all_68_points": whole}.items():
            methods.setdefault(method, {})[shape] = camera_angles(rotations.reshape(len(shots), -1, 3, 3), people)
    counts = {"people": len(set(people)), "shots": len(shots)}
    return {**counts, "methods": {method: compare_shapes(angles) for method, angles in methods.items()}}


def whole_shots(faces: Sequence[LabelledFace]) -> list[list[LabelledFace]]:
    """The five photos of each instant, by person and camera, for the people who have at least two such shots."""
    shots: dict[str, dict[str, list[LabelledFace]]] = {}
    for face in sorted(faces, key=lambda face: face.path.name):
        shots.setdefault(face.group, {}).setdefault(face.path.name[:5], []).append(face)
    whole = ([shot for shot in own.values() if "".join(map(camera, shot)) == CAMERAS] for own in shots.values())
    return [shot for own in whole if len(own) > 1 for shot in own]


def frontal_sources(people: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For shots in order of their `people`: each one's next shot of the same person, and a shot of the next person."""
    _, firsts, person, counts = np.unique(people, return_index=True, return_inverse=True, return_counts=True)
    following, turn = (person + 1) % len(firsts), np.arange(len(people)) - firsts[person] + 1
    return firsts[person] + turn % counts[person], firsts[following] + turn % counts[following]


def camera_angles(rotations: np.ndarray, people: np.ndarray) -> np.ndarray:
    """The degrees from the first camera to each other one (people, cameras - 1), as a mean over each person's shots."""
    turns = rotations[:, 1:] @ rotations[:, :1].swapaxes(-1, -2)
    angles = np.rad2deg(Rotation.from_matrix(turns.reshape(-1, 3, 3)).magnitude()).reshape(turns.shape[:2])
    return np.array([angles[people == person].mean(axis=0) for person in np.unique(people)])


def compare_shapes(angles: Mapping[str, np.ndarray]) -> dict[str, Any]:
    """Each kind of shape's spread over people, and its change from the `mean` shape's with a paired 95% interval.

    The spread is the deviation over the mean, since a shape that is too deep shrinks every angle and its deviation.
    """

    def spreads(angles: np.ndarray) -> np.ndarray:
        return 100 * angles.std(axis=-2, ddof=1) / angles.mean(axis=-2)

    base = angles["mean"]
    drawn = np.random.default_rng(0).integers(len(base), size=(_RESAMPLES, len(base)))
    drawn_base, figures = spreads(base[drawn]), {}
    for name, own in angles.items():
        changes = spreads(own[drawn]) - drawn_base
        figures[name] = {
            "spread_percent": float(spreads(own).mean()),
            "change": float((spreads(own) - spreads(base)).mean()),
            "change_interval": np.percentile(changes.mean(axis=1), [2.5, 97.5]),
            "by_camera": {
                "angle_deg": own.mean(axis=0),
                "deviation_deg": own.std(axis=0, ddof=1),
                "spread_percent": spreads(own),
                "change_interval": np.percentile(changes, [2.5, 97.5], axis=0).T,
            },
        }
    return figures


def _box(five: np.ndarray) -> np.ndarray:
    unit = np.linalg.norm(five[:2].mean(axis=0) - five[3:].mean(axis=0))
    centre = five.mean(axis=0) + unit * _BOX_CENTRE
    return np.r_[centre - unit * _BOX_SIZE / 2, centre + unit * _BOX_SIZE / 2]


@jax.jit
def _fit(model: PersonalShape, pose: PoseModel, frontal: jax.Array, points: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The 3D shapes, and the rotations that `--frontal` gives."""
    return jax.vmap(lambda own, seen: (model(own), model.fitted(pose, own).rotation(seen)))(frontal, points)
