import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

from jaxface.models.tree import NOBODY, IdentityBranches, TreeClassifier

SEEN = np.array([[1, 1, 0, 1], [0, 1, 1, 0], [0, 0, 0, 0]], bool)


class Trunk(nnx.Module):
    shared_width = 5

    def __init__(self):
        self.shared, self.classify = nnx.Linear(6, 5, rngs=nnx.Rngs(0)), nnx.Linear(5, 3, rngs=nnx.Rngs(1))

    def early(self, inputs):
        return inputs

    def late(self, inputs):
        return self.classify(shared := self.shared(inputs)), shared


@pytest.fixture
def tree():
    return TreeClassifier(Trunk(), SEEN, rngs=nnx.Rngs(2))


def identity_gradient(tree, inputs, expressions, people):
    def loss(tree):
        return tree.identity.loss(tree.exported.late(inputs)[1], jnp.array(expressions), jnp.array(people)).sum()

    return nnx.to_pure_dict(nnx.grad(loss)(tree))


def test_the_joint_sums_to_one_and_gives_unseen_people_nothing(tree, rng):
    inputs = rng.normal(size=(7, 6))
    joint = np.exp(tree(inputs))
    np.testing.assert_allclose(joint.sum(axis=(1, 2)), 1, atol=1e-6)
    np.testing.assert_allclose(joint.sum(axis=2), jax.nn.softmax(tree.exported.late(inputs)[0]), atol=1e-6)
    assert ((joint[:, :2] > 0) == SEEN[:2]).all()


def test_both_levels_losses_add_up_to_the_joints(tree, rng):
    inputs, expressions, people = rng.normal(size=(2, 6)), jnp.array([0, 1]), jnp.array([3, 2])
    logits, shared = tree.exported.late(inputs)
    loss = tree.identity.loss(shared, expressions, people) - jax.nn.log_softmax(logits)[np.arange(2), expressions]
    np.testing.assert_allclose(loss, -tree(inputs)[np.arange(2), expressions, people], rtol=1e-5)


def test_the_gradient_is_exactly_zero_in_other_branches_and_for_unseen_people(tree, rng):
    gradient = identity_gradient(tree, rng.normal(size=(2, 6)), [1, 1], [1, 2])
    touched = SEEN & (np.arange(3) == 1)[:, None]
    np.testing.assert_array_equal(np.abs(gradient["identity"]["weights"]).sum(axis=2) > 0, touched)
    np.testing.assert_array_equal(gradient["identity"]["biases"] != 0, touched)
    assert np.any(gradient["exported"]["shared"]["kernel"])


def test_a_sample_without_a_subject_trains_no_branch(tree, rng):
    gradient = identity_gradient(tree, rng.normal(size=(3, 6)), [0, 1, 2], [NOBODY] * 3)
    assert not any(np.any(leaf) for leaf in jax.tree.leaves(gradient))


def test_the_arithmetic_of_a_gradient_does_not_grow_with_the_branches():
    def flops(branches):
        graph, *state = nnx.split(IdentityBranches(64, np.ones((branches, 50), bool), rngs=nnx.Rngs(0)), nnx.Param, ...)
        gradient = jax.grad(lambda params, rest, *batch: nnx.merge(graph, params, rest).loss(*batch).sum())
        batch = np.ones((32, 64)), np.zeros(32, int), np.zeros(32, int)
        return jax.jit(gradient).lower(*state, *batch).cost_analysis()["flops"]

    assert 0 < flops(64) <= 1.01 * flops(2)
