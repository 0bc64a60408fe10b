import shutil
from pathlib import Path

import numpy as np
import pytest
from flax import nnx
from safetensors.numpy import load_file
from toy import CONFIG, ToyNet, ToyTask

from jaxface.models.storage import load_model
from jaxface.training.contest import Contest, Outcome, is_clear_gain
from jaxface.training.loop import train


class Mislabelled(ToyTask):
    """Its training labels are the wrong way round."""

    def batch(self, rng, size):
        batch = super().batch(rng, size)
        return {**batch, "shares": 1 - batch["shares"]}


def compete(task, start, out):
    contest = Contest(task, start)
    weights = train(task, CONFIG, out, start=start, contest=contest)
    return Contest(task, start).report(out), load_file(weights)


@pytest.fixture(scope="module")
def untrained():
    network = ToyTask().build(nnx.Rngs(0))
    network.eval()
    return network


@pytest.fixture(scope="module")
def won(tmp_path_factory, untrained):
    out = tmp_path_factory.mktemp("won")
    return *compete(ToyTask(), untrained, out), load_model(ToyNet, out / "best.safetensors")


def test_a_run_that_helps_replaces_the_start(won):
    assert won[0] is Outcome.BETTER
    assert ToyTask().errors(won[2]).mean() < 0.2


def test_a_run_that_harms_keeps_the_start(tmp_path, won):
    outcome, weights = compete(Mislabelled(), won[2], tmp_path)
    assert outcome is Outcome.UNCHANGED
    np.testing.assert_equal(weights, won[1])


def test_a_stopped_contest_resumes_to_the_same_weights(tmp_path, untrained, won):
    with pytest.raises(InterruptedError):
        compete(ToyTask("stop"), untrained, tmp_path)
    np.testing.assert_equal(compete(ToyTask(), untrained, tmp_path)[1], won[1])


def test_a_stopped_run_of_the_released_version_enters_the_contest(tmp_path, won):
    run = shutil.copytree(Path(__file__).parents[1] / "released/stopped", tmp_path / "run")
    outcome, weights = compete(task := Mislabelled(), won[2], run)
    assert (outcome, min(task.drawn)) == (Outcome.UNCHANGED, 21)
    np.testing.assert_equal(weights, won[1])


def test_a_finished_run_is_judged_and_left_as_it_is(tmp_path, won):
    weights = load_file(train(Mislabelled(), CONFIG, tmp_path))
    outcome, after = compete(Mislabelled(), won[2], tmp_path)
    assert outcome is Outcome.NO_BETTER
    np.testing.assert_equal(after, weights)


@pytest.mark.parametrize("photos", [1, 3, 12, 100])
def test_chance_seldom_passes_for_a_gain_and_a_large_gain_does(rng, photos):
    def passed(gain):
        before = rng.uniform(2, 4, (500, photos))
        return np.mean(list(map(is_clear_gain, before, before * rng.normal(1 - gain, 0.1, before.shape))))

    assert passed(0) < 0.07
    assert passed(0.4) > 0.95


@pytest.mark.parametrize(("proven", "leads"), [(True, False), (False, True)])
def test_only_a_proven_start_holds_against_a_slight_gain(untrained, won, proven, leads):
    task = ToyTask()
    task.errors = lambda network: 1 + ToyTask().errors(network)[:10] / 100
    assert (Contest(task, untrained, proven).enter(won[2]) is not None) == leads
