import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import toy
from safetensors.numpy import load_file
from toy import ToyNet, ToyTask

from jaxface.models.storage import load_model
from jaxface.training.loop import train
from jaxface.training.task import TrainConfig

CONFIG = TrainConfig(steps=60, batch_size=16, learning_rate=0.02, checkpoint_every=20)


def logged(run, name):
    return [json.loads(line)[name] for line in (run / "log.jsonl").read_text().splitlines()]


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return train(ToyTask(), CONFIG, tmp_path_factory.mktemp("run"))


def test_it_learns_and_keeps_the_best_weights(unbroken):
    best = max(logged(unbroken.parent, "score"))
    assert best > -0.2
    assert ToyTask().validate(load_model(ToyNet, unbroken))["score"] == pytest.approx(best, abs=0.01)


def test_a_stopped_run_resumes_to_the_same_weights(tmp_path, unbroken):
    with pytest.raises(InterruptedError):
        train(ToyTask("stop"), CONFIG, tmp_path)
    resumed = ToyTask()
    np.testing.assert_equal(load_file(train(resumed, CONFIG, tmp_path)), load_file(unbroken))
    assert resumed.drawn == 40


def test_a_run_can_start_from_a_weights_file(tmp_path, unbroken):
    train(ToyTask(), replace(CONFIG, steps=2, learning_rate=1e-4, start_from=str(unbroken)), tmp_path)
    assert logged(tmp_path, "loss_label")[0] < 0.2


def test_other_settings_are_not_mixed_into_a_run(unbroken):
    with pytest.raises(ValueError, match="another seed"):
        train(ToyTask(), replace(CONFIG, seed=1), unbroken.parent)


def test_a_loss_that_turns_nan_stops_the_run_and_keeps_the_last_weights(tmp_path):
    with pytest.raises(FloatingPointError, match="step 26"):
        train(ToyTask("nan"), CONFIG, tmp_path)
    assert ToyTask().validate(load_model(ToyNet, tmp_path / "best.safetensors"))["score"] > -1


def test_four_devices_give_the_losses_of_one(tmp_path, unbroken):
    program = (
        "import jax, pathlib, sys, toy; from jaxface.training.loop import TrainConfig, train; "
        f"assert jax.device_count() == 4; train(toy.ToyTask(), {CONFIG!r}, pathlib.Path(sys.argv[1]))"
    )
    environment = {**os.environ, "JAX_NUM_CPU_DEVICES": "4", "JAX_PLATFORMS": "cpu"}
    subprocess.run(
        [sys.executable, "-c", program, tmp_path], cwd=Path(toy.__file__).parent, env=environment, check=True
    )
    np.testing.assert_allclose(logged(tmp_path, "loss_label"), logged(unbroken.parent, "loss_label"), atol=2e-3)
