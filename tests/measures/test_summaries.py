import json
import tracemalloc

import numpy as np
import pytest
from signals import busy, closing, during, track, write_rows

from jaxface.measures.summaries import summarize

TIMES = np.arange(300) / 30


@pytest.fixture
def summary(tmp_path):
    return lambda rows, **options: summarize(write_rows(tmp_path / "a.csv", rows), **options)


@pytest.mark.parametrize("rate", [15, 30, 60, "variable"])
def test_each_measure_at_any_frame_rate(summary, rng, rate):
    times = np.r_[0, np.cumsum(rng.choice([1 / 60, 1 / 15], 400))] if rate == "variable" else np.arange(600) / rate
    times = times[times < 10]
    [row] = summary(track(times, **busy(times)))
    assert [row[name] for name in ("frames", "blinks", "smiles", "nods", "shakes")] == [len(times), 3, 1, 1, 1]
    seconds = {"seen_s": 10, "eyes_seen_s": 10, "eyes_shut_s": 1.3, "mouth_moving_s": 2, "smile_s": 2}
    for name, expected in (seconds | {"looking_at_camera_s": 4}).items():
        assert row[name] == pytest.approx(expected, abs=0.2), name
    assert (row["blinks_per_min"], row["blink_mean_s"]) == (pytest.approx(18, abs=0.2), pytest.approx(0.22, abs=0.05))


def test_events_are_in_order_of_time(summary):
    events = summary(track(TIMES, **busy(TIMES)), events=True)
    expected = [
        *(("looking_at_camera", 0, 4), ("blink", 1, 1.25), ("nod", 1.1, 1.95), ("mouth_moving", 2, 4)),
        *(("blink", 3, 3.25), ("eyes_shut", 5.1, 6.1), ("smile", 6, 8), ("shake", 7, 8.5), ("blink", 8, 8.25)),
    ]
    assert [event["event"] for event in events] == [kind for kind, *_ in expected]
    np.testing.assert_allclose([(e["start_s"], e["end_s"]) for e in events], [e[1:] for e in expected], atol=0.11)


@pytest.mark.parametrize(
    "pose",
    [
        pytest.param({"pitch_deg": -20.0 * during(TIMES, 2, 4)}, id="looking down for a while"),
        pytest.param({"yaw_deg": np.interp(TIMES, [2, 2.3, 2.6], [0, 30, 0])}, id="a glance aside"),
        pytest.param({"pitch_deg": 8.0 * (np.arange(300) % 4 < 2)}, id="flicker"),
        pytest.param({"yaw_deg": 40 * np.sin(1.5 * TIMES)}, id="looking around"),
        pytest.param({name: 8 * np.sin(9 * TIMES) for name in ("yaw_deg", "pitch_deg")}, id="both axes at once"),
    ],
)
def test_other_movements_are_no_nods_or_shakes(summary, rng, pose):
    pose = {name: pose.get(name, 0) + rng.normal(0, 0.5, 300) for name in ("yaw_deg", "pitch_deg")}
    [row] = summary(track(TIMES, **pose, mouth_ratio=0.5 + rng.normal(0, 0.01, 300)))
    assert (row["nods"], row["shakes"], row["mouth_moving_s"]) == (0, 0, 0)


@pytest.mark.parametrize("roll", [-94, 88])
def test_a_nod_in_a_sideways_clip_is_a_nod(summary, roll):
    upright = busy(TIMES)
    events = summary(
        track(TIMES, yaw_deg=upright["pitch_deg"], pitch_deg=upright["yaw_deg"], roll_deg=roll), events=True
    )
    assert [event["event"] for event in events] == ["nod", "shake"]


def test_time_that_a_face_was_not_seen_is_not_counted(summary):
    rows = track(TIMES, gaze_yaw_deg=0.0, gaze_pitch_deg=0.0)
    [row] = summary([rows[0], *rows[30:100], *rows[103:150], *rows[240:]])
    assert (row["start_s"], row["end_s"], row["seen_s"]) == (0, 10, round(178 / 30, 3))
    assert row["looking_at_camera_s"] == pytest.approx(177 / 30, abs=1e-3)
    assert summary(track(TIMES + 60 * (TIMES > 5)))[0]["seen_s"] == 10
    assert [row["seen_s"] for row in summary(rows + track(TIMES[:1], face=1))] == [10, 0.033]


def test_every_nth_frame_gives_times_but_not_what_falls_between_frames(summary):
    rows = track(TIMES, **busy(TIMES))[::6]
    [row] = summary(rows)
    assert (row["seen_s"], row["smile_s"], row["blinks"], row["nods"]) == (10, 2, None, None)
    assert {event["event"] for event in summary(rows, events=True)} == {"looking_at_camera", "eyes_shut", "smile"}


