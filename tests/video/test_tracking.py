import numpy as np
import pytest
from scenes import CORNERS, head, other_head, scene, write_clip

import jaxface
from jaxface import ops
from jaxface.io.photos import read_photo
from jaxface.runtime.cutting import cut_window


@pytest.fixture
def track(tmp_path):
    def track(frames, times_ms=None, codec="libx264", **options):
        path = write_clip(tmp_path / "clip.mkv", frames, times_ms, codec=codec)
        results = list(jaxface.analyze_video(path, **options))
        assert [frame.index for frame in results] == list(range(len(frames)))
        return results

    return track


def ids(frames):
    return [frame.ids.tolist() for frame in frames]


def nose_x(frame):
    return dict(zip(frame.ids.tolist(), frame.faces.landmarks[:, 30, 0], strict=True))


@pytest.mark.parametrize("rate", [30, 10])
@pytest.mark.parametrize("entry", [7, 8, 9, 10])
def test_a_new_face_has_rows_from_its_first_frame_and_one_that_leaves_is_gone(track, photo, rate, entry):
    stays, enters = (head(photo), 20, 30), (other_head(photo), 300, 50)
    frames = [scene(stays)] * entry + [scene(stays, enters)] * 8 + [scene(enters)] * 2 + [scene()] * 2
    seen = ids(track(frames, np.round(np.arange(len(frames)) * 1000 / rate)))
    assert seen == [[0]] * entry + [[0, 1]] * 8 + [[1]] * 2 + [[]] * 2


@pytest.mark.parametrize("second", [other_head, head])
def test_ids_survive_a_crossing(track, photo, rng, second):
    lefts = np.linspace(10, 330, 50)
    scenes = np.array([scene((head(photo), x, 30), (second(photo)[:, 25:-25], 365 - x, 45)) for x in lefts])
    frames = track(np.clip(scenes + rng.integers(-1, 2, scenes.shape, np.int16), 0, 255).astype(np.uint8))
    start, end = nose_x(frames[0]), nose_x(frames[-1])
    rightward, leftward = sorted(start, key=start.get)
    assert {i for seen in ids(frames) for i in seen} == {0, 1}
    assert end[rightward] > 400
    assert end[leftward] < 120
    for frame, x in zip(frames, lefts, strict=True):
        assert nose_x(frame)[leftward] == pytest.approx(430 - x, abs=8)


@pytest.mark.parametrize("turns", [1, 2])
def test_a_clip_on_its_side_or_upside_down_has_its_true_roll(track, photo, clean, turns):
    frames = track([np.rot90(scene((head(photo), 50 + 3 * i, 30), size=(300, 300)), turns) for i in range(12)])
    assert ids(frames) == [[0]] * 12
    rolls = np.array([frame.faces.pose.roll_deg[0] for frame in frames]) + 90 * turns - clean.pose.roll_deg[0]
    np.testing.assert_allclose((rolls + 180) % 360, 180, atol=3)


def test_an_id_survives_ten_hidden_frames(track, photo):
    frames = [scene((head(photo), 50 + 4 * i, 30)) for i in range(30)]
    for frame in frames[8:18]:
        frame[20:260, 40:340] = 30
    seen = ids(track(frames))
    assert seen == [[0]] * 8 + [[]] * 10 + [[0]] * 12


@pytest.mark.parametrize("gap", [0, 5])
def test_another_person_in_the_same_place_gets_a_new_id(track, photo, gap):
    seen = ids(track([scene((head(photo), 90, 30))] * 6 + [scene()] * gap + [scene((other_head(photo), 90, 30))] * 8))
    assert seen == [[0]] * 6 + [[]] * gap + [[1]] * 8


def test_a_cut_leaves_no_ghost(track, photo):
    assert ids(track([photo[:256]] * 6 + [photo[256:]] * 6)) == [[0]] * 6 + [[]] * 6


def test_a_face_that_slides_out_leaves_no_ghost(track, photo):
    seen = ids(track([scene((head(photo), 280 + 8 * i, 30)) for i in range(35)]))
    assert seen[:12] == [[0]] * 12
    assert seen[24:] == [[]] * 11
    assert {i for found in seen for i in found} == {0}


def test_smoothing_calms_noise_and_can_be_turned_off(track, photo, rng):
    noisy = np.clip(head(photo) + rng.normal(0, 3, (30, 220, 180, 3)), 0, 255).astype(np.uint8)
    smooth, raw = (
        np.stack([f.faces.landmarks[0] for f in track(noisy, codec="ffv1", smooth=s)]) for s in (True, False)
    )
    calm, shaky = (np.linalg.norm(np.diff(shapes[:, CORNERS], axis=0), axis=-1).mean() for shapes in (smooth, raw))
    assert calm < shaky / 3
    np.testing.assert_allclose(smooth.mean(axis=0), raw.mean(axis=0), atol=0.5)


@pytest.mark.parametrize("jump", [6, 30, 70, 250])
def test_a_sudden_move_is_followed_within_two_frames(track, photo, jump):
    frames = track([scene((head(photo), 20, 30))] * 6 + [scene((head(photo), 20 + jump, 30))] * 3)
    assert ids(frames) == [[0]] * 9
    moved = frames[7].faces.landmarks[0, CORNERS] - frames[5].faces.landmarks[0, CORNERS]
    np.testing.assert_allclose(moved, [[jump, 0]] * 6, atol=1)


def test_a_real_clip_keeps_one_id_and_its_mouth_states_agree_with_its_points(data):
    frames = list(jaxface.analyze_video(data / "media" / "carphone.mp4"))
    assert ids(frames) == [[0]] * len(frames)
    assert len({frame.faces.mouth_state[0] for frame in frames}) > 1
    for frame in frames:
        assert ops.mouth_state(frame.faces.landmarks[0].round(3)) == frame.faces.mouth_state[0]


