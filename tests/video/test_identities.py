import numpy as np
import pytest

from jaxface import ops
from jaxface.video.identities import Identities, Sighting


def face(x, person, logit=15.0, time_s=0.0):
    view = ops.View(np.array([x, 0.0]), np.float32(100), np.array([0.0, 1]))
    return Sighting(view, np.full((36, 1), float(person)), logit, time_s)


@pytest.mark.parametrize(
    ("now", "expected"),
    [
        pytest.param([(0, 0), (100, 9)], {0: 0}, id="a clear but changed face behind a known one"),
        pytest.param([(0, 5), (100, 9)], {2: 0, 3: 1}, id="two others after a cut"),
        pytest.param([(0, 0), (120, 1), (220, 9, 5)], {0: 0, 1: 1, 2: 2}, id="a doubtful newcomer beside them"),
        pytest.param([(0, 0), (120, 1), (150, 9, 5)], {0: 0, 1: 1}, id="a doubtful face inside a known one"),
    ],
)
def test_only_a_glimpse_goes_without_an_id(now, expected):
    identities = Identities()
    assert identities.assign([face(0, 0), face(120, 1)], 0) == {0: 0, 1: 1}
    assert identities.assign([face(*seen, time_s=0.03) for seen in now], 0.03) == expected


@pytest.mark.parametrize(
    ("logit", "away_s", "back", "expected"),
    [
        pytest.param(3, 2, (30, 0.25, 3), 0, id="a faint face comes back"),
        pytest.param(3, 5, (30, 0.25, 3), 1, id="too late"),
        pytest.param(3, 2, (250, 0.25, 3), 1, id="too far away"),
        pytest.param(3, 2, (30, 0.5, 15), 1, id="someone else, seen clearly"),
        pytest.param(3, 2, (30, 0.5, 3), 1, id="someone else, as faint"),
        pytest.param(15, 2, (30, 0.25, 3), 1, id="a clear face has left"),
    ],
)
def test_a_face_that_was_never_clear_is_remembered_for_longer(logit, away_s, back, expected):
    identities = Identities()
    identities.assign([face(0, 0, logit)], 0)
    for frame in range(1, 30 * away_s):
        identities.assign([], frame / 30)
    assert identities.assign([face(*back, time_s=away_s)], away_s) == {expected: 0}


def test_a_faint_face_that_left_does_not_take_over_one_that_stayed():
    identities = Identities()
    identities.assign([face(0, 0), face(300, 0.1, 3)], 0)
    for frame in range(1, 60):
        identities.assign([face(5 * frame, 0, time_s=frame / 30)], frame / 30)
    assert identities.assign([face(300, 0.1, time_s=2)], 2) == {0: 0}
