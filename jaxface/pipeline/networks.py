"""The set of trained models that the pipeline runs."""

from pathlib import Path
from typing import NamedTuple

from jaxface.models.detector import DetectorNet
from jaxface.models.expression import ExpressionNet
from jaxface.models.landmarks import LandmarkStage
from jaxface.models.pose import PoseModel
from jaxface.models.storage import SHIPPED, load_model

CASCADE = ("coarse", "fine", "lips")


class FaceNetworks(NamedTuple):
    """Everything that runs once for each face."""

    cascade: tuple[LandmarkStage, ...]
    pose: PoseModel
    expression: ExpressionNet


def load_detector(folder: Path = SHIPPED) -> DetectorNet:
    return load_model(DetectorNet, folder / "detector.safetensors")


def load_cascade(folder: Path = SHIPPED) -> tuple[LandmarkStage, ...]:
    return tuple(load_model(LandmarkStage, folder / f"landmarks-{name}.safetensors") for name in CASCADE)


def load_face_networks(folder: Path = SHIPPED) -> FaceNetworks:
    return FaceNetworks(
        load_cascade(folder),
        load_model(PoseModel, folder / "pose.safetensors"),
        load_model(ExpressionNet, folder / "expression.safetensors"),
    )
