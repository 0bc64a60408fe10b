"""Networks for inference alone, with each batch normalisation folded into the convolution before it.

That leaves two arrays of a layer's five, and on a small batch each array that is passed costs time.
"""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import jax
import numpy as np

from jaxface.models.convolution import Padding, convolve
from jaxface.models.layers import ConvNorm


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class FoldedConv:
    kernel: Any
    bias: Any
    stride: int = field(metadata={"static": True})
    padding: Padding = field(metadata={"static": True})
    linear: bool = field(metadata={"static": True})
    training: ClassVar = False

    def __call__(self, x: jax.Array) -> jax.Array:
        x = convolve(x, self.kernel, self.stride, self.padding) + self.bias[None, None, None]
        return x if self.linear else jax.nn.relu(x)


def fold_norms(tree: Any) -> Any:
    """A copy of a pytree of networks that gives the same results, up to rounding. Its weights must not be traced."""
    return jax.tree.map(lambda node: _folded(node) if _foldable(node) else node, tree, is_leaf=_foldable)


def _foldable(node: Any) -> bool:
    return isinstance(node, ConvNorm) and not node.training and node.compute_dtype == np.float32


def _folded(layer: Any) -> FoldedConv:
    norm = layer.norm
    kernel, mean, variance, scale, bias = (
        np.asarray(part.get_value(), np.float32) for part in (layer.kernel, norm.mean, norm.var, norm.scale, norm.bias)
    )
    factor = scale / np.sqrt(variance + norm.epsilon)
    return FoldedConv(kernel * factor, bias - mean * factor, layer.stride, layer.padding, layer.linear)
