"""Face boxes, 68 landmarks, mouth state, head pose and expression, in JAX."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jaxface import ops
    from jaxface.io.errors import MediaError
    from jaxface.ops import Pose
    from jaxface.pipeline.faces import Faces
    from jaxface.pipeline.frontal import personal_shape
    from jaxface.pipeline.model import Model, load
    from jaxface.pipeline.photos import analyze, analyze_many
    from jaxface.pipeline.video import Frame, analyze_video

__all__ = [
    "Faces",
    "Frame",
    "MediaError",
    "Model",
    "Pose",
    "analyze",
    "analyze_many",
    "analyze_video",
    "load",
    "ops",
    "personal_shape",
]
__version__ = "0.1.0"

# Names are imported on first use, so that `jaxface --help` and `jaxface.ops` load no more than they need.
_HOMES = {
    "Faces": "pipeline.faces",
    "Frame": "pipeline.video",
    "MediaError": "io.errors",
    "Model": "pipeline.model",
    "Pose": "ops",
    "analyze": "pipeline.photos",
    "analyze_many": "pipeline.photos",
    "analyze_video": "pipeline.video",
    "load": "pipeline.model",
    "personal_shape": "pipeline.frontal",
}


def __getattr__(name: str) -> Any:
    if name == "ops":
        return importlib.import_module("jaxface.ops")
    if name not in _HOMES:
        raise AttributeError(f"module 'jaxface' has no attribute {name!r}")
    return getattr(importlib.import_module(f"jaxface.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
