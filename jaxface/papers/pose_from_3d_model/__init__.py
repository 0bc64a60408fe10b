"""Niu Xiaoxia, on head pose from a personal sparse 3D model."""

from jaxface.models.personal_shape import PersonalShape
from jaxface.ops import (
    SEVEN,
    Angles,
    ShapeRegression,
    fit_shape_regression,
    join_angles,
    linear_angles,
    search_angles,
    two_step_angles,
)
from jaxface.papers.pose_from_3d_model.experiment import run_experiment

__all__ = [
    "SEVEN",
    "Angles",
    "PersonalShape",
    "ShapeRegression",
    "fit_shape_regression",
    "join_angles",
    "linear_angles",
    "run_experiment",
    "search_angles",
    "two_step_angles",
]