@pytest.fixture(scope="module")
def heads(data):
    """Five real people, each cut out at one size."""
    group = read_photo(data / "media" / "group5.jpg")
    boxes = jaxface.analyze(group).boxes
    sides = np.round(1.45 * (boxes[:, 3] - boxes[:, 1])).astype(int)
    origins = np.round((boxes[:, :2] + boxes[:, 2:] - sides[:, None]) / 2)
    return [cut_window(group, origin, side, 160)[:, 16:-16] for origin, side in zip(origins, sides, strict=True)]


@pytest.mark.parametrize("gap", [0, 10])
def test_real_people_who_take_turns_in_one_place_each_get_an_id(track, heads, gap):
    frames = track([frame for piece in heads for frame in [scene((piece, 100, 50))] * 7 + [scene()] * gap])
    assert ids(frames[6 :: 7 + gap]) == [[0], [1], [2], [3], [4]]


@pytest.mark.parametrize("first", range(5))
def test_real_people_keep_their_ids_through_a_crossing(track, heads, first):
    frames = track([scene((heads[first], x, 40), (heads[first - 1], 390 - x, 55)) for x in np.linspace(10, 380, 45)])
    start, end = nose_x(frames[0]), nose_x(frames[-1])
    assert {i for seen in ids(frames) for i in seen} == {0, 1}
    assert sorted(start, key=start.get) == sorted(end, key=end.get, reverse=True)


def test_a_shaky_clip_of_four_small_faces_has_four_tracks(data):
    """A fifth face is behind a phone, where the points fall apart in most frames."""
    rows = np.bincount([i for found in ids(jaxface.analyze_video(data / "media" / "group_indoor.mp4")) for i in found])
    assert (rows > 80).sum() == 4
    assert rows[rows <= 80].sum() < 20


def test_a_slow_drift_leaves_no_ripple_from_the_batches_of_frames(track, photo):
    frames = track([scene((head(photo), 20 + i, 30)) for i in range(40)], codec="ffv1", smooth=False)
    left = np.array([frame.faces.landmarks[0, CORNERS, 0].mean() - frame.index for frame in frames[16:]])
    assert np.ptp(left.reshape(-1, 4).mean(axis=0)) < 0.04


def test_a_tracker_fed_frame_by_frame_agrees_with_the_file(track, photo):
    frames = [scene((head(photo), 20 + 2 * i, 30)) for i in range(12)] + [scene()]
    tracker, buffer, fed = jaxface.Tracker(), np.zeros_like(frames[0]), []
    for index, pixels in enumerate(frames):
        buffer[:] = pixels
        fed.append(tracker.update(buffer, 100 + index / 30))
    assert (fed[3].index, fed[3].time_s, np.array_equal(fed[3].image, frames[3])) == (3, 100.1, True)
    for ours, theirs in zip(fed, track(frames, codec="ffv1"), strict=True):
        assert ours.ids.tolist() == theirs.ids.tolist()
        np.testing.assert_allclose(ours.faces.landmarks, theirs.faces.landmarks, atol=1)
    with pytest.raises(ValueError, match="backward"):
        tracker.update(buffer, 99)


def test_boxes_stand_in_for_the_detector(track, photo):
    frames, second = [scene((head(photo), 20, 30), (other_head(photo), 300, 50))] * 6, [[340, 100, 440, 220]]
    followed = track(frames, boxes=[[], second, [], [], second, []])
    assert ids(followed) == [[]] + [[0]] * 5
    assert all(nose_x(frame)[0] > 340 for frame in followed[1:])


def test_untracked_frames_are_photos(track, photo):
    one, other = (head(photo), 20, 30), (other_head(photo), 300, 50)
    scenes = [scene(one, other), scene(), scene(other), scene(one), scene(one, other)]
    frames = track(scenes, codec="ffv1", track=False)
    assert ids(frames) == [[0, 1], [], [0], [0], [0, 1]]
    for frame, faces in zip(frames, jaxface.analyze_many(scenes), strict=True):
        assert frame.faces.outputs.keys() == faces.outputs.keys()
        np.testing.assert_allclose(frame.faces.landmarks, faces.landmarks, atol=0.01)
    boxed = track(scenes[:2], track=False, boxes=[[[340, 100, 440, 220]], []])
    assert ids(boxed) == [[0], []]
    assert nose_x(boxed[0])[0] > 340


def test_a_time_lapse_has_a_face_in_every_frame_that_shows_one(track, photo):
    shown = [0, 1, 0, 0, 0, 0, 1, 1, 0, 1, 1, 1, 0]
    frames = track([scene(*[(head(photo), i * 137 % 340, i * 23 % 80)] * count) for i, count in enumerate(shown)])
    assert [len(frame.faces) for frame in frames] == shown


def test_a_file_looks_back_for_a_face_that_slid_in_and_a_tracker_cannot(track, photo):
    scenes = [scene((head(photo), 470 - 6 * i, 30)) for i in range(16)]
    tracker = jaxface.Tracker()
    fed = [len(tracker.update(image, index / 30).faces) for index, image in enumerate(scenes)]
    photos = [len(faces) for faces in jaxface.analyze_many(scenes)]
    found = [len(frame.faces) for frame in track(scenes, codec="ffv1")]
    assert 0 < photos.index(1) <= fed.index(1) < photos.index(1) + 6
    assert found.index(1) <= photos.index(1)
    assert sum(found) == len(found) - found.index(1) > sum(fed)
