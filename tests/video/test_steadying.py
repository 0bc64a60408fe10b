import numpy as np
import pytest

from jaxface.video.steadying import REACH_FRAMES, steadied

SIDE, COUNT = 100, 40
TIMES = np.arange(COUNT) / 30


@pytest.fixture
def still(clean):
    return np.tile(clean.landmarks, (COUNT, 1, 1))


def smoothed(shapes, times=TIMES, ahead=REACH_FRAMES):
    windows = [slice(max(0, i - REACH_FRAMES), i + 1 + ahead) for i in range(COUNT)]
    return np.vstack([steadied(shapes[None, w], times[None, w], i - w.start, [SIDE]) for i, w in enumerate(windows)])


def jitter(shapes, truth):
    return np.linalg.norm(np.diff(shapes - truth, axis=0), axis=-1).mean()


@pytest.mark.parametrize("ahead", [0, REACH_FRAMES], ids=["at once", "held back"])
def test_noise_goes_while_a_shaking_camera_stays(still, rng, ahead):
    still -= still.mean(axis=(0, 1), keepdims=True)
    angles, shifts = 0.01 * np.arange(COUNT), rng.normal(0, 4, (COUNT, 1, 2))
    truth = still @ np.array([[np.cos(angles), np.sin(angles)], [-np.sin(angles), np.cos(angles)]]).T + shifts
    noisy = truth + rng.normal(0, 0.07, truth.shape)
    assert jitter(smoothed(noisy, ahead=ahead), truth) < 0.45 * jitter(noisy, truth)


def test_faces_that_are_steadied_together_do_not_affect_each_other(still, rng):
    shapes = np.array([still[:13] + rng.normal(0, noise, (13, 68, 2)) for noise in (0.05, 0.5)])
    times, sides = np.array([TIMES[:13], TIMES[:13] / 2]), np.array([SIDE, 2 * SIDE])
    alone = [steadied(shapes[[face]], times[[face]], 6, sides[[face]])[0] for face in range(2)]
    np.testing.assert_allclose(steadied(shapes, times, 6, sides), alone, atol=1e-4)


def test_poor_video_is_steadied_too(still, rng):
    noisy = still + rng.normal(0, 0.4, still.shape)
    assert jitter(smoothed(noisy), still) < 0.5 * jitter(noisy, still)


def test_steady_motion_does_not_lag_at_an_uneven_frame_rate(still, rng):
    times = np.cumsum(rng.uniform(0.02, 0.04, COUNT))
    moving = still + 3 * times[:, None, None]
    np.testing.assert_allclose(smoothed(moving, times)[1:-1], moving[1:-1], atol=1e-3)


@pytest.mark.parametrize("ahead", [0, REACH_FRAMES], ids=["at once", "held back"])
@pytest.mark.parametrize("points", [[37, 38, 43, 44], [55, 56, 57, 58, 59, 65, 66, 67]], ids=["lids", "lip"])
def test_a_move_of_one_frame_keeps_its_size(still, rng, ahead, points):
    still[20, points, 1] += 3
    noisy = still + rng.normal(0, 0.2, still.shape)
    moved = (smoothed(noisy, ahead=ahead) - still)[19:22, points, 1]
    np.testing.assert_allclose(moved.mean(axis=1), 0, atol=0.3)
