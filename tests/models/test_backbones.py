import jax
import numpy as np
import pytest
from flax import nnx

from jaxface.models.axes import fold_pixels
from jaxface.models.backbones import load_backbone
from jaxface.models.backbones.resnet import resnet18
from jaxface.models.detector import DetectorConfig, ResNetDetector
from jaxface.models.folded_resnet import take_weights
from jaxface.models.landmarks import ResNetStage, StageConfig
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


def test_a_landmark_stage_takes_over_a_resnets_stem_on_folded_pixels(rng):
    trained, config = resnet18(nnx.Rngs(1)), StageConfig(32, 1.0, (64, 128), (2, 2), map_width=8)
    stage, images = ResNetStage(config, rngs=nnx.Rngs(0)), rng.normal(size=(1, 33, 33, 3)).astype(np.float32)
    trained.eval()
    stage.eval()
    take_weights(stage.encoder, trained)
    # The folded stem's windows lie one pixel further right and down.
    ours, theirs = (
        stage.encoder[0].layers[0](fold_pixels(images[:, :32, :32], 2)),
        trained.stages[0].layers[0](images[:, 1:, 1:]),
    )
    np.testing.assert_allclose(ours[:, 2:-2, 2:-2], theirs[:, 2:-2, 2:-2], atol=1e-4)
    assert not nnx.state(stage.encoder[0].layers[0], nnx.Param)
    for ours, theirs in ((stage.encoder[0].layers[2], trained.stages[1]), (stage.encoder[1], trained.stages[2])):
        jax.tree.map(np.testing.assert_array_equal, *map(nnx.to_pure_dict, (nnx.state(ours), nnx.state(theirs))))


def test_the_large_detector_starts_with_a_resnets_features_and_trains_only_the_later_ones(rng):
    trained, detector = resnet18(nnx.Rngs(1)), ResNetDetector(DetectorConfig((64, 8, 8, 8)), rngs=nnx.Rngs(0))
    for path, statistic in nnx.iter_graph(trained):
        if path and path[-1] in ("mean", "var"):
            statistic[...] += rng.uniform(0, 0.5, statistic.shape)
    trained.eval()
    detector.take_weights(trained)
    images = rng.random((1, 65, 65, 3), np.float32)
    # The folded stem's windows lie one pixel further right and down.
    ours, theirs = detector.start(images[:, :64, :64]), trained(images[:, 1:, 1:], stop=2)
    np.testing.assert_allclose(ours[:, 6:-6, 6:-6], theirs[:, 6:-6, 6:-6], atol=2e-3)
    assert not nnx.state(detector.start, nnx.Param)
    for ours, theirs in zip(detector.levels, trained.stages[2:4], strict=True):
        jax.tree.map(np.testing.assert_array_equal, *map(nnx.to_pure_dict, (nnx.state(ours), nnx.state(theirs))))
