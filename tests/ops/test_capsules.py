from functools import partial

import jax
import numpy as np
import pytest
from checks import agrees, is_finite
from scipy.special import softmax

from jaxface import ops


def slow_squash(s):
    length = np.linalg.norm(s, axis=-1, keepdims=True)
    return length**2 / (1 + length**2) * s / length


def slow_routing(votes, iterations):
    logits = np.zeros(votes.shape[:2])
    for _ in range(iterations):
        outputs = slow_squash(np.einsum("ij,ijd->jd", softmax(logits, axis=1), votes))
        logits += np.einsum("ijd,jd->ij", votes, outputs)
    return outputs


def test_squash(rng):
    agrees(ops.squash, slow_squash, [(scale * rng.normal(size=(2, 3, 8)),) for scale in (1e-3, 1, 1e3)], atol=1e-6)


@pytest.mark.parametrize("iterations", [1, 3])
def test_routing(rng, iterations):
    cases = [(votes,) for votes in rng.normal(size=(3, 12, 4, 5))]
    agrees(partial(ops.dynamic_routing, iterations=iterations), partial(slow_routing, iterations=iterations), cases)


@pytest.mark.parametrize("iterations", [1, 3])
def test_the_layer_routes_the_votes_that_it_does_not_build(rng, iterations):
    def reference(inputs, weights):
        return slow_routing(np.einsum("jdpi,pi->ijd", weights, inputs), iterations)

    cases = [(rng.normal(size=(3, 12)), rng.normal(size=(4, 5, 3, 12))) for _ in range(3)]
    agrees(partial(ops.capsule_layer, iterations=iterations), reference, cases)


def test_margin_loss():
    lengths = np.array([0.95, 0.05, 0.6])
    wanted = iter([0.5 * 0.5**2, 0.5 * 0.85**2 + 0.85**2 + 0.5 * 0.5**2, 0.5 * 0.85**2 + 0.3**2])
    agrees(ops.margin_loss, lambda *_: next(wanted), [(lengths, label) for label in np.eye(3)])


def test_finite_at_zero():
    is_finite(ops.capsule_layer, np.zeros((2, 5)), np.zeros((3, 4, 2, 5)))
    is_finite(ops.squash, np.zeros((2, 4)))
    is_finite(ops.dynamic_routing, np.zeros((5, 3, 4)))


def test_routing_needs_an_iteration():
    with pytest.raises(ValueError, match="got 0"):
        ops.dynamic_routing(np.ones((2, 2, 2)), iterations=0)


def test_a_layer_that_is_routed_in_parts_has_the_gradient_of_plain_routing(rng):
    def plain(inputs, weights):
        return ops.dynamic_routing(jax.numpy.einsum("jdpi,pi->ijd", weights, inputs))

    both, aim = (rng.normal(size=(3, 96)), 0.2 * rng.normal(size=(4, 5, 3, 96))), rng.normal(size=(4, 5))
    ours, expected = (
        jax.jit(jax.grad(lambda *both, f=layer: (aim * f(*both)).sum(), (0, 1)))(*both)
        for layer in (ops.capsule_layer, plain)
    )
    for a, b in zip(ours, expected, strict=True):
        np.testing.assert_allclose(a, b, atol=1e-3)
