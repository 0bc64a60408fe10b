"""Niu's method on photos: AFLW2000 against the mean shape, and 300W-LP with and without a frontal photo."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from jaxface import ops
from jaxface.data.ict import MorphableShape
from jaxface.data.records import LabelledFace
from jaxface.evaluation.scores import pose_errors
from jaxface.models.personal_shape import PersonalShape, PersonalShapeConfig
from jaxface.models.pose import PoseModel
from jaxface.ops.shape_regression import align, fit_shape_regression
from jaxface.ops.shapes import mirror_shapes
from jaxface.papers.pose_from_3d_model.synthetic_faces import Flaws, draw_people, frontal_points
from jaxface.papers.pose_from_3d_model.variants import fit_rotations
from jaxface.runtime.loading import load
from jaxface.runtime.photos import analyze_many
from jaxface.training.tasks.pose.task import fit_poses

_PHOTO_FLAWS = Flaws(pitch_deg=2, yaw_deg=8, noise_cm=0.2, jaw_noise_cm=0.4, expression=0.7)
_COMPONENTS = 60
_FRONTAL_DEG, _CALIBRATION_YAW_DEG = 15, 45


class Measured:
    """Labelled faces with `fast`'s landmarks, from the boxes of their labels."""

    def __init__(self, faces: Sequence[LabelledFace]) -> None:
        self.faces, self.poses = faces, _poses(faces)
        self.shapes = measure_in_boxes(faces, np.asarray(_boxes(_points(faces))))


def measure_in_boxes(faces: Sequence[LabelledFace], boxes: np.ndarray) -> np.ndarray:
    """`fast`'s landmarks (N, 68, 2), from boxes (N, 4). So every face counts, whatever the detector finds."""
    results = analyze_many([face.path for face in faces], model=load().only(), boxes=boxes[:, None])
    return np.concatenate([found.landmarks for found in results])


def aflw2000_results(face: MorphableShape, labelled: Sequence[LabelledFace], calibration: Measured) -> dict[str, Any]:
    """Nobody there has a frontal photo, so the seven-point variants use the mean shape, tilted to `calibration`."""
    moderate = np.abs(calibration.poses[:, 0]) < _CALIBRATION_YAW_DEG
    pose_model, own = load().networks.pose, Measured(labelled)

    def rows(shapes: np.ndarray, poses: np.ndarray, like: np.ndarray) -> dict[str, Any]:
        """Each variant's tilt is its median error of pitch on `like`, the same kind of points in `calibration`."""
        figures = {}
        for name, rotations in fit_rotations(like[moderate], face.neutral).items():
            tilt = float(np.median(_to_poses(rotations).pitch_deg - calibration.poses[moderate, 1]))
            mean = face.neutral @ np.asarray(ops.pose_to_rotation(ops.Pose(*np.array([0, tilt, 0])))).T
            figures[name] = {**_errors(_to_poses(fit_rotations(shapes, mean)[name]), poses), "tilt_deg": tilt}
        return {**figures, "default": _errors(fit_poses(pose_model, shapes), poses)}

    return {
        "faces": len(labelled),
        "true_points": rows(_points(labelled), _poses(labelled), _points(calibration.faces)),
        "own_points": rows(own.shapes, own.poses, calibration.shapes),
    }


def fit_personal_shape(face: MorphableShape, photos: Measured, count: int) -> PersonalShape:
    """The regression for real photos: fitted on `count` flawed views, and centred on the frontal ones of `photos`."""
    rng = np.random.default_rng(0)
    people = draw_people(rng, face, count)
    fit = jax.jit(fit_shape_regression, static_argnames="components")
    regression = fit(frontal_points(rng, face, people, _PHOTO_FLAWS), people, components=_COMPONENTS)
    # The cascade does not put its points quite where the morphable face has them.
    real = photos.shapes[list(_frontal_photos(photos, _FRONTAL_DEG).values())]
    real = np.concatenate([real, mirror_shapes(real)])
    real = jax.jit(jax.vmap(align, (0, None)))(real, regression.frontal_mean)
    model = PersonalShape(PersonalShapeConfig(_COMPONENTS))
    for part, value in zip(model.parts, regression._replace(frontal_mean=real.mean(axis=0)), strict=True):
        part[...] = value
    return model


def frontal_results(model: PersonalShape, photos: Measured) -> dict[str, Any]:
    """Errors on each person's other photos, when their frontal one is level to within 4 degrees of pitch, or 15.

    The control `average_face` has the same settings, with nobody's shape in place of the person's.
    """
    pose_model, results = load().networks.pose, {}
    for most_pitch in (4, _FRONTAL_DEG):
        frontal = _frontal_photos(photos, most_pitch)
        sources = np.array([frontal.get(_person(face), index) for index, face in enumerate(photos.faces)])
        others = sources != np.arange(len(sources))
        if others.any():
            shapes, poses = photos.shapes[others], photos.poses[others]
            average = np.broadcast_to(model.regression.frontal_mean, shapes.shape)
            results[f"pitch_within_{most_pitch}"] = {
                "people": len(frontal),
                "photos": len(shapes),
                "default": _errors(fit_poses(pose_model, shapes), poses),
                "average_face": _errors(_fit_personal(model, pose_model, average, shapes), poses),
                "frontal": _errors(_fit_personal(model, pose_model, photos.shapes[sources[others]], shapes), poses),
            }
    return results


def _person(face: LabelledFace) -> str:
    return face.path.stem.rpartition("_")[0]


def _frontal_photos(photos: Measured, most_pitch: float) -> dict[str, int]:
    """For each person whose real photo, the one that the others are warped from, is frontal: its place."""
    level = (np.abs(photos.poses[:, 0]) < _FRONTAL_DEG) & (np.abs(photos.poses[:, 1]) < most_pitch)
    return {_person(face): i for i, face in enumerate(photos.faces) if level[i] and face.path.stem.endswith("_0")}


def _points(faces: Sequence[LabelledFace]) -> np.ndarray:
    return np.stack([face.points for face in faces])


def _poses(faces: Sequence[LabelledFace]) -> np.ndarray:
    return np.array([face.pose_deg for face in faces])


def _errors(found: ops.Pose, true: np.ndarray) -> dict[str, float]:
    errors = pose_errors(np.column_stack(found), true).mean(axis=0)
    return {"mean_deg": float(errors.mean()), **dict(zip(ops.Pose._fields, errors.tolist(), strict=True))}


@jax.jit
def _fit_personal(model: PersonalShape, pose_model: PoseModel, frontal: jax.Array, shapes: jax.Array) -> ops.Pose:
    return jax.vmap(lambda frontal, shape: model.fitted(pose_model, frontal)(shape))(frontal, shapes)


_to_poses, _boxes = jax.jit(jax.vmap(ops.rotation_to_pose)), jax.jit(jax.vmap(ops.face_box))
