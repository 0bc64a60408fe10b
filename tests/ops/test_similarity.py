import numpy as np
from checks import agrees, is_finite, turn

from jaxface import ops


def test_transform_and_inverse(rng):
    cases = [(rng.normal(size=(2, 3)), rng.normal(size=(4, 5, 2))) for _ in range(3)]
    agrees(ops.transform_points, lambda t, p: p @ t[:, :2].T + t[:, 2], cases)
    agrees(ops.invert_transform, lambda t: np.linalg.inv(np.vstack([t, [0, 0, 1]]))[:2], [c[:1] for c in cases], 1e-3)


def test_fit_is_the_least_squares_solution(rng):
    def reference(source, target):
        x, y, one = *source.T, np.ones(len(source))
        system = np.vstack([np.column_stack([x, -y, one, 0 * x]), np.column_stack([y, x, 0 * x, one])])
        a, b, dx, dy = np.linalg.lstsq(system, target.T.ravel())[0]
        return np.array([[a, -b, dx], [b, a, dy]])

    agrees(ops.fit_similarity, reference, [tuple(pair) for pair in rng.normal(3, 5, (3, 2, 9, 2))])


def test_view_transform():
    def reference(view):
        rotation = turn(np.degrees(np.arctan2(-view.down[0], view.down[1]))) * view.side / 10
        return np.column_stack([rotation, view.centre - rotation @ [4.5, 4.5]])

    cases = [(ops.View(np.array([30.0, 40.0]), 25.0, turn(degrees)[:, 1]),) for degrees in (0, 30, -100)]
    agrees(lambda view: ops.view_transform(view, 10), reference, cases)


def test_finite_when_degenerate():
    is_finite(ops.fit_similarity, np.ones((4, 2)), np.ones((4, 2)))
    is_finite(ops.invert_transform, np.zeros((2, 3)))
