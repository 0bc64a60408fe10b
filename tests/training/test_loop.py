import json
import os
import shutil
import socket
import subprocess
import sys
from dataclasses import replace

import jax
import numpy as np
import pytest
import toy
from safetensors.numpy import load_file
from toy import CONFIG, ToyNet, ToyTask

from jaxface.models.storage import load_model
from jaxface.training import sharding
from jaxface.training.batches import next_in_epoch
from jaxface.training.image_store import store_images
from jaxface.training.loop import train
from jaxface.training.task import Placement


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
    assert sorted(resumed.drawn) == list(range(21, 61))


def test_a_run_can_start_from_a_weights_file(tmp_path, unbroken):
    train(ToyTask(), replace(CONFIG, steps=2, learning_rate=1e-4, start_from=str(unbroken)), tmp_path)
    assert logged(tmp_path, "loss_label")[0] < 0.2


@pytest.mark.parametrize(("compare_from", "kept"), [(0, 0), (2, 1)])
def test_early_scores_can_be_left_out_of_the_comparison(tmp_path, compare_from, kept):
    task, biases = ToyTask(), []

    def validate(model):
        biases.append(np.float16(model.head.bias[...]))
        return {"score": -len(biases)}

    task.validate = validate
    weights = train(task, replace(CONFIG, steps=3, checkpoint_every=1, compare_from=compare_from), tmp_path)
    assert [(load_file(weights)["head.bias"] == bias).all() for bias in biases] == [i == kept for i in range(3)]


def test_other_settings_are_not_mixed_into_a_run(unbroken):
    with pytest.raises(ValueError, match="another seed"):
        train(ToyTask(), replace(CONFIG, seed=1), unbroken.parent)


def test_a_run_that_records_fewer_settings_resumes(tmp_path, unbroken):
    with pytest.raises(InterruptedError):
        train(ToyTask("stop"), CONFIG, tmp_path)
    stored = json.loads((tmp_path / "config.json").read_text())
    for name in ("optimizer", "rate_steps", "patience", "variant"):
        del stored[name]
    (tmp_path / "config.json").write_text(json.dumps(stored))
    with pytest.raises(ValueError, match="another optimizer"):
        train(ToyTask(), replace(CONFIG, optimizer="sgd"), tmp_path)
    np.testing.assert_equal(load_file(train(ToyTask(), CONFIG, tmp_path)), load_file(unbroken))


def test_a_stalled_run_stops_and_stays_stopped(tmp_path):
    task, scores = ToyTask(), iter([1, 3, 2, 3, 9])
    task.validate = lambda model: {"score": next(scores)}
    for _ in range(2):
        train(task, replace(CONFIG, checkpoint_every=1, optimizer="sgd", patience=2), tmp_path)
        assert logged(tmp_path, "score") == [1, 3, 2, 3]


def test_an_epoch_takes_each_example_once():
    drawn = np.concatenate([next_in_epoch(np.random.default_rng([7, step]), 10, 4) for step in range(1, 6)])
    assert sorted(drawn[:10]) == sorted(drawn[10:]) == list(range(10))
    assert list(drawn[:10]) != list(drawn[10:])


def test_a_loss_that_turns_nan_stops_the_run_and_keeps_the_last_weights(tmp_path):
    with pytest.raises(FloatingPointError, match="step 26"):
        train(ToyTask("nan"), CONFIG, tmp_path)
    assert ToyTask().validate(load_model(ToyNet, tmp_path / "best.safetensors"))["score"] > -1


def start(*arguments, devices=1, **variables):
    environment = {**os.environ, "JAX_NUM_CPU_DEVICES": str(devices), "JAX_PLATFORMS": "cpu", **variables}
    return subprocess.Popen([sys.executable, toy.__file__, *map(str, arguments)], env=environment)


def has_the_losses_of(run, weights):
    np.testing.assert_allclose(logged(run, "loss_label"), logged(weights.parent, "loss_label"), atol=2e-3)


def test_four_devices_give_the_losses_of_one_and_their_run_resumes_on_one(tmp_path, unbroken):
    runs = tmp_path / "copied", tmp_path / "sharded"
    assert start(*runs, "--devices", 4, devices=4).wait(300) == 0
    for run in runs:
        has_the_losses_of(run, unbroken)
    shutil.rmtree(tmp_path / "sharded/checkpoints/60")
    train(task := ToyTask(), CONFIG, tmp_path / "sharded")
    assert min(task.drawn) == 41
    has_the_losses_of(tmp_path / "sharded", unbroken)


def test_two_processes_give_the_losses_of_one(tmp_path, unbroken):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"127.0.0.1:{server.getsockname()[1]}"
    runs = tmp_path / "copied", tmp_path / "sharded"
    cache = {"JAX_COMPILATION_CACHE_DIR": str(tmp_path / "cache"), "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
    processes = [start(*runs, "--devices", 2, "--join", address, index, **cache) for index in range(2)]
    try:
        assert [process.wait(300) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()
    assert not list(tmp_path.glob("cache/*")), "one process could skip a compilation that the other waits for"
    for run in runs:
        has_the_losses_of(run, unbroken)


def test_killed_in_the_middle_of_each_kind_of_save_it_reaches_the_same_weights(tmp_path, unbroken):
    for ending in ("config.json", "checkpoints/40", "best.safetensors"):
        assert start(tmp_path, "--die-at", ending).wait(300) == -9
    np.testing.assert_equal(load_file(train(ToyTask(), CONFIG, tmp_path)), load_file(unbroken))
    assert logged(tmp_path, "loss_label") == logged(unbroken.parent, "loss_label")


def test_sharding_splits_the_longest_axis_that_divides():
    mesh = jax.sharding.AbstractMesh((4,), ("data",))
    state = [np.zeros(shape) for shape in [(3, 3, 8, 16), (12, 50), (3, 5), (64,)]]
    specs = [tuple(leaf.spec) for leaf in sharding.state_layout(state, mesh, split=True)]
    assert specs == [(None, None, None, "data"), ("data",), (), ()]


def test_mixed_precision_learns_nearly_the_same(tmp_path, unbroken):
    train(ToyTask(), CONFIG, tmp_path, Placement(mixed_precision=True))
    gaps = np.subtract(logged(tmp_path, "loss_label"), logged(unbroken.parent, "loss_label"))
    assert 0 < np.abs(gaps).max() < 0.05


def test_a_run_holds_its_config_versions_and_logs(unbroken):
    config = json.loads((unbroken.parent / "config.json").read_text())
    assert (config["format_version"], config["steps"], config["versions"]["jax"]) == (1, 60, jax.__version__)
    assert b"loss_label" in next((unbroken.parent / "tensorboard").iterdir()).read_bytes()
    assert all(0 <= share < 1 for share in logged(unbroken.parent, "input_wait"))


def test_a_folder_with_other_files_is_not_taken_over(tmp_path):
    (tmp_path / "best.safetensors").write_text("mine")
    with pytest.raises(ValueError, match="new or empty folder"):
        train(ToyTask(), CONFIG, tmp_path)


def test_stored_images_are_read_from_disk_and_leave_no_file(tmp_path, rng):
    images = [rng.integers(0, 256, shape, np.uint8) for shape in [(4, 5, 3), (7, 2)]]
    stored = store_images(iter(images), tmp_path / "new" / "run")
    np.testing.assert_equal(stored, images)
    assert not any(image.flags.owndata or image.flags.writeable for image in stored)
    assert not any(tmp_path.iterdir())
