"""Face boxes, 68 landmarks, mouth state, head pose and expression, in JAX."""

import importlib
from typing import TYPE_CHECKING, Any

from jaxface import forks as forks  # it must be watching before any fork

if TYPE_CHECKING:
    from jaxface import ops as ops
    from jaxface import stages as stages
    from jaxface.io.columns import Column as Column
    from jaxface.io.errors import MediaError as MediaError
    from jaxface.measures.summaries import summarize as summarize
    from jaxface.measures.symmetry import symmetry as symmetry
    from jaxface.ops import Pose as Pose
    from jaxface.runtime.loading import load as load
    from jaxface.runtime.loading import personal_shape as personal_shape
    from jaxface.runtime.photos import analyze as analyze
    from jaxface.runtime.photos import analyze_many as analyze_many
    from jaxface.stages.alignment import align as align
    from jaxface.stages.faces import Faces as Faces
    from jaxface.stages.model import Model as Model
    from jaxface.stages.presets import load_stage as load_stage
    from jaxface.stages.presets import save as save
    from jaxface.stages.pytrees import trainable as trainable
    from jaxface.video.frames import Frame as Frame
    from jaxface.video.tracker import Tracker as Tracker
    from jaxface.video.tracker import analyze_video as analyze_video

__version__ = "0.1.0"

# Names are imported on first use, so that `jaxface --help` and `jaxface.ops` load no more than they need.
# The reference lists them in this order.
_HOMES = {
    "analyze": "runtime.photos",
    "analyze_many": "runtime.photos",
    "Faces": "stages.faces",
    "Pose": "ops",
    "MediaError": "io.errors",
    "personal_shape": "runtime.loading",
    "analyze_video": "video.tracker",
    "Tracker": "video.tracker",
    "Frame": "video.frames",
    "summarize": "measures.summaries",
    "symmetry": "measures.symmetry",
    "load": "runtime.loading",
    "Model": "stages.model",
    "align": "stages.alignment",
    "Column": "io.columns",
    "trainable": "stages.pytrees",
    "save": "stages.presets",
    "load_stage": "stages.presets",
}
_MODULES = ("ops", "stages")
__all__ = [*_HOMES, *_MODULES]  # pyright: ignore[reportUnsupportedDunderAll]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return importlib.import_module(f"jaxface.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'jaxface' has no attribute {name!r}")
    return getattr(importlib.import_module(f"jaxface.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
