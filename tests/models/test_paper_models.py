"""The papers' networks have the papers' shapes, and look where the papers say."""

import jax
import numpy as np
import pytest
from checks import drawn_face, turn
from flax import nnx

from jaxface import ops
from jaxface.models.backbone_net import BackboneConfig, BackboneNet
from jaxface.models.capsule_nets import CapsuleConfig, CapsuleNet
from jaxface.models.mouth import ColourRule, MouthClassifier, MouthConfig, cut_mouth
from jaxface.models.parallel_alexnet import load_parallel_alexnet, local_response_norm, square_box


@pytest.mark.parametrize(
    ("lbp", "resnet", "maps"), [(False, False, (40, 40, 32)), (True, False, (40, 40, 32)), (True, True, (6, 6, 256))]
)
def test_capsule_shapes(lbp, resnet, maps):
    def outputs(grey):
        model = CapsuleNet(CapsuleConfig(tuple("abcdefg"), lbp, resnet), rngs=nnx.Rngs(0))
        stem = model.trunk.layers[0].kernel[...]
        return stem[0, 0, :, 0], model.maps(grey)[0], model.primary_capsules(grey)[0], model.class_capsules(grey)[0]

    shapes = [part.shape for part in jax.eval_shape(outputs, np.zeros((2, 48, 48)))]
    assert shapes == [(1 + lbp,), maps, (1024, 8), (7, 16)]


def test_the_mouth_classifier_is_the_papers_table():
    model = MouthClassifier(MouthConfig(), rngs=nnx.Rngs(0))
    kernels = [layer.kernel.shape for layer in (model.first, model.second, model.hidden, model.output)]
    assert kernels == [(5, 5, 3, 20), (3, 3, 20, 50), (2 * 6 * 50, 300), (300, 3)]
    assert jax.eval_shape(model, np.zeros((4, 16, 32, 3))).shape == (4, 3)


def test_the_mouth_is_cut_level_and_centred():
    shape = drawn_face() @ turn(35).T + 150
    grid = np.stack(np.meshgrid(np.arange(300.0), np.arange(300.0)), axis=-1)
    level = (grid - 150) @ turn(35) - [0, 60]  # each pixel holds its place beside and below the mouth's centre
    crop = cut_mouth(level, ops.mouth_view(shape))
    assert crop.shape == (16, 32, 2)
    np.testing.assert_allclose(crop.mean(axis=(0, 1)), 0, atol=0.01)
    np.testing.assert_allclose(crop[0, :, 1], crop[0, 0, 1], atol=0.01)
    np.testing.assert_allclose(crop[0, 1, 0] - crop[0, 0, 0], crop[1, 0, 1] - crop[0, 0, 1], atol=0.01)


@pytest.mark.parametrize(("rows", "state"), [(0, 0), (1, 1), (4, 2)])
def test_the_colour_rule_counts_teeth(rows, state):
    crop = np.tile([0.8, 0.5, 0.4], (16, 32, 1))
    crop[6 : 6 + rows, 8:24] = 0.9
    assert ColourRule(0.6, 0.05, 0.3)(crop) == state


def test_the_shipped_alexnets_agree_with_the_cascade(photo, clean):
    model, box = load_parallel_alexnet(), square_box(clean.boxes[0])
    points = jax.jit(model.locate)(photo, box)
    assert np.linalg.norm(points - ops.five_points(clean.landmarks[0]), axis=1).max() < 0.05 * (box[2] - box[0])
    np.testing.assert_allclose(
        model.locate(photo[20:, 30:] / 255, box - np.array([30, 20] * 2)), points - np.array([[30, 20]]), atol=0.02
    )


def test_each_alexnet_sees_only_its_own_colour_and_region(rng):
    model = load_parallel_alexnet()
    jacobians = jax.jit(jax.jacrev(lambda crop: [points.sum() for points in model.opinions(crop[None])]))
    looked = [np.abs(part).sum(axis=1) > 0 for part in jacobians(rng.random((44, 44, 3)))]
    assert [np.flatnonzero(part.any(axis=0)).tolist() for part in looked] == [[0], [1], [2]]
    assert not looked[1][30:].any()
    assert not looked[2][:14].any()


def test_local_response_normalisation(rng):
    x = 100 * rng.normal(size=9)
    wanted = [x[i] / (2 + 1e-4 * np.sum(x[max(i - 2, 0) : i + 3] ** 2)) ** 0.75 for i in range(9)]
    np.testing.assert_allclose(local_response_norm(x), wanted, rtol=1e-3)


def test_frozen_stages_have_no_parameters_and_keep_their_statistics(rng):
    model = BackboneNet(BackboneConfig(("a", "b"), "resnet18", 32, frozen_stages=4), rngs=nnx.Rngs(0))
    model.train()
    nnx.jit(lambda model, crops: model(crops))(model, rng.random((2, 32, 32, 3)))
    stages = model.backbone.stages
    assert [bool(jax.tree.leaves(nnx.state(stage, nnx.Param))) for stage in stages] == [False] * 4 + [True]
    assert [bool(np.any(stage.layers[0].first.norm.mean[...])) for stage in stages[1:]] == [False] * 3 + [True]
