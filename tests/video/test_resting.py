import numpy as np
import pytest

from jaxface.models.blendshapes import POINTS, RestingFace
from jaxface.stages.shipped.blendshapes import MOUTH
from jaxface.video.resting import History, Track


def test_a_history_of_an_hour_is_small_and_of_the_whole_hour():
    history, times = History(), np.arange(0, 3600, 0.1)
    taken = sum(history.add(np.float32(time_s), time_s) for time_s in times)
    assert history.toward_median(0) == pytest.approx(1800, abs=60)
    assert len(history._samples) <= 128
    assert taken < 1000


@pytest.mark.parametrize(
    ("change", "brows", "mouth", "eyes"),
    [
        ({}, 0.3, 0.3, [0.7, 0.7]),
        ({"bs_mouth": np.full(len(MOUTH), 0.5)}, 0.3, 0, [0.7, 0.7]),
        ({"mouth_visible": 0.1, "eye_right_visible": 0.1}, 0.3, 0, [0.7, 1]),
        ({"yaw_deg": 70}, 0, 0, [1, 1]),
    ],
)
def test_only_parts_that_are_seen_at_rest_count(change, brows, mouth, eyes):
    track = Track(RestingFace(np.zeros((len(POINTS), 2)), np.ones(2), np.zeros(2)))
    outputs = {
        "yaw_deg": 0,
        "pitch_deg": 0,
        "bs_mouth": np.zeros(len(MOUTH)),
        "eye_left_visible": 1,
        "eye_right_visible": 1,
    }
    for index in range(30):
        blinking = index % 3 == 0
        seen = RestingFace(np.full((len(POINTS), 2), 0.3), np.full(2, 0 if blinking else 0.7), np.ones(2))
        track.add(seen, outputs | change, index / 10)
    offsets = dict(zip(POINTS, track.resting.offsets[:, 1], strict=True))
    np.testing.assert_allclose([offsets[19], offsets[54], *track.resting.openness], [brows, mouth, *eyes], atol=1e-6)
    np.testing.assert_array_equal(track.resting.known, [brows > 0, mouth > 0])
