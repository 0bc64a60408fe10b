import numpy as np
import pytest
from signals import closing

from jaxface.video.blinks import BlinkDetector

RATES = [15, 25, 30, 60]


def blinks_in(times, left, right=None):
    detector = BlinkDetector()
    found = [detector.update(*frame) for frame in zip(times, left, left if right is None else right, strict=True)]
    return [blink for blink in [*found, detector.finish()] if blink]


@pytest.mark.parametrize("rate", RATES)
@pytest.mark.parametrize("level", [0.45, 1.0, 1.4])
def test_each_blink_is_found_once_at_any_rate_and_on_any_eyes(rng, rate, level):
    times, starts = np.arange(0, 60, 1 / rate), np.arange(0.2, 59, 1.5) + rng.uniform(0, 0.1, 40)
    eyes = level * closing(times, *starts)
    found = blinks_in(times, *(eyes + rng.normal(0, 0.04 * level, (2, len(times)))))
    np.testing.assert_allclose([blink.start_s for blink in found], starts + 0.04, atol=0.07)
    assert np.mean([end - start for start, end in found]) == pytest.approx(0.22, abs=0.04)


@pytest.mark.parametrize("rate", RATES)
@pytest.mark.parametrize(
    ("shape", "count"),
    [
        pytest.param(lambda t: closing(t, 2, shut_s=0.3), 1, id="slow"),
        pytest.param(lambda t: closing(t, 2, low=0.45), 1, id="incomplete"),
        pytest.param(lambda t: closing(t, 2, 2.22), 2, id="double"),
        pytest.param(lambda t: closing(t, 2, shut_s=0.6), 0, id="long closure"),
        pytest.param(lambda t: closing(t, 2, shut_s=3), 0, id="asleep"),
        pytest.param(lambda t: closing(t, 2, shut_s=0.3, low=0.5), 0, id="glance down"),
        pytest.param(lambda t: closing(t, 2, shut_s=2, low=0.3), 0, id="looking down"),
        pytest.param(lambda t: closing(t, 1, shut_s=4, low=0.5) * closing(t, 3), 1, id="while looking down"),
        pytest.param(lambda t: closing(t, 2.05, shut_s=3, low=0.5) * closing(t, 2), 1, id="into looking down"),
        pytest.param(lambda t: closing(t, -1, shut_s=1.2), 0, id="shut at first"),
        pytest.param(lambda t: closing(t, 5.8, shut_s=1), 0, id="shut at last"),
    ],
)
def test_what_is_a_blink(rng, rate, shape, count):
    times = np.arange(0, 6, 1 / rate)
    assert len(blinks_in(times, shape(times) + rng.normal(0, 0.015, len(times)))) == count


def test_a_wink_is_no_blink_but_one_visible_eye_is_enough():
    times = np.arange(0, 4, 1 / 30)
    eye, hidden = closing(times, 2), np.full(len(times), np.nan)
    assert not blinks_in(times, eye, closing(times, 2, low=0.8))
    assert not blinks_in(times, closing(times, 2, shut_s=0.3), closing(times, 2, shut_s=0.3, low=0.55))
    assert blinks_in(times, eye, closing(times, 2, low=0.65))
    assert not blinks_in(times, hidden)
    assert blinks_in(times, eye, hidden) == blinks_in(times, hidden, eye) == blinks_in(times, eye) != []


def test_eyes_that_flicker_in_and_out_of_sight_do_not_blink():
    times = np.arange(0, 4, 1 / 30)
    dip = np.abs(times - 2) < 0.05
    left = np.where(dip, 0.3, 1.0)
    assert blinks_in(times, left)
    assert not blinks_in(times, np.where(dip | (times < 1), left, np.nan), np.where(dip, np.nan, 1.0))


def test_a_gap_is_bridged_only_if_it_is_short():
    times = np.arange(0, 4, 1 / 30)
    eye = closing(times, 2, shut_s=0.3)
    for unseen_s, count in ((0.1, 1), (0.3, 0)):
        kept = (times < 2.1) | (times > 2.1 + unseen_s)
        assert len(blinks_in(times[kept], eye[kept])) == count


def test_no_blink_starts_in_a_frame_that_was_called_decided(rng):
    times = np.cumsum(rng.uniform(0.01, 0.07, 20_000))
    eye = np.abs(np.convolve(rng.normal(0, 0.4, len(times)), np.ones(4), "same"))
    eye[rng.random(len(times)) < 0.05] = np.nan
    detector, decided_s, count = BlinkDetector(), -np.inf, 0
    for time_s, value in zip(times.tolist(), eye.tolist(), strict=True):
        if blink := detector.update(time_s, value, value):
            assert decided_s < blink.start_s < blink.end_s <= time_s
            count += 1
        undecided_s = detector.undecided_from_s(time_s)
        decided_s = max(decided_s, times[np.searchsorted(times, min(undecided_s, time_s + 1e-9)) - 1])
        assert time_s - decided_s < 1.4
    assert count > 500


def test_open_eyes_hold_no_frame_back_and_the_guess_needs_no_later_frame():
    times = np.arange(0, 4, 1 / 30)
    detector, guessed = BlinkDetector(), []
    for time_s, eye in zip(times, closing(times, 1) * closing(times, 2, shut_s=1.5), strict=True):
        detector.update(time_s, eye, eye)
        guessed.append(detector.blinking)
        assert time_s > 1 or detector.undecided_from_s(time_s) > time_s
    assert [guessed[frame] for frame in (20, 33, 45, 65, 85)] == [False, True, False, True, False]
