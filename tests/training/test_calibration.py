import numpy as np
import pytest
from scipy.special import softmax

import jaxface
from jaxface.evaluation.classes import calibration_error
from jaxface.runtime.batching import predict
from jaxface.training.tasks.expression.calibration import best_factor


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
