import jax.numpy as jnp
import numpy as np
import pytest

import jaxface
from jaxface.models.storage import BEST, SHIPPED
from jaxface.runtime.loading import get_analyzer
from jaxface.stages import Detections


class Proposing:
    """A detector with fixed candidates, from rows of x, y, side and score, before the shipped verifier."""

    def __init__(self, *rows):
        self.rows, self.verifier = np.float32(rows), jaxface.load("accurate").detector.verifier

    def __call__(self, image, *, count):
        centres, halves = self.rows[:, :2] - np.float32([0, 0.094]) * self.rows[:, 2:3], self.rows[:, 2:3] / 1.7
        return Detections(jnp.array(np.c_[centres - halves, centres + halves]), jnp.array(self.rows[:, 3]))


@pytest.fixture(scope="module")
def model():
    rows = (165, 345, 70, 0.25), (224, 65, 70, 0.22), (224, 128, 90, 0), (224, 128, 90, 0.25)
    return jaxface.load(max_faces=2, min_face=14).with_detector(Proposing(*rows))  # the canvas is then the photo


def test_a_doubted_face_rises_and_a_badge_and_a_forehead_are_dropped(model, photo):
    [(views, scores, _)] = get_analyzer(model).detect([photo[:448, :448]])
    np.testing.assert_allclose(views.centre, [[224, 128]], atol=0.1)
    assert scores[0] > 0.5


def test_the_pure_function_keeps_the_hosts_candidates_and_no_empty_slot(model, photo):
    found, [expected] = model.detect(photo[:448, :448]), get_analyzer(model).detect([photo[:448, :448]])
    np.testing.assert_allclose(found.boxes, [*expected.boxes, [0] * 4], atol=1e-3)
    np.testing.assert_allclose(found.scores, [min(expected.scores[0], 1), 0], atol=0.02)


def test_a_users_detector_is_not_overruled(tmp_path):
    (tmp_path / BEST).symlink_to(SHIPPED / "detector.safetensors")
    assert jaxface.load("accurate", detector=tmp_path).detector.verifier is None
