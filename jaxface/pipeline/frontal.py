"""Choosing the analyzer for a call: the user's runs, and one person's own shape for the pose."""

import functools
import os
from typing import Unpack

import jax
import numpy as np

from jaxface.io.photos import Photo, to_rgb
from jaxface.models.personal_shape import PersonalShape
from jaxface.models.pose import PoseModel
from jaxface.models.storage import SHIPPED, load_model
from jaxface.pipeline.analyzer import Analyzer, get_analyzer
from jaxface.pipeline.networks import ModelName, Run, Runs

_MOST_YAW_DEG, _MOST_PITCH_DEG = 20, 15


class Choices(Runs, total=False):
    frontal: Photo | None


def analyzer_for(*, frontal: Photo | None = None, **runs: Unpack[Runs]) -> Analyzer:
    analyzer = get_analyzer(**runs)
    return analyzer if frontal is None else analyzer.with_pose(personal_pose_model(analyzer, frontal))


def personal_shape(
    frontal: Photo, *, model: ModelName = "fast", detector: Run = None, landmarks: Run = None
) -> np.ndarray:
    """The 68 points in 3D (68, 3) of the one person in a frontal photo, with a neutral expression.

    x is to the image's right, y up and z toward the viewer, in the centimetres of an average head: a photo
    shows no true size.
    """
    points = _frontal_points(get_analyzer(model=model, detector=detector, landmarks=landmarks), frontal)
    return np.asarray(_shape(load_personal_shape(), points))


def personal_pose_model(analyzer: Analyzer, frontal: Photo) -> PoseModel:
    return _fitted(load_personal_shape(), analyzer.networks.pose, _frontal_points(analyzer, frontal))


@functools.cache
def load_personal_shape() -> PersonalShape:
    return load_model(PersonalShape, SHIPPED / "personal-shape.safetensors")


_shape, _fitted = jax.jit(PersonalShape.__call__), jax.jit(PersonalShape.fitted)


def _frontal_points(analyzer: Analyzer, photo: Photo) -> np.ndarray:
    name = "the frontal photo" + (f" {photo}" if isinstance(photo, str | os.PathLike) else "")
    [found] = analyzer([to_rgb(photo)])
    if len(found) != 1:
        raise ValueError(f"{name} must show exactly one face; it shows {len(found)}")
    geometry = found[0].measurement.geometry
    yaw, pitch, _ = geometry.pose
    if abs(yaw) > _MOST_YAW_DEG or abs(pitch) > _MOST_PITCH_DEG:
        raise ValueError(
            f"{name} is not frontal: its yaw is {yaw:.0f} and its pitch {pitch:.0f} degrees, "
            f"and they must be within {_MOST_YAW_DEG} and {_MOST_PITCH_DEG}"
        )
    return np.asarray(geometry.landmarks)
