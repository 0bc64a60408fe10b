import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import logit

import jaxface
from jaxface.models.detector import Cells
from jaxface.models.storage import BEST, SHIPPED
from jaxface.runtime.loading import get_analyzer
from jaxface.stages import Detections
from jaxface.stages.shipped import NetworkDetector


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


class Marking:
    """Stands for a network: upright faces in a row, from pairs of a score and a side."""

    def __init__(self, *faces):
        self.scores, self.sides = np.float32([faces]).transpose(2, 0, 1)

    def __call__(self, images):
        centres = np.float32([[[30 * place, 20] for place in range(self.scores.size)]])
        extents = np.repeat(self.sides[..., None], 2, axis=-1)
        return Cells(logit(self.scores), centres, np.log(extents), 0 * centres + np.float32([[[0, 1]]]))


@pytest.mark.parametrize(
    ("other", "kept"), [((0.45, 10), [0.45, 0.35]), ((0.35, 10), [0.35]), ((0.25, 20), [0.35]), ((0.9, 10), [0.9])]
)
def test_a_weak_candidate_gets_a_look_if_it_is_large_and_no_face_is_clear(other, kept):
    detector = NetworkDetector(Marking((0.35, 20), other), min_score=0.4, leniency=0.1)
    found = jax.jit(lambda image: detector(image, count=2))(np.zeros((64, 96, 3), np.float32))
    assert found.scores[found.valid].tolist() == pytest.approx(kept)
