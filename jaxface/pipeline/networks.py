"""The trained models that the pipeline runs: the shipped ones, or those of a user's runs."""

import os
from pathlib import Path
from typing import NamedTuple, TypedDict

from jaxface.models.backbone_net import BackboneNet
from jaxface.models.detector import DetectorNet
from jaxface.models.expression import ExpressionNet
from jaxface.models.landmarks import LandmarkStage
from jaxface.models.pose import PoseModel
from jaxface.models.storage import BEST, SHIPPED, load_model

CASCADE = ("coarse", "fine", "lips")

Run = str | os.PathLike[str] | None
"""The folder that `jaxface train` wrote, or None for the shipped weights."""


class Runs(TypedDict, total=False):
    detector: Run
    landmarks: Run
    expression: Run


class FaceNetworks(NamedTuple):
    """Everything that runs once for each face."""

    cascade: tuple[LandmarkStage, ...]
    pose: PoseModel
    expression: ExpressionNet | BackboneNet


def load_detector(run: Run = None) -> DetectorNet:
    return load_model(DetectorNet, _weights(run, "detector"))


def load_cascade(run: Run = None) -> tuple[LandmarkStage, ...]:
    return tuple(load_model(LandmarkStage, _weights(run and Path(run, name), f"landmarks-{name}")) for name in CASCADE)


def load_expression(run: Run = None) -> ExpressionNet | BackboneNet:
    return load_model((ExpressionNet, BackboneNet), _weights(run, "expression"))


def load_face_networks(landmarks: Run = None, expression: Run = None) -> FaceNetworks:
    pose = load_model(PoseModel, _weights(None, "pose"))
    return FaceNetworks(load_cascade(landmarks), pose, load_expression(expression))


def run_version(run: Run) -> tuple[tuple[Path, int], ...]:
    """Differs whenever a run's weights do, so that a model that is still training is not served stale."""
    files = [] if run is None else [Path(run, stage, BEST).resolve() for stage in ("", *CASCADE)]
    return tuple((file, file.stat().st_mtime_ns) for file in files if file.exists())


def _weights(run: Run, shipped: str) -> Path:
    return SHIPPED / f"{shipped}.safetensors" if run is None else Path(run, BEST)
