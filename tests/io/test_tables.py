import csv
import json
import resource
from contextlib import closing

import numpy as np
import pytest

from jaxface.io.plots import plot_series, read_series
from jaxface.io.results import FaceRecord, FrameRecord
from jaxface.io.table_writer import TableWriter

COLUMNS = ("yaw_deg", "pitch_deg", "roll_deg", "mouth_state", "mouth_ratio", "expression", "p_neutral", "p_happiness")


def record(source="a.mp4", frame=0, ids=(0,)):
    cells = dict(zip(COLUMNS, (frame + 0.5, -2.0, 3.0, "open", 0.4, "neutral", 0.7, 0.3), strict=True))
    faces = [
        FaceRecord(i, 0.9, np.arange(4.0), np.arange(136.0).reshape(68, 2) + 0.25, np.full(68, 0.5), cells) for i in ids
    ]
    return FrameRecord(source, frame, frame / 30, faces)


def written(path, *records):
    with closing(TableWriter(path, COLUMNS)) as writer:
        for each in records:
            writer.write(each)
    return path


def read(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_csv_and_json_lines_hold_the_same_rows(tmp_path):
    records = (record('ü, "顔"\n.mp4', ids=(0, 3)), record(frame=1, ids=()), FrameRecord("b.jpg", error="it is empty"))
    rows = read(written(tmp_path / "a.CSV", *records))
    objects = [json.loads(line) for line in written(tmp_path / "a.jsonl", *records).read_text().splitlines()]
    assert rows == [{name: "" if value is None else str(value) for name, value in o.items()} for o in objects]
    assert [(o["status"], o["face"], o["error"]) for o in objects] == [
        ("ok", 0, None),
        ("ok", 3, None),
        ("no_face", None, None),
        ("error", None, "it is empty"),
    ]
    first = objects[0]
    assert (first["source"], first["x_1"], first["y_1"], first["p_happiness"]) == (records[0].source, 2.25, 3.25, 0.3)


@pytest.mark.parametrize("name", ["=1+1.jpg", "+a.jpg", "-a.jpg", "@a.jpg", "\t=a.jpg"])
def test_a_name_like_a_formula_stays_text_and_a_path(tmp_path, name):
    assert read(written(tmp_path / "a.csv", record(name)))[0]["source"] == "./" + name


def test_an_earlier_file_stays_until_something_is_analysed(tmp_path):
    (path := tmp_path / "a.csv").write_text("earlier")
    path.chmod(0o600)
    failure = FrameRecord("b.jpg", error="it is empty")
    assert written(path, failure).read_text() == "earlier"
    assert [row["status"] for row in read(written(path, failure, record()))] == ["error", "ok"]
    assert path.stat().st_mode & 0o777 == 0o600
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(("room", "frames"), [(500, None), (7500, 2)])
def test_a_full_disk_leaves_whole_frames_or_the_earlier_file(tmp_path, room, frames):
    (path := tmp_path / "a.csv").write_text("earlier")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            written(path, *(record(frame=i, ids=(0, 1)) for i in range(9)))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert list(tmp_path.iterdir()) == [path]
    if frames is None:
        assert path.read_text() == "earlier"
    else:
        assert [(row["y_67"], row["conf_67"]) for row in read(path)] == [("135.25", "0.5")] * 2 * frames


@pytest.fixture
def table(tmp_path):
    return written(tmp_path / "a.csv", *(record(frame=i, ids=(0,) if i == 2 else (0, 1)) for i in range(5)))


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace(",", "\t"),
        lambda text: text.replace(",", ";").replace(".", ",").replace("a,mp4", "a.mp4"),
        lambda text: "My study, wave 2\n\n" + text,
        lambda text: text.replace("\n", "\n\n,,,\n"),
        lambda text: text.upper().replace("A.MP4", "a.mp4"),
        lambda text: text.replace(",", " , "),
        lambda text: "".join('"' + line.replace(",", '","') + '"\r' for line in text.splitlines()),
    ],
)
def test_a_table_saved_another_way_reads_the_same(table, resave):
    expected = read_series(table)
    table.write_text(resave(table.read_text()), encoding="utf-8")
    assert read_series(table) == expected


def test_json_lines_read_the_same(tmp_path):
    assert read_series(written(tmp_path / "a.jsonl", record())) == read_series(written(tmp_path / "a.csv", record()))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda text: text.replace("time_s", "time").encode(), "columns time_s"),
        (lambda text: text.replace(",1.5,", ",n/a,").encode(), "line 4: yaw_deg is 'n/a'"),
        (lambda text: text.encode("utf-16"), "UTF-16"),
        (lambda text: text.splitlines()[0].encode(), "no faces from a video"),
    ],
)
def test_a_spoilt_table_names_the_cause(table, spoil, cause):
    table.write_bytes(spoil(table.read_text()))
    with pytest.raises(ValueError, match=cause):
        read_series(table)


def test_a_plots_lines_break_where_the_face_was_hidden(table):
    always, hidden = (plot_series(series).axes[0].lines[0].get_ydata() for series in read_series(table))
    np.testing.assert_array_equal(always, [0.5, 1.5, 2.5, 3.5, 4.5])
    np.testing.assert_array_equal(hidden, [0.5, 1.5, np.nan, 3.5, 4.5])
