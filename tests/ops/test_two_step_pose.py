import jax
import numpy as np
import pytest
from checks import agrees, is_finite, turn
from scipy.spatial.transform import Rotation

from jaxface import ops
from jaxface.ops.two_step_pose import rotation_to_angles

# Not quite symmetric, like a person.
MODEL = np.array(
    [
        [-4.5, 3.4, 0],
        [-1.7, 3.3, 0.9],
        [1.8, 3.5, 0.8],
        [4.6, 3.7, 0.2],
        [0.1, -1.2, 3],
        [-2.5, -3.5, 1.5],
        [2.4, -3.3, 1.4],
    ]
)
ANGLES = [(0, 0, 0), (20, 19, 0), (20, -19, 0), (-8, 40, 90), (35, -70, -150), (-25, 3, 12)]


def matrix(angles):
    return Rotation.from_euler("xyz", angles, degrees=True).as_matrix()


def seen(angles):
    return 17 * (MODEL @ matrix(angles).T)[:, :2] * [1, -1] + [300, 200]


def test_the_papers_angles_are_z_y_x_and_convert_to_ours():
    cases = [(np.array(angles, float),) for angles in ANGLES]
    agrees(lambda angles: ops.Angles(*angles).rotation(), matrix, cases)
    agrees(lambda angles: ops.pose_to_rotation(ops.Angles(*angles).pose()), matrix, cases)
    agrees(lambda angles: rotation_to_angles(ops.Angles(*angles).rotation()), tuple, cases, atol=1e-3)


@pytest.mark.parametrize("estimate", [ops.linear_angles, ops.two_step_angles])
def test_any_scale_either_sign_of_yaw_and_zero_roll(estimate):
    wanted = iter(ANGLES)
    agrees(estimate, lambda *_: next(wanted), [(seen(angles), MODEL) for angles in ANGLES], atol=0.06)


def test_the_search_mends_a_wrong_start_within_its_range():
    search = jax.jit(ops.search_angles)
    np.testing.assert_allclose(search(seen((20, 19, 5)), MODEL, ops.Angles(26.33, 10.5, 5.0)), (20, 19, 5), atol=0.06)
    assert search(seen((20, 19, 5)), MODEL, ops.Angles(20.0, 49.0, 5.0)).beta_deg == pytest.approx(38)


@pytest.mark.parametrize(("searched", "pitch"), [(9, 9), (-9, -9), (12, 10), (-12, -8)])
def test_the_rule_that_joins_the_steps(searched, pitch):
    np.testing.assert_allclose(ops.join_angles(ops.Angles(4, 10, 7), ops.Angles(searched, 20, 7)), (pitch, 15, 7))


def test_finite_when_collapsed():
    is_finite(ops.two_step_angles, np.zeros((7, 2)), MODEL)


def test_the_regression_finds_the_depth_of_people_it_has_not_seen(rng):
    mean, modes = 5 * rng.normal(size=(20, 3)), 0.1 * rng.normal(size=(6, 20, 3))
    known, new = np.split(mean + np.tensordot(rng.normal(size=(110, 6)), modes, 1), [100])
    regression = ops.fit_shape_regression(known[..., :2] * [1, -1], known, components=6)
    found = jax.vmap(regression)(9 * (new[..., :2] * [1, -1]) @ turn(25).T + [40, 70])
    assert np.abs(found - new).mean() < 0.05 * np.abs(mean - new).mean()
    with pytest.raises(ValueError, match="do not have 50 components"):
        ops.fit_shape_regression(known[..., :2], known, components=50)
