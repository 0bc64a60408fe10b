"""What the backbones share: stages of layers that know their names in timm's files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax import nnx

from jaxface.models.layers import Conv, ConvNorm
from jaxface.models.storage import WeightsError, read_tensors

IMAGENET_COLOURS = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Backbone(nnx.Module):
    """RGB images (batch, H, W, 3) from 0 to 1 in, feature maps (batch, rows, columns, `width`) out."""

    def __init__(self, stages: Sequence[nnx.Sequential], width: int, colours: Any) -> None:
        self.stages, self.width = nnx.List(stages), width
        self.colours = colours
        """The mean and the spread of each channel that the weights expect."""

    def __call__(self, x: jax.Array, *, start: int = 0, stop: int | None = None) -> jax.Array:
        """Run the stages from `start` up to `stop`. Past the first, `x` is the output of the one before."""
        if not start:
            mean, spread = np.array(self.colours, np.float32).reshape(2, 1, 1, 1, 3)
            x = (x - mean) / spread
        for stage in self.stages[start:stop]:
            x = stage(x)
        return x


class NamedConv(Conv):
    def __init__(self, name: str, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.name = name

    def timm_names(self) -> dict[str, nnx.Variable]:
        return {f"{self.name}.weight": self.kernel, f"{self.name}.bias": self.bias}


class NamedConvNorm(ConvNorm):
    def __init__(self, conv_name: str, norm_name: str, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.conv_name, self.norm_name = conv_name, norm_name

    def timm_names(self) -> dict[str, Any]:
        norm = self.norm
        parts = {"weight": norm.scale, "bias": norm.bias, "running_mean": norm.mean, "running_var": norm.var}
        return {f"{self.conv_name}.weight": self.kernel} | {f"{self.norm_name}.{n}": v for n, v in parts.items()}


def timm_variables(backbone: Backbone) -> dict[str, nnx.Variable]:
    layers = [node for _, node in nnx.iter_graph(backbone) if isinstance(node, NamedConv | NamedConvNorm)]
    return {name: variable for layer in layers for name, variable in layer.timm_names().items()}


def load_timm_weights(backbone: Backbone, path: Path) -> None:
    """Set every variable from a safetensors file. It may hold a classifier besides, but no further blocks."""
    variables, tensors = timm_variables(backbone), read_tensors(path)[1]
    blocks = {name.partition(".")[0] for name in variables}
    kernels = {name for name, tensor in tensors.items() if tensor.ndim == 4 and name.partition(".")[0] in blocks}
    if extra := sorted(kernels - variables.keys()):
        raise WeightsError(f"the weights file {path} is for another backbone: it has {extra[0]}")
    for name, variable in variables.items():
        tensor = tensors.get(name, np.empty(0))
        tensor = tensor.transpose(2, 3, 1, 0) if tensor.ndim == 4 else tensor
        if tensor.shape != variable.shape:
            raise WeightsError(f"the weights file {path} is for another backbone: it has no {name} of the right shape")
        variable.set_value(jax.device_put(np.ascontiguousarray(tensor, np.float32)))
