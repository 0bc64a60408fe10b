from itertools import cycle

import jax
import numpy as np
import pytest
from checks import agrees, is_finite
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from jaxface import ops

MODEL = np.random.default_rng(1).normal(size=(20, 3)) * [5, 6, 2]
POSES = [(0, 0, 0), (20, 19, 0), (-70, -30, 45), (85, 10, -150), (-97, 5, 8)]


def matrix(yaw, pitch, roll):
    return Rotation.from_euler("XYZ", [-pitch, -yaw, -roll], degrees=True).as_matrix()


def project(model, pose, scale=9.0, shift=(300, 200)):
    return scale * (model @ matrix(*pose).T)[:, :2] * [1, -1] + shift


def test_angles_and_matrices():
    agrees(ops.pose_to_rotation, lambda pose: matrix(*pose), [(ops.Pose(*map(float, pose)),) for pose in POSES])
    poses = iter(POSES)
    agrees(ops.rotation_to_pose, lambda _: next(poses), [(matrix(*pose),) for pose in POSES], atol=1e-3)


def test_signs_are_as_documented():
    nose, top = np.array([[0, 0, 1.0]]), np.array([[0, 1.0, 0]])
    for pose, point, axis, sign in [((20, 0, 0), nose, 0, -1), ((0, 20, 0), nose, 1, -1), ((0, 0, 20), top, 0, 1)]:
        seen = (point @ ops.pose_to_rotation(ops.Pose(*pose)).T)[0, :2] * np.array([1, -1])
        assert np.sign(seen[axis]) == sign


@pytest.mark.parametrize("count", [7, 20])
def test_exact_points_give_the_exact_pose(count):
    poses = iter(POSES)
    agrees(ops.fit_pose, lambda *_: next(poses), [(project(MODEL[:count], p), MODEL[:count]) for p in POSES], atol=0.01)


def test_noisy_points_give_scipys_weighted_minimum(rng):
    poses = cycle(POSES[:3])

    def reference(points, model, weights):
        def errors(p):
            return (np.sqrt(weights)[:, None] * (project(model, p[:3], p[3], p[4:]) - points)).ravel()

        return matrix(*least_squares(errors, [*next(poses), 9, 300, 200]).x[:3])

    cases = [(project(MODEL, p) + rng.normal(0, 5, (20, 2)), MODEL, rng.uniform(0, 2, 20)) for p in POSES[:3]]
    # With this much noise the default ten refinements stop about half a degree short of the exact minimum.
    agrees(ops.fit_rotation, reference, cases, atol=0.02)
    agrees(lambda *a: ops.fit_rotation(*a, refinements=40), reference, cases, atol=5e-4)


def test_morphable_fit_gives_scipys_most_probable_rotation(rng):
    modes, weights, poses = rng.normal(0, 0.5, (3, 20, 3)), np.full(20, 25.0), iter(POSES[:3])

    def reference(points, *_):
        def errors(p):
            seen = project(MODEL + np.tensordot(p[6:], modes, 1), p[:3], p[3], p[4:6])
            return np.r_[5 * (seen - points).ravel() / 9, p[6:]]

        return matrix(*least_squares(errors, [*next(poses), 9, 300, 200, 0, 0, 0]).x[:3])

    shapes = MODEL + np.tensordot(rng.normal(size=(3, 3)), modes, 1)
    points = [project(s, p) + rng.normal(0, 1, (20, 2)) for s, p in zip(shapes, POSES[:3], strict=True)]
    agrees(ops.fit_morphable, reference, [(p, MODEL, modes, weights) for p in points], atol=1e-3)


@pytest.mark.parametrize("pose", [(0, 0, 0), (90, 0, 0), (0, 90, 0), (0, 0, 180), None])
def test_finite_at_singular_poses_and_for_collapsed_points(pose):
    points = np.zeros((20, 2)) if pose is None else project(MODEL, pose)
    is_finite(ops.fit_pose, points, MODEL)


def test_morphable_fit_is_finite_for_collapsed_points():
    is_finite(ops.fit_morphable, np.zeros((20, 2)), MODEL, np.ones((2, 20, 3)), np.ones(20))


def test_gradient_matches_finite_differences(rng):
    points, direction = project(MODEL, (25, -10, 5)), rng.normal(size=(20, 2))
    yaw = jax.jit(lambda points: ops.fit_pose(points, MODEL).yaw_deg)
    slope = (yaw(points + 0.1 * direction) - yaw(points - 0.1 * direction)) / 0.2
    assert np.sum(jax.grad(yaw)(points) * direction) == pytest.approx(float(slope), abs=2e-3)


def test_shapes_must_fit(unchecked):
    with pytest.raises(ValueError, match=r"\(7, 2\) and \(20, 3\)"):
        ops.fit_pose(np.zeros((7, 2)), MODEL)
