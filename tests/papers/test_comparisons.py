"""What makes the comparisons of the two expression papers fair."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from flax import nnx
from scipy import stats

from jaxface.data.records import ClassedPhoto
from jaxface.evaluation.classes import paired_difference
from jaxface.papers.lbp_capsules import run_experiment
from jaxface.papers.lbp_capsules.scoring import differences, moved
from jaxface.papers.lbp_capsules.variants import VARIANTS
from jaxface.papers.tree_softmax import protocols
from jaxface.papers.tree_softmax.tuning import best_rate, enough_steps, tune


def test_each_seed_tests_every_actor_once_and_never_a_validation_actor():
    photos = [
        ClassedPhoto(path=Path(f"{actor}/{label}{clip}_{frame}.jpg"), label=label, subject=f"actor {actor}")
        for actor in range(24)
        for label in "ab"
        for clip in range(6)
        for frame in range(2)
    ]
    plan, actors = protocols.ravdess(3, 2), np.array([photo.subject for photo in photos])
    validation, trials = plan.validation(photos), list(plan.trials(photos))
    assert len(set(actors[validation])) == 6
    for seed in (trials[:3], trials[3:]):
        np.testing.assert_array_equal(sum(trial.tests["unseen"] for trial in seed), ~validation)
    assert (trials[0].tests["unseen"] != trials[3].tests["unseen"]).any()
    for trial in trials:
        trained, (unseen, seen) = set(actors[~trial.held]), trial.tests.values()
        assert not trained & set(actors[unseen])
        assert len(set(actors[seen]) & trained) == 12
        assert not (trial.held & validation).any()
        np.testing.assert_array_equal(seen[::2], seen[1::2])  # a clip's two frames stay together


@pytest.mark.parametrize(("peak", "chosen"), [(1e-3, 1e-3), (1e-4, 1e-3 / 9), (4e-3, 3e-3), (1.0, 27e-3)])
def test_the_rate_climbs_to_the_best_one(peak, chosen):
    assert best_rate(lambda rate: -10 * abs(np.log(rate / peak)), 1e-3) == pytest.approx(chosen)
    assert best_rate(lambda rate: -abs(np.log(rate / peak)), 1e-3) == 1e-3  # such gains may be chance


def test_the_steps_double_while_that_helps():
    assert enough_steps({100: 40, 200: 50, 400: 55, 800: 55.5}.get, 100) == 400
    assert enough_steps({100: 40, 200: 39}.get, 100) == 100


@pytest.mark.parametrize(("tree_needs", "tree_gets"), [(100, 200), (800, 800)])
def test_the_tree_trains_as_long_as_the_flat_head_or_as_long_as_it_gains(tree_needs, tree_gets):
    def accuracy(head, rate, steps):
        needs, best = (200, 1e-3) if head == "flat" else (tree_needs, 3e-3)
        return 50 * min(steps / needs, 1) - 5 * abs(np.log(rate / best))

    chosen = tune(accuracy, ("flat", "tree"), 1e-3, 100)
    assert chosen["steps"] == {"flat": 200, "tree": tree_gets}
    assert chosen["rates"] == pytest.approx({"flat": 1e-3, "tree": 3e-3})


@pytest.mark.parametrize("options", [{"rate": 0.0}, {"rate": float("nan")}, {"rate": 0.1, "protocol": "ck+"}])
def test_a_rate_that_cannot_be_used_is_refused(tmp_path, options):
    with pytest.raises(ValueError, match="rate must be above 0"):
        run_experiment(tmp_path, tmp_path / "run", **options)


def test_the_interval_of_a_paired_difference_is_students(rng):
    first, second = rng.normal(size=(2, 6))
    expected = stats.ttest_rel(first, second).confidence_interval()
    assert paired_difference(first, second)["interval"] == pytest.approx(list(expected))
    wider = paired_difference(first, second, test_share=0.5)["interval"]
    assert np.ptp(wider) == pytest.approx(2 * np.ptp(expected))
    assert paired_difference([3.0], [1.0])["interval"] is None


def test_two_variants_differ_over_their_common_seeds_and_over_the_crops(rng):
    first, second = rng.random((5, 3, 200)) < 0.8, rng.random((5, 2, 200)) < 0.6
    found = differences(first, second)["turned by 30 degrees"]
    for key, axis in (("interval", 1), ("interval_over_crops", 0)):
        expected = stats.ttest_rel(first[1, :2].mean(axis), second[1].mean(axis)).confidence_interval()
        assert found[key] == pytest.approx(100 * np.array(expected))
    assert differences(first, second, independent=False)["as they are"]["interval_over_crops"] is None


def test_the_dense_control_starts_from_the_capsule_networks_convolutions():
    capsules, dense = (
        VARIANTS[name].kind(replace(VARIANTS[name].config, classes=tuple("abc")), rngs=nnx.Rngs(4))
        for name in ("lbp_capsnet", "lbp_softmax")
    )
    np.testing.assert_array_equal(dense.primary.kernel[...], capsules.primary.kernel[...])
    assert set(nnx.state(dense, nnx.Param)) == {"trunk", "primary", "classify"}
    assert dense.classify.kernel.shape == (8192, 3)


def test_only_the_resnets_that_are_not_named_random_start_from_imagenet():
    for name, variant in VARIANTS.items():
        assert variant.from_imagenet == (variant.config.resnet and not name.endswith("_random"))


def test_crops_are_moved_each_way_in_turn(rng):
    crops = rng.integers(256, size=(4, 48, 48), dtype=np.uint8)
    np.testing.assert_array_equal(moved(crops, 90, 0)[:2], [np.rot90(crops[0]), np.rot90(crops[1], -1)])
    shifted = moved(crops, 0, 6)
    np.testing.assert_array_equal(shifted[0, :, :-6], crops[0, :, 6:])
    np.testing.assert_array_equal(shifted[3, 6:], crops[3, :-6])
