import numpy as np
from checks import agrees, drawn_face, is_finite, turn

from jaxface import ops

FACE = drawn_face()
ANGLES = (0, 45, -120)
CASES = [(2 * FACE @ turn(degrees).T + [5, 7],) for degrees in ANGLES]


def expecting(level):
    """A reference that gives, case by case, `level(place, down)` for that case's placement of the face."""
    turns = map(turn, ANGLES)

    def reference(_):
        rotation = next(turns)
        return level(lambda points: 2 * np.array(points) @ rotation.T + [5, 7], rotation[:, 1])

    return reference


def test_mirror_swaps_sides():
    np.testing.assert_allclose(FACE[ops.MIRROR] * [-1, 1], FACE, atol=1e-9)


def test_views_follow_the_face():
    agrees(ops.face_down, expecting(lambda place, down: down), CASES)
    agrees(ops.face_view, expecting(lambda place, down: (place([0, 35]), 240, down)), CASES)
    agrees(ops.mouth_view, expecting(lambda place, down: (place([0, 60]), 240, down)), CASES)


def test_five_points():
    five = [[-28, 0], [28, 0], [0, 30], [-22, 60], [22, 60]]
    agrees(ops.five_points, expecting(lambda place, down: place(five)), CASES)


def test_box_holds_points_and_forehead():
    def box(place, down):
        points = place(np.vstack([FACE, FACE[19:25] - [0, 0.22 * 110]]))
        return np.r_[points.min(axis=0), points.max(axis=0)]

    agrees(ops.face_box, expecting(box), CASES)


def test_down_survives_a_profile():
    np.testing.assert_allclose(ops.face_down(FACE * [0, 1] @ turn(20).T), turn(20)[:, 1], atol=1e-6)


def test_finite_when_collapsed():
    is_finite(lambda s: (ops.face_view(s), ops.mouth_view(s), ops.face_box(s)), np.zeros((68, 2)))


def test_eye_aspects():
    agrees(ops.eye_aspects, expecting(lambda place, down: np.full(2, 8 * np.sin(np.pi / 3) / 22)), CASES)
    is_finite(ops.eye_aspects, np.zeros((68, 2)))
