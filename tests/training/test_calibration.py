from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import expit, softmax

import jaxface
from jaxface.data.records import LabelledFace
from jaxface.evaluation.classes import calibration_error
from jaxface.evaluation.scores import landmark_figures
from jaxface.models.storage import read_constants, save_model
from jaxface.runtime.batching import predict
from jaxface.stages.presets import carried_by
from jaxface.training.tasks.expression.calibration import best_factor
from jaxface.training.tasks.landmarks.own_data import CASCADE, _store_confidence


def test_the_factor_undoes_too_much_doubt(rng):
    logits = 2 * rng.normal(size=(20_000, 4))
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    assert best_factor(logits / 3, labels) == pytest.approx(3, rel=0.05)
    right = logits.argmax(axis=1) == labels
    assert calibration_error(softmax(logits, axis=1).max(axis=1), right) < 0.02
    assert calibration_error(softmax(logits / 3, axis=1).max(axis=1), right) > 0.15


def test_gaps_in_different_bins_do_not_cancel():
    assert calibration_error(np.array([0.25, 0.25, 1, 1]), np.array([1, 0, 1, 0])) == pytest.approx(0.375)


@pytest.mark.parametrize("name", ["small", "large"])
def test_logits_can_be_scaled_in_the_weights(rng, name):
    network, crops = (
        getattr(jaxface.load("accurate").networks.expression, name),
        rng.integers(0, 256, (2, 48, 48), np.uint8),
    )
    before = predict(network, crops)
    network.scale_logits(1.5)
    np.testing.assert_allclose(predict(network, crops), 1.5 * before, atol=0.01)


def test_a_large_landmarks_run_gets_its_own_confidence_once(tmp_path, clean, rng):
    model, files = jaxface.load(), [tmp_path / name / "best.safetensors" for name in CASCADE]
    for name, file in zip(CASCADE, files, strict=True):
        file.parent.mkdir()
        save_model(getattr(model.networks, name), file, carried_by("landmarks"))
    old, points, pairs = model.calibration, clean.landmarks[0], []
    for _ in range(50):  # a point is as likely near as not where its spread is twice the shipped `even_spread`
        log_ratios = rng.uniform(-1, 2, 68)
        far = rng.random(68) < expit(4 * (log_ratios - np.log(2)))
        found = SimpleNamespace(landmarks=points, landmark_confidence=expit(-old.confidence_slope * log_ratios))
        pairs.append((LabelledFace(tmp_path, "", points + 20 * far[:, None]), found))
    _store_confidence(tmp_path, old, pairs[:49])
    assert read_constants(files[0]) == carried_by("landmarks")
    for _ in range(2):
        _store_confidence(tmp_path, old, pairs)
        new = jaxface.load(landmarks=tmp_path).calibration
        assert (new.confidence_slope, new.even_spread) == pytest.approx((4, 2 * old.even_spread), rel=0.1)
        pairs = [(replace(face, points=points + 20 * rng.integers(2, size=(68, 1))), found) for face, found in pairs]


def test_unreliable_points_have_no_part_in_the_nme(clean):
    off = clean.landmarks[0] + np.where(np.arange(68) < 17, 30, 1)[:, None]
    masked, even = (
        landmark_figures([(LabelledFace(Path(), "", points, unreliable), clean[0])], 1)[0]["nme"]
        for points, unreliable in ((off, tuple(range(17))), (clean.landmarks[0] + 1, ()))
    )
    assert masked == pytest.approx(even, rel=1e-3)
