"""Taking faces up and looking back, with a face whose score in each frame is given."""

from types import SimpleNamespace

import numpy as np
import pytest

from jaxface import ops
from jaxface.io.video_reader import VideoFrame
from jaxface.stages.steps import Candidates, Measurement
from jaxface.video.following import Follower, Shot
from jaxface.video.looking_back import look_back
from jaxface.video.lookout import Lookout


class Scripted:
    """An analyzer that sees one face, whose score in percent is the first pixel."""

    def __init__(self, min_score=0.5):
        self.model, self.searches = SimpleNamespace(min_score=min_score), 0

    def detect(self, photos):
        self.searches += 1
        return [Candidates(ops.View(np.full((1, 2), 50.0), np.full(1, 40.0), np.array([[0.0, 1]])), np.ones(1))]

    def measure(self, faces):
        return [Measurement(None, None, view, None, {}, {}, 15, 1, image[0, 0, 0] / 100) for image, view, _ in faces]

    def rescored(self, face, score):
        return face

    def rank(self, boxes, scores, min_score):
        return [0]


def rows(analyzer, percents, cut=False):
    """The frames with a face. The detector is due in every fourth."""
    follower, tracked = Follower(analyzer), []
    for index, percent in enumerate(percents):
        frame = VideoFrame(index / 30, np.full((100, 100, 3), 128, np.uint8), number=index)
        frame.pixels[0, 0] = percent
        shot = Shot(frame, None if index % 4 else analyzer.detect([frame.pixels])[0], cut)
        tracked.append([(frame, follower.step(shot, {}))])
    return [frame.number for group in look_back(analyzer, tracked) for frame, faces in group if faces]


@pytest.mark.parametrize(
    ("min_score", "percents", "expected"),
    [
        pytest.param(0.5, [0, 0, 90, 90, 90, 0], [2, 3, 4], id="from its first frame"),
        pytest.param(0.5, [0, 55, 55, 55, 55, 55, 55, 0], [1, 2, 3, 4, 5, 6], id="doubtful, but there to stay"),
        pytest.param(0.5, [60, 60, 40, 40] * 3, [], id="a false box that comes and goes"),
        pytest.param(0.5, [55, 55, 55, 40, 40], [0, 1, 2], id="never sure, so kept no longer than in photos"),
        pytest.param(0.5, [90, 40, 35, 25, 40], [0, 1, 2], id="once sure, so kept"),
        pytest.param(0.5, [90, 0, 55, 0, 0, 0, 55], [0, 2, 6], id="a known face flickers between detections"),
        pytest.param(0.9, [85] * 6, [], id="below a high min_score"),
        pytest.param(0.9, [97, 85, 75], [0, 1], id="kept at a high min_score"),
        pytest.param(0.2, [35, 15, 5], [0, 1], id="a low min_score"),
    ],
)
def test_which_frames_have_a_row(min_score, percents, expected):
    assert rows(Scripted(min_score), percents) == expected


def test_a_cut_is_judged_as_a_photo():
    assert (rows(Scripted(), [55, 0], cut=True), rows(Scripted(), [55, 0])) == ([0], [])


def test_a_steady_face_costs_no_further_detections():
    assert len(rows(analyzer := Scripted(), [90] * 12)) == 12
    assert analyzer.searches == 3


@pytest.mark.parametrize(("shape", "rate", "most"), [((2160, 3840), 60, 6), ((90, 160), 30, 34), ((90, 160), 1e9, 300)])
def test_few_frames_are_held(shape, rate, most):
    pixels = np.broadcast_to(np.uint8(0), (*shape, 3))
    groups = list(look_back(Scripted(), ([(VideoFrame(i / rate, pixels, number=i), {})] for i in range(400))))
    assert 4 <= sum(map(len, groups[400:])) <= most
    assert [frame.number for group in groups for frame, _ in group] == list(range(400))


def test_the_lookout_passes_over_a_pan_but_not_a_small_newcomer_or_a_cut(photo):
    lookout, pan = Lookout(), [photo[:280, 3 * i : 3 * i + 480].copy() for i in range(7)]
    pan[5][100:130, 300:330] = photo[80:170:3, 180:270:3]
    pan[6] = photo[230:510, :480]
    seen = [lookout.see(image, index / 30) for index, image in enumerate(pan)]
    assert [due for due, _ in seen] == [True, False, False, False, True, True, True]
    assert [cut for _, cut in seen] == [False] * 6 + [True]
