from functools import partial

import numpy as np
from checks import agrees, is_finite
from scipy import special, stats

from jaxface import ops


def test_soft_cross_entropy(rng):
    cases = [(rng.normal(size=5), rng.dirichlet(np.ones(5))) for _ in range(3)]
    agrees(ops.soft_cross_entropy, lambda z, p: stats.entropy(p) + stats.entropy(p, special.softmax(z)), cases)


def test_focal_loss(rng):
    def reference(logits, targets):
        p = special.expit(logits)
        return -((targets - p) ** 2) * (targets * np.log(p) + (1 - targets) * np.log(1 - p))

    agrees(ops.focal_loss, reference, [(rng.normal(0, 3, 4), np.array([0, 1, 0.3, 1])) for _ in range(3)])


def test_point_loss(rng):
    cases = [tuple(pair) for pair in rng.normal(size=(3, 2, 6, 2))]
    agrees(partial(ops.point_loss, knee=0.5), lambda a, b: 0.5 * np.log(1 + 2 * np.hypot(*(a - b).T)), cases)


def test_masked_mean(rng):
    agrees(ops.masked_mean, lambda v, w: np.average(v, weights=w), [tuple(pair) for pair in rng.random((3, 2, 6))])
    assert ops.masked_mean(np.ones(3), np.zeros(3)) == 0


def test_finite_at_perfect_and_hopeless_predictions():
    is_finite(partial(ops.point_loss, knee=0.1), np.ones((3, 2)), np.ones((3, 2)))
    is_finite(ops.focal_loss, np.array([-200, 200, 200, 0]), np.array([1, 0, 1, 0.5]))
    is_finite(ops.soft_cross_entropy, np.array([-1e4, 1e4]), np.array([1, 0]))
    is_finite(ops.masked_mean, np.ones(3), np.zeros(3))
