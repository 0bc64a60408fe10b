import shutil
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import nnx

import jaxface
from jaxface.models.storage import BEST, SHIPPED, WeightsError, save_model
from jaxface.stages import Fit, Patch


def statistics(stage):
    nodes = jax.tree.leaves(stage, lambda node: isinstance(node, nnx.Variable))
    return np.concatenate([node[...] for node in nodes if isinstance(node, nnx.BatchStat)])


def test_a_stage_is_fine_tuned_in_ones_own_loop_then_saved_and_loaded(photo, clean, tmp_path):
    stage, patch, shape = (
        jaxface.load().refiners["lips"],
        Patch.of(photo[:256, :256] / np.float32(255)),
        clean.landmarks[0],
    )
    start = Fit.at(jaxface.ops.face_view(shape))._replace(landmarks=jnp.asarray(shape))
    (weights, rebuild), optimizer = jaxface.trainable(stage), optax.adamw(1e-3, weight_decay=0.1)
    loss = jax.jit(jax.value_and_grad(lambda stage: jnp.mean((stage(patch, start).landmarks - shape - 2)[48:] ** 2)))

    @jax.jit
    def step(weights, state):
        updates, state = optimizer.update(jax.grad(lambda w: loss(rebuild(w))[0])(weights), state, weights)
        return optax.apply_updates(weights, updates), state

    (before, gradient), state = loss(stage), optimizer.init(weights)
    for _ in range(25):
        weights, state = step(weights, state)
    jaxface.save(rebuild(weights), tmp_path / "lips")
    loaded = jaxface.load_stage(tmp_path / "lips")
    assert loss(loaded)[0] == loss(rebuild(weights))[0] < 0.3 * before
    np.testing.assert_array_equal(statistics(loaded), statistics(stage))
    assert not statistics(gradient).any()


@pytest.mark.parametrize("name", ["fast", "accurate"])
def test_a_saved_model_comes_back_whole_wherever_its_folder_goes(tmp_path, name):
    model = replace(jaxface.load(name, max_faces=3), min_score=0.25)
    jaxface.save(model, tmp_path / "first")
    loaded = jaxface.load(shutil.move(tmp_path / "first", tmp_path / "second"))
    assert jax.tree.structure(loaded) == jax.tree.structure(model)
    assert all(map(np.array_equal, jax.tree.leaves(loaded), jax.tree.leaves(model)))


def test_saving_refuses_code_and_spares_other_files(tmp_path):
    with pytest.raises(ValueError, match=r"heads\.mine is your own code"):
        jaxface.save(jaxface.load().with_head("mine", lambda face: {}), tmp_path / "model")
    (tmp_path / "notes.txt").touch()
    with pytest.raises(ValueError, match="holds other files"):
        jaxface.save(jaxface.load(), tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_a_failed_save_leaves_the_earlier_one_whole(tmp_path):
    jaxface.save(model := jaxface.load(), tmp_path / "model")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    model.networks.coarse.prior[...] += 1
    model.networks.lips.prior[...] *= np.nan
    with pytest.raises(WeightsError, match="not finite"):
        jaxface.save(model, tmp_path / "model")
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before


def test_a_runs_constants_replace_a_saved_models(tmp_path):
    jaxface.save(model := jaxface.load().only(), tmp_path / "model")
    save_model(model.networks.detector, tmp_path / BEST, {"score.offset": 9})
    assert jaxface.load(tmp_path / "model", detector=tmp_path).calibration.offset == 9


def test_a_run_brings_its_own_constants(tmp_path):
    constants = {"expression.margin": 1.5, "expression.rise": 0.125}
    save_model(jaxface.load().networks.expression, path := tmp_path / BEST, constants)
    head = jaxface.load("accurate", expression=tmp_path).heads["expression"]
    assert (head.margin, head.rise) == (1.5, 0.125)
    path.write_bytes(path.read_bytes().replace(b"0.125", b"0.925"))
    with pytest.raises(WeightsError, match="checksum"):
        jaxface.load(expression=tmp_path)


def test_accurate_says_which_stages_it_leaves_out_for_ones_own_landmarks(tmp_path):
    for name in ("coarse", "fine", "lips"):
        (tmp_path / name).mkdir()
        (tmp_path / name / BEST).symlink_to(SHIPPED / f"landmarks-{name}.safetensors")
    with pytest.warns(UserWarning, match="accurate runs without its stages large, brows"):
        model = jaxface.load("accurate", landmarks=tmp_path)
    assert list(model.refiners) == list(jaxface.load(landmarks=tmp_path).refiners)
