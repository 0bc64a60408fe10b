import csv
import json
import os
from pathlib import Path

import jax
import numpy as np
import pytest
from PIL import Image
from scenes import head, other_head, scene, write_clip

import jaxface
from jaxface.cli.analyze import _Tally
from jaxface.io.video_reader import read_video

ODD = os.fsdecode(b'in/=b, "\xe9"\n.png')


@pytest.fixture
def stopped(run, monkeypatch):
    """Runs the command, with a Ctrl-C after so many photos or frames."""

    def stopped(after, *arguments):
        add, seen = _Tally.add, []

        def add_or_stop(tally, record):
            add(tally, record)
            seen.append(record)
            if len(seen) == after:
                raise KeyboardInterrupt

        with monkeypatch.context() as patch:
            patch.setattr(_Tally, "add", add_or_stop)
            status, _, messages = run("analyze", *arguments)
        assert (status, "--resume" in messages) == (130, True)

    return stopped


@pytest.fixture
def photos(photo):
    two = Image.fromarray(scene((head(photo), 20, 30), (other_head(photo), 300, 30)))
    Path("in").mkdir()
    Path("in/0.jpg").write_text("no photo")
    two.save(ODD)
    two.save("in/pages.tif", save_all=True, append_images=[Image.fromarray(scene()), two])
    two.save("in/z.png")


def keys(name):
    with Path(name).open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file) if name.endswith(".csv") else map(json.loads, file))
    assert all(row["conf_67"] for row in rows if row["status"] == "ok")
    return [tuple(row[key] for key in ("source", "frame", "time_s", "status", "face")) for row in rows]


def files(folder):
    return sorted(str(path.relative_to(folder)) for path in Path(folder).rglob("*") if path.is_file())


@pytest.mark.parametrize("name", ["faces.csv", "faces.jsonl"])
def test_photos_and_pages_go_on_from_wherever_the_table_was_cut(run, photos, name):
    assert run("analyze", "in", "-o", name, "--resume")[0] == 1
    whole, table = keys(name), Path(name).read_bytes()
    assert len(whole) == 10
    ends = [place + 1 for place, byte in enumerate(table) if byte == ord("\n")]
    note = Path(f".{name}.run").read_bytes()
    for size in [9, *ends[:-1], ends[3] + 40, len(table) - 1]:
        Path(name).write_bytes(table[:size])
        Path(f".{name}.run").write_bytes(note)
        status, _, messages = run("analyze", "in", "-o", name, "--resume")
        assert (status, keys(name)) == (1, whole), size
        assert "8 face rows from 4 files; 1 error" in messages
    table = Path(name).read_bytes()
    status, _, messages = run("analyze", "in", "-o", name, "--resume")
    assert (status, "Nothing is left" in messages, Path(name).read_bytes()) == (1, True, table)


def test_an_unfinished_table_is_neither_replaced_nor_mixed_with_other_results(run, stopped, photos):
    jaxface.save(model := jaxface.load(), "model")
    command = ["in", "-o", "faces.csv", "--model", "model"]
    stopped(3, *command)
    table = Path("faces.csv").read_bytes()

    def refused(cause, *more):
        before = Path("faces.csv").read_bytes()
        status, _, messages = run("analyze", *command, *more)
        assert (status, cause in messages, Path("faces.csv").read_bytes()) == (2, True, before), messages

    refused("unfinished run; add --resume")
    refused("--min-score was not given and is now 0.9", "--resume", "--min-score", 0.9)
    refused("--largest was off and is now on", "--resume", "--largest")
    Path("faces.csv").write_bytes(table.replace(b"in/0.jpg", b"in/1.jpg"))
    refused("row 2 is not as the run wrote it", "--resume")
    Path("faces.csv").write_bytes(table)
    jaxface.save(jax.tree.map(lambda leaf: np.asarray(leaf) * 2, model), "model")
    refused("other weights", "--resume")
    os.utime("in/z.png", (0, 0))
    refused("inputs have changed", "--resume")
    Path(".faces.csv.run").write_text('{"settings": ')
    refused("settings are unknown", "--resume")


def test_a_clip_goes_on_with_its_ids_its_drawing_and_its_crops(run, stopped, photo):
    # One person comes and goes long before the stop, the second stays through it, and a third comes after it.
    first, second = (head(photo), 20, 30), (other_head(photo), 300, 30)
    people = [[first]] * 2 + [[first, second]] * 2 + [[second]] * 30 + [[first, second]] * 4
    write_clip("clip.mp4", [scene(*each) for each in people], 400 * np.arange(len(people)))
    options = {name: ["clip.mp4", "-o", f"{name}.csv", "--draw", name, "--crops", name] for name in ("whole", "parts")}
    run("analyze", *options["whole"])
    assert {key[-1] for key in keys("whole.csv")} == {"0", "1", "2"}

    stopped(30, *options["parts"])
    assert len(list(read_video(Path("parts/clip.faces.mp4")))) == 30
    stopped(7, *options["parts"], "--resume")
    Path("parts.csv").write_bytes(Path("parts.csv").read_bytes()[:-100])
    assert run("analyze", *options["parts"], "--resume")[0] == 0
    assert keys("parts.csv") == keys("whole.csv")
    assert files("parts") == files("whole")
    for a, b in zip(*(read_video(Path(name, "clip.faces.mp4")) for name in options), strict=True):
        assert a.time_s == b.time_s
        assert np.abs(a.pixels - b.pixels.astype(int)).mean() < 1.5


def test_the_error_of_a_clip_cut_short_is_not_doubled(run, stopped, photo):
    path = write_clip(Path("a.avi"), [scene((head(photo), 20, 30))] * 12, codec="mjpeg")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 16 // 25])
    run("analyze", path, "--every", 2, "--no-track", "-o", "whole.csv")
    stopped(len(keys("whole.csv")), path, "--every", 2, "--no-track", "-o", "parts.csv")
    assert run("analyze", path, "--every", 2, "--no-track", "-o", "parts.csv", "--resume")[0] == 1
    assert keys("parts.csv") == keys("whole.csv")
