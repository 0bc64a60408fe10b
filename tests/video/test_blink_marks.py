from fractions import Fraction

import numpy as np
from signals import closing, track, write_rows

import jaxface
from jaxface.video.blink_marks import EYES, BlinkMarker

TIMES = np.arange(180) / 30
COLUMNS = tuple(jaxface.Column(name, (name,), digits=4, shown_if="seen") for name in EYES)


def frames(eyes, seen=1.0):
    """Of faces whose eyes are (frames, faces). NaN is a face that is not there."""
    for index, row in enumerate(eyes):
        ids = np.flatnonzero(~np.isnan(row))
        outputs = {**dict.fromkeys(EYES, row[ids]), "seen": np.full(len(ids), seen)}
        blank = np.ones(len(ids))
        faces = jaxface.Faces(blank, blank, blank, blank, outputs, blank > 0, np.False_, COLUMNS)
        yield jaxface.Frame(index, TIMES[index], faces, ids, None, Fraction(1))


def marked(frames, face):
    return [frame.index for frame in frames if frame.faces.outputs["blink"][frame.ids == face].any()]


def test_every_frame_of_each_faces_blinks_is_marked_as_the_summary_has_them(tmp_path):
    first, second = closing(TIMES, 1, 5.7) * closing(TIMES, 2, shut_s=2), closing(TIMES, 1.1, 4.4)
    eyes = np.column_stack([first, np.where(TIMES > 4.5, np.nan, second)])
    done = list(BlinkMarker().held_back(frames(eyes)))
    assert [frame.index for frame in done] == list(range(180))
    assert (marked(done, 0), marked(done, 1)) == ([*range(31, 38), *range(172, 179)], [*range(34, 41)])
    table = write_rows(tmp_path / "a.csv", track(TIMES, **dict.fromkeys(EYES, first)))
    blinks = [event for event in jaxface.summarize(table, events=True) if event["event"] == "blink"]
    assert [(round(30 * each["start_s"]), round(30 * each["end_s"])) for each in blinks] == [(31, 38), (172, 179)]
    assert not marked(BlinkMarker().held_back(frames(eyes, seen=0.0)), 0)


def test_frames_wait_only_while_a_blink_is_possible():
    taken, waits = [], []
    source = (taken.append(frame) or frame for frame in frames(closing(TIMES, 1, shut_s=4)[:, None]))
    for frame in BlinkMarker().held_back(source):
        waits.append(len(taken) - 1 - frame.index)
    assert max(waits[:30] + waits[75:]) == 0
    assert 15 < max(waits) <= 31


def test_a_guess_is_given_at_once():
    marker = BlinkMarker()
    assert marked(map(marker.at_once, frames(closing(TIMES, 1)[:, None])), 0) == list(range(32, 38))
