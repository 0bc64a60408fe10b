"""The stages that come with jaxface. A preset, or a saved model, may name those in `__all__`."""

from jaxface.models.expression_panel import ExpressionPanel
from jaxface.stages.shipped.blendshapes import BlendshapeHead
from jaxface.stages.shipped.detectors import NetworkDetector, NetworkVerifier
from jaxface.stages.shipped.eyes import EyesHead, GazeHead, ReadEyes
from jaxface.stages.shipped.ferns import FernRefiner
from jaxface.stages.shipped.heads import ExpressionHead, MouthHead, PoseHead
from jaxface.stages.shipped.refiners import Blended, BothEyes, Mirrored, NetworkRefiner
from jaxface.stages.shipped.visibility import VisibilityHead

__all__ = [
    "Blended",
    "BlendshapeHead",
    "BothEyes",
    "ExpressionHead",
    "ExpressionPanel",
    "EyesHead",
    "FernRefiner",
    "GazeHead",
    "Mirrored",
    "MouthHead",
    "NetworkDetector",
    "NetworkRefiner",
    "NetworkVerifier",
    "PoseHead",
    "ReadEyes",
    "VisibilityHead",
]
