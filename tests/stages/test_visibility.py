"""A covered mouth gets no confident label, and a clear one keeps its own."""

from pathlib import Path

import cv2
import numpy as np
import pytest

import jaxface
from jaxface.cli import SAMPLE_PHOTO
from jaxface.data.records import LabelledFace
from jaxface.models.visibility import VisibilityConfig
from jaxface.runtime.batching import predict
from jaxface.training.tasks.visibility import samples
from jaxface.training.tasks.visibility.task import VisibilityTask


def behind(photo, clean, scrap, down=0):
    """The photo with a scrap of itself over the mouth, or `down` pixels lower."""
    x, y = clean.landmarks[0, 48:].mean(axis=0).round().astype(int) + np.array([0, down])
    covered = photo.copy()
    covered[y - 16 : y + 24, x - 30 : x + 30] = cv2.resize(photo[scrap], (60, 40))
    return covered


SUIT, FOREHEAD = np.s_[300:360, 130:220], np.s_[68:86, 205:245]


@pytest.mark.parametrize("scrap", [SUIT, FOREHEAD])
def test_a_covered_mouth_is_hidden_in_words_and_keeps_its_numbers(photo, clean, scrap):
    faces = jaxface.analyze(behind(photo, clean, scrap))
    assert (faces.mouth_state_names, faces.expression_names) == (["hidden"], ["unclear"])
    [cells] = (record.cells for record in faces.records())
    assert (cells["mouth_state"], cells["expression"]) == ("hidden", "unclear")
    assert cells["mouth_visible"] < 0.2
    assert faces.mouth_state[0] in (0, 1, 2)
    assert faces.expression_probs.sum() == pytest.approx(1, abs=1e-4)


def test_a_mouth_that_is_blurred_grey_or_beside_a_cover_is_visible(photo, clean):
    photos = [photo, cv2.GaussianBlur(photo, (0, 0), 2.5), photo.mean(axis=2) / 255, behind(photo, clean, SUIT, 30)]
    assert [faces.expression_names for faces in map(jaxface.analyze, photos)] == [["happiness"]] * 4


def test_a_mouth_on_a_tight_grey_thumbnail_is_visible(photo, clean):
    """The pictures end just below the lips."""
    bottom, grey = round(float(clean.landmarks[0, 57, 1])), cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY)
    crops = [grey[bottom + below - 110 : bottom + below, 170:280] for below in (4, 8, 16)]
    thumbnails = [cv2.resize(crop, (48, 48), interpolation=cv2.INTER_AREA) for crop in crops]
    assert [faces.expression_names for faces in map(jaxface.analyze, thumbnails)] == [["happiness"]] * 3


def test_the_heads_that_give_words_keep_the_one_that_withholds_them():
    model = jaxface.load()
    assert [list(model.only(name).heads) for name in ("mouth", "expression")] == [
        ["mouth", "visibility"],
        ["expression", "visibility"],
    ]


def test_the_shipped_network_agrees_with_the_training_targets(clean, photo, rng):
    face = LabelledFace(SAMPLE_PHOTO, "astronaut", clean.landmarks[0])
    [mouth] = samples.found_mouths(photos := samples.as_photos([face]))
    scraps = list(samples.faceless_scraps(photos))
    lender = samples.Mouth("", scraps[0], mouth.points, 100, 0, visible=False)
    batch = VisibilityTask(VisibilityConfig(), [(1, [mouth])], [], scraps, [lender]).batch(rng, 128)
    seen = predict(jaxface.load().networks.visibility, batch["image"]) > 0
    assert 0.1 < np.mean(batch["visible"] == 0) < 0.4
    assert seen[batch["visible"] == 1].mean() > 0.9
    assert seen[batch["visible"] == 0].mean() < 0.2


def test_one_of_four_mouths_in_a_clip_is_hidden(data):
    """It is lost in the dark lower half of a face 24 pixels wide. A fifth face is behind a phone."""
    frames = list(jaxface.analyze_video(Path(data, "media", "group_indoor.mp4")))
    states = {}
    for frame in frames:
        for number, state in zip(frame.ids, frame.faces.mouth_state_names, strict=True):
            states.setdefault(number, []).append(state == "hidden")
    *clear, dark = sorted(np.mean(calls) for calls in states.values() if len(calls) > 30)
    assert (len(clear), dark > 0.75) == (3, True)
    assert max(clear) < 0.1
