import csv
import json
from pathlib import Path

import numpy as np
import pytest
from signals import busy, track, write_rows

import jaxface
from jaxface.cli import SAMPLE_PHOTO
from jaxface.cli.plot import picture_names
from jaxface.io.plots import plot_series, read_series

TIMES = np.arange(300) / 30


@pytest.fixture
def table():
    return write_rows(Path("a.csv"), track(TIMES, source="=$a$.mp4", **busy(TIMES), blink=1.0 * (TIMES % 5 < 0.2)))


def test_a_summary_is_printed_or_written(run, table):
    code, out, _ = run("summarize", table)
    assert (code, dict(zip(*map(str.split, out.splitlines()), strict=True))["blinks"]) == (0, "3")
    assert run("summarize", table, "-o", "new/b.jsonl")[:2] == (0, "")
    assert [json.loads(Path("new/b.jsonl").read_text())] == jaxface.summarize(table)
    assert run("summarize", table, "--events", "-o", "c.csv")[0] == 0
    rows = list(csv.DictReader(Path("c.csv").read_text().splitlines()))
    assert (len(rows), rows[0]["source"], rows[1]["event"]) == (9, "./=$a$.mp4", "blink")


def test_no_events_leave_a_header(run):
    assert run("summarize", write_rows(Path("a.csv"), track(TIMES)), "--events", "-o", "b.csv")[0] == 0
    assert Path("b.csv").read_text().split() == ["source,face,event,start_s,end_s,duration_s"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("summarize", "a.csv", "-o", "link.csv"), "would overwrite the input"),
        (("summarize", "a.csv", "-o", "b.xlsx"), "ends in .csv or .jsonl"),
        (("plot", "a.csv", "--panels", "eyes,ears"), "got eyes,ears"),
        (("plot", "a.csv", "-o", "b.pdf", "--format", "svg"), "--format is svg"),
    ],
)
def test_mistakes_are_refused(run, table, arguments, cause):
    before = table.read_bytes()
    Path("link.csv").symlink_to(table)
    code, _, err = run(*arguments)
    assert (code, cause in err, table.read_bytes()) == (2, True, before)


def test_plots_for_a_paper_keep_their_text(run, table):
    assert run("plot", table, "--format", "svg", "--panels", "eyes,blendshapes")[:2] == (0, "a-plots/=$a$.face0.svg\n")
    svg = Path("a-plots/=$a$.face0.svg").read_text()
    assert all(f">{text}<" in svg for text in ("=$a$.mp4, face 0", "blink", "mouth smile left"))
    assert "head pose" not in svg
    assert run("plot", table, "-o", "b.pdf")[0] == 0
    assert b"/FontFile2" in Path("b.pdf").read_bytes()


def test_a_plot_shows_what_the_table_has():
    eyes = np.where(TIMES < 5, np.nan, 1)
    rows = track(TIMES, mouth_ratio=0.3, mouth_visible=0.1, eye_left_open=eyes, blink=1.0 * (TIMES % 5 < 0.2))[::3]
    eyes_panel, mouth_panel = plot_series(*read_series(write_rows(Path("a.csv"), rows))).axes
    np.testing.assert_array_equal(eyes_panel.lines[0].get_ydata(), eyes[::3])
    assert (list(eyes_panel.lines[1].get_xdata()), mouth_panel.texts[0].get_text()) == ([0, 5], "not seen")


def test_pictures_are_named_by_what_tells_their_videos_apart():
    many = picture_names(f"/study/p{index}/video.mp4" for index in range(250))
    assert many == {f"/study/p{index}/video.mp4": f"p{index}_video" for index in range(250)}
    names = {"x/alone.mp4": "alone", "x/a.mp4": "a.mp4", "x/a.mov": "a.mov", "C:\\p\\b.avi": "p_b", "../q/b.avi": "q_b"}
    assert picture_names(names) == names
    awkward = picture_names(["a/b_c.mp4", "a_b/c.mp4", "x/c.mp4", "A_B_C.mp4", "d/" * 200 + "c.mp4", "a/b/c.mp4"])
    assert len({name.casefold() for name in awkward.values()}) == 6
    assert max(map(len, awkward.values())) <= 200


def test_real_blinks_are_in_the_table_and_the_summary(run, data):
    assert run("analyze", data / "media" / "carphone.mp4", SAMPLE_PHOTO, "-o", "a.csv")[0] == 0
    *frames, still = csv.DictReader(Path("a.csv").read_text().splitlines())
    marks = [int(row["blink"]) for row in frames]
    assert (marks[42], marks[92], marks[112], np.diff(marks).clip(0).sum(), still["blink"]) == (1, 1, 1, 3, "")
    assert [row["blinks"] for row in jaxface.summarize("a.csv")] == [3]
