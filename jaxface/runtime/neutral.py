"""A person's own resting face, from which blendshapes are then measured."""

from typing import Any

import jax
import numpy as np

from jaxface.io.columns import SHOWN_FROM
from jaxface.models.blendshapes import RestingFace
from jaxface.runtime.analyzer import Analyzer
from jaxface.runtime.batching import unstack
from jaxface.stages.faces import Faces
from jaxface.stages.model import Model
from jaxface.stages.protocols import Outputs
from jaxface.stages.shipped.blendshapes import SIDES, BlendshapeHead

_OPEN_FROM = 0.4


def is_auto(neutral: object) -> bool:
    return isinstance(neutral, str) and neutral == "auto"


def refuse_auto(neutral: object) -> None:
    if is_auto(neutral):
        raise ValueError(
            'neutral="auto" finds resting faces from a video\'s tracks; here, give a photo of the resting face'
        )


def blendshape_head(model: Model) -> BlendshapeHead:
    if not isinstance(head := model.heads.get("blendshapes"), BlendshapeHead):
        raise ValueError(
            f"neutral needs the shipped head blendshapes; the model has {', '.join(model.heads) or 'none'}"
        )
    return head


def observe(
    head: BlendshapeHead, landmarks: jax.Array, outputs: Outputs, resting: RestingFace
) -> tuple[RestingFace, Outputs]:
    """A face as if it were at rest, and its blendshapes from `resting`."""
    return head.as_resting(landmarks, outputs), head.against(resting, landmarks, outputs)


def usable_openness(seen: RestingFace, outputs: dict[str, Any]) -> np.ndarray:
    """Which eyes tell how far they open at rest: not a hidden one, nor one caught in a blink."""
    return (np.array([outputs[f"eye_{side}_visible"] for side in SIDES]) >= SHOWN_FROM) & (seen.openness >= _OPEN_FROM)


def with_resting_face(model: Model, analyzer: Analyzer, faces: Faces) -> Model:
    """`model`, measuring from the one face in `faces`, which `analyzer` found in the neutral photo."""
    head, [outputs] = blendshape_head(model), unstack(dict(faces.outputs))
    if outputs.get("mouth_visible", 1) < SHOWN_FROM:
        raise ValueError("the neutral photo must show the whole face, but its mouth is covered")
    on_host = blendshape_head(analyzer.model)
    run, average = analyzer.program(observe, on_host), jax.device_get(on_host.network.own)
    [seen] = unstack(run([(faces.landmarks[0], outputs, average)], 1)[0])
    openness = np.where(usable_openness(seen, outputs), seen.openness, average.openness)
    return model.with_head("blendshapes", head.resting_at(seen._replace(openness=openness)))