def test_hidden_parts_and_missing_columns_give_empty_cells(summary):
    signals = busy(TIMES)
    [old] = summary(track(TIMES, **{name: signals[name] for name in list(signals)[:4]}))
    assert [old[name] for name in ("blinks", "eyes_shut_s", "looking_at_camera_s")] == [None] * 3
    assert (old["nods"], old["smiles"], old["smile_s"]) == (1, 1, 1)
    hidden = {name: np.where(TIMES < 4.5, np.nan, signals[name]) for name in ("eye_left_open", "eye_right_open")}
    [row] = summary(track(TIMES, **signals | hidden, mouth_visible=0.1))
    assert (row["eyes_seen_s"], row["blinks"], row["blinks_per_min"]) == (5.5, 1, round(60 / 5.5, 3))
    assert [row[name] for name in ("mouth_seen_s", "mouth_moving_s", "smiles")] == [None] * 3


def test_a_brief_cover_is_bridged_but_not_counted(summary):
    seen = np.where(during(TIMES, 3, 3.2), np.nan, 1.0)
    signals = {"p_happiness": 1.0, "eye_left_open": seen, "gaze_yaw_deg": seen, "gaze_pitch_deg": seen}
    [row] = summary(track(TIMES, **signals, mouth_ratio=np.sin(9 * TIMES) ** 2, mouth_visible=np.nan_to_num(seen)))
    assert (row["smiles"], row["smile_s"], row["looking_at_camera_s"], row["mouth_seen_s"]) == (1, 9.8, 9.8, 9.8)
    assert 9.5 < row["mouth_moving_s"] <= 9.8


@pytest.fixture
def mixed():
    """Two faces of one video, one of another, a frame without a face and a photo."""
    rows = track(TIMES, **busy(TIMES)) + track(TIMES, face=1, **busy(TIMES + 2))
    rows.sort(key=lambda row: row["frame"])
    rows += track(TIMES, source='b, "2".mp4', **busy(TIMES + 4))
    nobody = dict.fromkeys(rows[0]) | {"source": "a.mp4", "frame": 300, "time_s": 10.0, "status": "no_face"}
    return [*rows, nobody, rows[0] | {"source": "c.jpg", "time_s": None}]


@pytest.mark.parametrize("events", [False, True])
def test_tracks_do_not_mix_in_whatever_order_they_stand(summary, mixed, tmp_path, events):
    expected = summary(mixed, events=events)
    assert events or [(row["source"][0], row["face"], row["blinks"]) for row in expected] == [
        ("a", 0, 3),
        ("a", 1, 2),
        ("b", 0, 1),
    ]
    for key in (lambda row: row["frame"], lambda row: -(row["face"] or 0)):
        assert summary(sorted(mixed, key=key), events=events) == expected
    (lines := tmp_path / "a.jsonl").write_text("".join(json.dumps(row) + "\n" for row in mixed))
    assert summarize(lines, events=events) == expected


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: "\ufeffWave 2\n\n" + text.upper().replace("A.MP4", "a.mp4").replace("\n", "\n,,\n"),
        lambda text: text.replace(",", ";").replace(".", ",").replace("a,mp4", "a.mp4"),
        lambda text: text.replace(",ok,0,", ",ok,0.0,").replace(",,", ",NA,"),
    ],
)
def test_a_table_saved_again_gives_the_same(tmp_path, resave):
    path = write_rows(tmp_path / "a.csv", track(TIMES, roll_deg=np.nan, **busy(TIMES) | {"gaze_pitch_deg": np.nan}))
    expected = summarize(path)
    path.write_text(resave(path.read_text()), encoding="utf-8")
    assert summarize(path) == expected


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda rows: rows[::-1], "line 3: face 0 of a.mp4 has frame 298 after frame 299; sort the table by frame"),
        (lambda rows: [row | {"eye_left_open": 1} for row in rows], "as after --no-track"),
        (lambda rows: rows[:5] + rows[4:], "line 7: .* frame 4 twice"),
        (lambda rows: [row | {"time_s": round(row["time_s"], 1)} for row in rows], "were the times rounded"),
        (lambda rows: [row | {"frame": row["frame"] + 0.5} for row in rows], "frame is '0.5', not a whole number"),
        (lambda rows: [row | {"time_s": None} for row in rows], "no faces from a video"),
    ],
)
def test_a_spoilt_table_names_the_cause(summary, spoil, cause):
    with pytest.raises(ValueError, match=cause):
        summary(spoil(track(TIMES, yaw_deg=0.0)))


def test_memory_does_not_grow_with_a_track(tmp_path):
    peaks = []
    for seconds in (20, 200):
        times = np.arange(30 * seconds) / 30
        path = write_rows(
            tmp_path / "a.csv", track(times, **busy(times % 10) | {"eye_left_open": closing(times % 2, 1)})
        )
        tracemalloc.start()
        assert summarize(path)[0]["seen_s"] == seconds
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]
