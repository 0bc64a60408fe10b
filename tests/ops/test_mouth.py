import jax
import numpy as np
import pytest
from checks import agrees, drawn_face, is_finite, turn

from jaxface import ops


def placed(shape, degrees):
    return 1.7 * shape @ turn(degrees).T + [300, 200]


def test_ratio_and_state_ignore_roll_scale_and_a_sideways_jaw():
    ratios = {0: 0.0, 45: 0.09, 90: 0.11, 170: 0.34, -60: 0.36, 10: 0.8}
    shapes = [drawn_face(inner=20 * ratio) for ratio in ratios.values()]
    for shape in shapes:
        shape[[57, 66], 0] += 6
    cases = [(placed(shape, degrees),) for shape, degrees in zip(shapes, ratios, strict=True)]
    wanted, states = iter(ratios.values()), iter([0, 0, 1, 1, 2, 2])
    agrees(ops.mouth_ratio, lambda _: next(wanted), cases)
    agrees(ops.mouth_state, lambda _: next(states), cases)


def test_constraint_moves_the_inner_lips_to_the_nearest_allowed_gap():
    def reference(shape, state):
        level = (shape - [300, 200]) @ turn(30) / 1.7
        gap = level[66, 1] - level[62, 1]
        extra = np.clip(gap, *20 * np.array([(-9, 0.098), (0.102, 0.348), (0.352, 9)][state])) - gap
        level[61:64, 1] -= extra * np.array([0.4, 0.5, 0.4])
        level[65:68, 1] += extra * np.array([0.4, 0.5, 0.4])
        return placed(level, 30)

    cases = [(placed(drawn_face(inner), 30), state) for inner in (-1, 0.5, 4, 12) for state in range(3)]
    agrees(ops.constrain_mouth, reference, cases, atol=1e-3)


@pytest.mark.parametrize("state", range(3))
def test_any_shape_ends_in_the_state_and_stays(rng, state):
    shapes = drawn_face() + rng.normal(size=(300, 68, 2)) * rng.uniform(0, 25, (300, 1, 1))
    shapes = np.concatenate([shapes, [drawn_face(0, 0), drawn_face(3, -10)]]).astype(np.float32)
    constrain = jax.jit(jax.vmap(ops.constrain_mouth, (0, None)))
    once = constrain(shapes, state)
    assert (jax.vmap(ops.mouth_state)(once) == state).all()
    np.testing.assert_allclose(constrain(once, state), once, atol=1e-3)
    np.testing.assert_array_equal(once[:, :48], shapes[:, :48])


@pytest.mark.parametrize(
    ("settings", "probs", "before", "after"),
    [
        ({"closed_below": 0.05}, [0.8, 0.1, 0.1], 0.25, 0.048),
        ({"open_above": 0.45}, [0.1, 0.1, 0.8], 0.25, 0.452),
        ({}, [0.1, 0.8, 0.1], 0.6, 0.348),
        ({"hold_parted": False}, [0.1, 0.8, 0.1], 0.6, 0.6),
        ({"sure_from": 0.9}, [0.8, 0.1, 0.1], 0.25, 0.25),
        ({"sure_from": 0.7}, [0.8, 0.1, 0.1], 0.25, 0.098),
    ],
)
def test_the_lambdas_and_the_sureness_decide_the_bound(settings, probs, before, after):
    bound = jax.jit(ops.MouthConstraint.apply)(
        ops.MouthConstraint(**settings), drawn_face(20 * before), np.array(probs)
    )
    assert ops.mouth_ratio(bound) == pytest.approx(after, abs=1e-4)


@pytest.mark.parametrize("shape", [np.zeros((68, 2)), drawn_face(0, 0)])
def test_finite_when_collapsed(shape):
    is_finite(lambda s: [ops.mouth_ratio(s), *(ops.constrain_mouth(s, state) for state in range(3))], shape)


def test_a_state_is_not_taken_for_probabilities(unchecked):
    with pytest.raises(ValueError, match="probabilities"):
        ops.MouthConstraint().apply(drawn_face(), np.int32(2))


def test_needs_68_points(unchecked):
    with pytest.raises(ValueError, match=r"\(5, 2\)"):
        ops.mouth_ratio(np.zeros((5, 2)))
