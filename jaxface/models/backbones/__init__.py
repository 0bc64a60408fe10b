"""Image classifiers without their last layer, and their ImageNet weights in timm's format."""

import hashlib
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from flax import nnx

from jaxface.models.backbones.base import Backbone, load_timm_weights
from jaxface.models.backbones.inception import inception_v3
from jaxface.models.backbones.resnet import resnet18, resnet34
from jaxface.models.backbones.vgg import vgg16

__all__ = ["BACKBONES", "Backbone", "describe_weights", "load_backbone", "load_timm_weights", "weights_file"]


class Kind(NamedTuple):
    build: Callable[[nnx.Rngs], Backbone]
    repository: str
    """On the Hugging Face hub."""
    crop_size: int
    """The side at which it is given faces."""
    rate: float
    """Adam's, to adapt it."""


# The ResNets' newer `a1` weights score higher on ImageNet, but adapt to faces more slowly.
BACKBONES = {
    "resnet18": Kind(resnet18, "timm/resnet18.tv_in1k", 128, 1e-3),
    "resnet34": Kind(resnet34, "timm/resnet34.tv_in1k", 128, 1e-3),
    "inception_v3": Kind(inception_v3, "timm/inception_v3.tv_in1k", 171, 5e-4),
    "vgg16": Kind(vgg16, "timm/vgg16.tv_in1k", 96, 1e-4),
}


def load_backbone(name: str, weights: str | Path | None = None) -> Backbone:
    """A backbone with timm's weights: ImageNet's from the hub, or those of a `.safetensors` file or a `timm/NAME`."""
    if name not in BACKBONES:
        raise ValueError(f"the backbones are {', '.join(BACKBONES)}; got {name!r}")
    backbone = nnx.eval_shape(lambda: BACKBONES[name].build(nnx.Rngs(0)))
    load_timm_weights(backbone, weights_file(weights or BACKBONES[name].repository))
    backbone.eval()
    return backbone


def weights_file(source: str | Path) -> Path:
    """A local file as it is; a `timm/NAME` from the hub, or from the hub's cache."""
    if not re.fullmatch(r"timm/[\w.-]+", str(source)) or Path(source).is_file():
        if Path(source).suffix.lower() != ".safetensors":
            raise ValueError(f"backbone weights are a .safetensors file or a timm/NAME on the hub, got {source}")
        return Path(source)
    try:
        from huggingface_hub import hf_hub_download
    except ImportError:
        raise ValueError(
            f'{source} is on the Hugging Face hub: install jaxface with the "train" extra, or name a local file'
        ) from None
    try:
        return Path(hf_hub_download(str(source), "model.safetensors"))
    except Exception as error:  # the hub passes on whatever its HTTP client raises
        raise ValueError(
            f"cannot get {source} from the Hugging Face hub; name a local file instead. {error}"
        ) from error


def describe_weights(name: str, path: Path) -> str:
    """Tells one file's weights from another's, wherever they lie."""
    with path.open("rb") as file:
        return f"{name} weights {hashlib.file_digest(file, 'sha256').hexdigest()[:16]}"
