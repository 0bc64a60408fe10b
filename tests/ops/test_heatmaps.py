from functools import partial

import numpy as np
from checks import agrees, is_finite
from scipy import ndimage, special

from jaxface import ops


def test_soft_argmax_is_the_centre_of_mass(rng):
    def reference(logits):
        return np.array([ndimage.center_of_mass(np.exp(plane))[::-1] for plane in logits.transpose(2, 0, 1)])

    agrees(ops.soft_argmax, reference, [(logits,) for logits in rng.normal(0, 3, (3, 5, 7, 4))])


def test_loss_is_cross_entropy_against_a_gaussian(rng):
    def reference(logits, points):
        y, x = np.mgrid[:5, :7][..., None]
        target = special.softmax(-((x - points[:, 0]) ** 2 + (y - points[:, 1]) ** 2) / (2 * 0.8**2), axis=(0, 1))
        return -np.sum(target * special.log_softmax(logits, axis=(0, 1)), axis=(0, 1))

    cases = [(rng.normal(size=(5, 7, 3)), rng.uniform(0, 5, (3, 2))) for _ in range(3)]
    agrees(partial(ops.heatmap_loss, sigma=0.8), reference, cases)


def test_finite_for_extreme_logits_and_far_points():
    logits = 1e4 * np.eye(4)[..., None]
    is_finite(ops.soft_argmax, logits)
    is_finite(partial(ops.heatmap_loss, sigma=0.7), logits, np.array([[-500, 900]]))


def test_the_variance_of_two_equal_peaks_is_half_their_distance_squared():
    logits = np.full((6, 9, 2), -50.0, np.float32)
    logits[1, 1] = logits[4, 5, 0] = 0
    np.testing.assert_allclose(ops.heatmap_variance(logits), [2.5**2, 0], atol=1e-4)
