import jax
import numpy as np
import pytest

from jaxface.models.backbones import load_backbone
from jaxface.models.storage import SHIPPED, WeightsError

# From `forward_features` of timm 1.0.32: the maps' shape, their mean, and the means of five channels.
TIMM = {
    "resnet18": ((6, 6, 512), 0.2011, {342: 1.6295, 360: 1.398, 102: 1.0368, 73: 0.5638, 250: 0.322}),
    "resnet34": ((6, 6, 512), 0.19487, {296: 2.1173, 306: 1.6167, 480: 1.0629, 351: 0.5736, 162: 0.3138}),
    "inception_v3": ((4, 4, 2048), 0.57511, {373: 4.9275, 919: 4.28, 1710: 3.7166, 1811: 2.601, 1112: 1.8474}),
    "vgg16": ((5, 5, 512), 0.13392, {492: 5.9247, 339: 1.4847, 149: 0.9971, 130: 0.5114, 82: 0.1797}),
}


@pytest.mark.parametrize("name", TIMM)
def test_a_backbone_gives_timms_numbers(name, imagenet, photo):
    shape, mean, channels = TIMM[name]
    with jax.default_matmul_precision("highest"):
        maps = jax.jit(lambda model, x: model(x))(load_backbone(name, imagenet(name)), photo[None, :171, 140:320] / 255)
    assert maps.shape == (1, *shape)
    assert maps.mean() == pytest.approx(mean, abs=1e-4)
    np.testing.assert_allclose(
        np.mean(maps, axis=(0, 1, 2))[np.array(list(channels))], list(channels.values()), atol=1e-3
    )


@pytest.mark.parametrize(("name", "file"), [("resnet18", "resnet34"), ("resnet34", "resnet18")])
def test_another_backbones_file_is_refused(imagenet, name, file):
    with pytest.raises(WeightsError, match="for another backbone"):
        load_backbone(name, imagenet(file))


def test_a_missing_or_unrelated_file_is_named():
    with pytest.raises(WeightsError, match=r"weights/resnet\.safetensors does not exist"):
        load_backbone("resnet18", "weights/resnet.safetensors")
    with pytest.raises(WeightsError, match=r"has no conv1\.weight|has no bn1"):
        load_backbone("resnet18", SHIPPED / "pose.safetensors")
