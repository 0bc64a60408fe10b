import numpy as np
import pytest
from checks import agrees, is_finite
from scipy.special import softmax

from jaxface import ops


def test_joint_is_the_product_of_both_levels(rng):
    cases = [(rng.normal(size=3), rng.normal(size=(3, 5))) for _ in range(3)]
    agrees(ops.tree_log_probs, lambda c, f: np.log(softmax(c)[:, None] * softmax(f, axis=1)), cases)


def test_finite_for_extreme_logits():
    is_finite(ops.tree_log_probs, np.array([1e4, -1e4]), np.array([[1e4, -1e4], [0, 0]]))


def test_levels_must_fit(unchecked):
    with pytest.raises(ValueError, match=r"\(3,\) and \(2, 5\)"):
        ops.tree_log_probs(np.zeros(3), np.zeros((2, 5)))
