"""The trained models that the pipeline runs: the shipped ones, or those of a user's runs."""

import os
from pathlib import Path
from typing import Literal, NamedTuple, TypedDict, get_args

from jaxface.models.backbone_net import BackboneNet
from jaxface.models.capsule_nets import CapsuleNet
from jaxface.models.detector import DetectorNet
from jaxface.models.expression import ExpressionNet
from jaxface.models.expression_panel import ExpressionPanel
from jaxface.models.eyes import EyeStage
from jaxface.models.landmarks import LandmarkStage, ResNetStage
from jaxface.models.pose import PoseModel
from jaxface.models.storage import BEST, SHIPPED, load_model
from jaxface.models.verifier import Verifier
from jaxface.pipeline.cascade import BothEyes, Cascade, SecondOpinion

CASCADE = ("coarse", "fine", "lips")

ModelName = Literal["fast", "accurate"]
Run = str | os.PathLike[str] | None
"""The folder that `jaxface train` wrote, or None for the shipped weights."""


class Runs(TypedDict, total=False):
    model: ModelName
    detector: Run
    landmarks: Run
    expression: Run


class FaceNetworks(NamedTuple):
    """Everything that runs once for each face."""

    cascade: Cascade
    pose: PoseModel
    expression: ExpressionNet | BackboneNet | ExpressionPanel


def load_detector(run: Run = None) -> DetectorNet:
    return load_model(DetectorNet, _weights(run, "detector"))


def load_verifier(detector: Run = None, model: ModelName = "fast") -> Verifier | None:
    """A user's detector has none: it may have been taught faces that the verifier would reject."""
    return load_model(Verifier, _weights(None, "verifier")) if detector is None and model == "accurate" else None


def load_stages(run: Run = None) -> tuple[LandmarkStage, ...]:
    """Those of `CASCADE`."""
    return tuple(load_model(LandmarkStage, _weights(run and Path(run, name), f"landmarks-{name}")) for name in CASCADE)


def load_eyes() -> EyeStage:
    return load_model(EyeStage, _weights(None, "landmarks-eyes"))


def load_cascade(run: Run = None, model: ModelName = "fast") -> Cascade:
    if run is not None or model == "fast":
        return load_stages(run)
    (coarse, fine, lips), large = load_stages(), load_model(ResNetStage, _weights(None, "landmarks-large"))
    # The trusts were chosen on validation faces.
    return coarse, fine, SecondOpinion(large, 0.85), BothEyes(load_eyes(), 0.65), SecondOpinion(lips, 0.5)


def load_large_expression() -> CapsuleNet:
    return load_model(CapsuleNet, _weights(None, "expression-large"))


def load_expression(run: Run = None, model: ModelName = "fast") -> ExpressionNet | BackboneNet | ExpressionPanel:
    if run is None and model == "accurate":
        return ExpressionPanel(load_large_expression(), load_model(ExpressionNet, _weights(None, "expression")))
    return load_model((ExpressionNet, BackboneNet), _weights(run, "expression"))


def load_face_networks(landmarks: Run = None, expression: Run = None, model: ModelName = "fast") -> FaceNetworks:
    if model not in get_args(ModelName):
        raise ValueError(f'model must be "fast" or "accurate", got {model!r}')
    # Each 3D face was fitted to its own cascade's points, and a user's cascade descends from the fast one.
    pose = load_model(PoseModel, _weights(None, "pose-large" if model == "accurate" and landmarks is None else "pose"))
    return FaceNetworks(load_cascade(landmarks, model), pose, load_expression(expression, model))


def run_version(run: Run) -> tuple[tuple[Path, int], ...]:
    """Differs whenever a run's weights do, so that a model that is still training is not served stale."""
    files = [] if run is None else [Path(run, stage, BEST).resolve() for stage in ("", *CASCADE)]
    return tuple((file, file.stat().st_mtime_ns) for file in files if file.exists())


def _weights(run: Run, shipped: str) -> Path:
    return SHIPPED / f"{shipped}.safetensors" if run is None else Path(run, BEST)
