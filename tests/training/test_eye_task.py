from dataclasses import replace

import cv2
import jax
import numpy as np
import pytest
from flax import nnx

import jaxface
from jaxface import ops
from jaxface.data.records import LabelledFace
from jaxface.models.eye_reader import IRIS, LIDS, EyeReaderConfig
from jaxface.training.tasks.eyes import edits, labels, taught
from jaxface.training.tasks.eyes.covers import cover_eye
from jaxface.training.tasks.eyes.samples import random_sample
from jaxface.training.tasks.eyes.task import EyeTask
from jaxface.training.tasks.eyes.tiles import cut_eyes


@pytest.fixture(scope="module")
def eyes(photo, clean):
    face = LabelledFace(None, "", clean.landmarks[0], gaze_deg=np.array([20.0, 10]))
    return labels.by_points([(face, cut_eyes([photo], clean.landmarks)[0])])


def test_the_left_eye_and_its_gaze_are_mirrored(eyes, clean):
    right, left = eyes
    np.testing.assert_allclose(left.points, right.points, atol=3)
    np.testing.assert_allclose([right.aspect, left.aspect], ops.eye_aspects(clean.landmarks[0]), atol=1e-3)
    np.testing.assert_allclose([right.gaze, left.gaze], [[-0.34, -0.17], [0.34, -0.17]], atol=0.03)


@pytest.mark.parametrize("point", [2, 6, IRIS])
def test_targets_follow_their_pixels(eyes, rng, photo, point):
    rows, columns = np.mgrid[:88, :88]
    x, y = eyes[0].points[point]
    spot = replace(eyes[0], tile=(200 * np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / 4)).astype(np.uint8))
    misses = []
    for sample in (random_sample(rng, spot, EyeReaderConfig(), [photo[..., 0]]) for _ in range(60)):
        mass = np.maximum(sample["image"][..., 0] - 0.6 * sample["image"].max(), 0) + 1e-9
        centre = [np.average(axis, weights=mass) for axis in np.mgrid[:48, :48][::-1]]
        misses.append(np.linalg.norm(centre - sample["points"][point]))
    assert np.median(misses) < 0.35


def test_edits_are_what_their_labels_say(eyes, rng):
    drawn = [edits.draw_iris(rng, eyes[0]) for _ in range(12)]
    assert np.nanmedian([edits.iris_radius(eye) / eye.radius for eye in drawn]) == pytest.approx(1, abs=0.07)
    half, shut = edits.lower_lid(eyes[0], 0.5), edits.lower_lid(eyes[0], 1)
    assert (half.shut, shut.shut, half.aspect) == (0, 1, pytest.approx(eyes[0].aspect / 2))
    pasted = edits.paste_eye(rng, eyes[1], shut)
    read = taught.readings(jaxface.load().networks.lids, [half, shut, pasted, *drawn])
    assert [eye.shut > 0.5 for eye in read[:3]] == [False, True, True]
    assert read[0].aspect == pytest.approx(half.aspect, abs=0.07)
    assert np.mean([np.linalg.norm(a.points[IRIS] - b.points[IRIS]) for a, b in zip(drawn, read[3:], strict=True)]) < 1


def test_a_cover_is_called_hiding_only_if_the_eye_does_not_show(photo):
    lids, shown = np.full((6, 2), [24, 30]), {0: [], 1: []}
    dark = cv2.circle(np.full((48, 48), 150, np.uint8), (24, 30), 4, (0,), -1)
    bright = cv2.circle(np.full((48, 48), 150, np.uint8), (24, 30), 4, (255,), -1)
    for seed in range(80):
        (one, hidden), (other, _) = (
            cover_eye(np.random.default_rng(seed), i, lids, [photo[..., 0]]) for i in (dark, bright)
        )
        shown.get(hidden, []).append((int(other[30, 24]) - int(one[30, 24])) / 255)
    assert max(shown[1]) < 0.2 < 0.5 < np.median(shown[0])


def test_a_shut_eye_without_points_still_teaches_its_lids_to_meet(eyes, rng, photo):
    unplaced = replace(eyes[0].with_points(LIDS, eyes[0].points[LIDS], 0), gaze=np.full(2, np.nan))
    task = EyeTask(EyeReaderConfig(), [(1, [unplaced])], {}, [photo[..., 0]])
    loss, batch, network = nnx.jit(task.loss), task.batch(rng, 4), jaxface.load().networks.lids
    opened, shut = (jax.device_get(loss(network, {**batch, "shut": np.full(4, s, np.float32)})) for s in (0, 1))
    assert np.isfinite(list(shut.values())).all()
    assert opened["gap"] == opened["gaze"] == opened["radius"] == 0 < 0.3 < shut["gap"]
