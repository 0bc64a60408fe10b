"""The crops that the pipeline shows an expression network, as one more head."""

from dataclasses import field
from pathlib import Path
from typing import cast

import jax.numpy as jnp

from jaxface.runtime.analyzer import Analyzer
from jaxface.runtime.loading import get_analyzer
from jaxface.stages.protocols import Face, Outputs
from jaxface.stages.pytrees import STATIC, pytree
from jaxface.stages.shipped import ExpressionHead


@pytree
class _CropHead:
    expression: ExpressionHead
    shape: tuple[int, ...] = field(metadata=STATIC)

    def __call__(self, face: Face) -> Outputs:
        return {"crop": jnp.round(255 * self.expression.crop(face, self.shape)).astype(jnp.uint8)}


def cropping_analyzer(run: Path | None = None, shape: tuple[int, ...] | None = None) -> Analyzer:
    """Gives the expression of `run`, and the output `crop`: uint8, of `shape` or else of that network's own."""
    model = get_analyzer(expression=run).model
    head = cast(ExpressionHead, model.heads["expression"])
    return get_analyzer(model.only("expression").with_head("crop", _CropHead(head, shape or head.network.crop_shape)))
