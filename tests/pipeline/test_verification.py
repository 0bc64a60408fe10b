import jax
import numpy as np
import pytest
from jaxface.pipeline.analyzer import get_analyzer
from jaxface.pipeline.detection import Candidates
from jaxface.pipeline.networks import load_verifier
from jaxface.pipeline.verification import verify
from scenes import head, other_head, scene

from jaxface import ops
from jaxface.models.storage import BEST, SHIPPED


def upright(*rows):
    """Candidates from rows of x, y, side and score."""
    rows = np.float32(rows).reshape(-1, 4)
    return Candidates(ops.View(rows[:, :2], rows[:, 2], np.tile(np.float32([0, 1]), (len(rows), 1))), rows[:, 3])


@pytest.fixture(scope="module")
def stage():
    return get_analyzer(model="accurate").verify


def test_a_doubted_face_rises_and_a_badge_and_a_forehead_are_dropped(stage, photo):
    proposed = upright((165, 345, 70, 0.6), (224, 65, 70, 0.5), (224, 128, 90, 0.25))
    nobody, (views, scores) = stage([photo, photo], [upright(), proposed])
    assert (len(nobody.scores), views.centre.tolist()) == (0, [[224, 128]])
    assert scores[0] > 0.9


def test_the_pure_function_keeps_the_hosts_candidates_and_no_empty_slot(stage, photo):
    image = scene((head(photo), 20, 20), (other_head(photo), 280, 40))
    rows = (250, 260, 40, 0.5), (370, 158, 100, 0.3), (109, 138, 90, 0.9)
    [expected] = stage([image], [upright(*rows)])
    run = jax.jit(verify, static_argnums=3)
    views, scores = run(load_verifier(model="accurate"), image / np.float32(255), upright(*rows, (109, 138, 90, 0)), 3)
    np.testing.assert_array_equal(views.centre[:2], expected.views.centre)
    np.testing.assert_allclose(scores, [*expected.scores, 0], atol=0.02)


def test_a_users_detector_is_not_overruled(tmp_path):
    (tmp_path / BEST).symlink_to(SHIPPED / "detector.safetensors")
    assert get_analyzer(model="accurate", detector=tmp_path).verify is None
