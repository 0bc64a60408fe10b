"""The pipeline as pure JAX: a `Model` of a detector, refiners and heads. These names are for writing a stage."""

from jaxface.stages.patch import Patch
from jaxface.stages.protocols import Detections, Detector, Face, Fit, Head, Refiner
from jaxface.stages.shipped import Blended, Mirrored

__all__ = ["Blended", "Detections", "Detector", "Face", "Fit", "Head", "Mirrored", "Patch", "Refiner"]
