import csv
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scenes import head, scene, write_clip

import jaxface
from jaxface import ops
from jaxface.cli import SAMPLE_PHOTO
from jaxface.io.video_reader import read_video
from jaxface.models.storage import SHIPPED

COMMAND = [sys.executable, "-m", "jaxface"]


def copies(*names):
    for path in map(Path, names):
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(SAMPLE_PHOTO, path)


def read(name="faces.csv"):
    with Path(name).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def shape(row):
    return np.array([[float(row[f"{axis}_{i}"]) for axis in "xy"] for i in range(68)])


def test_the_demo_prints_a_table_and_draws_on_the_face(run, photo, clean):
    status, table, _ = run("demo")
    assert status == 0
    assert all(word in table for word in ("astronaut.jpg", "yaw", "open", "happiness"))
    changed = np.abs(np.asarray(Image.open("out/astronaut.faces.jpg")).astype(int) - photo).max(axis=2) > 30
    x, y = clean.landmarks[0].round().astype(int).T
    assert changed[y, x].mean() > 0.7
    assert not changed[300:].any()


def test_a_folder_as_people_have_it(run, photo, clean):
    names = ["in/a/same.JPG", "in/b/same.JPG", "in/b/z, \"顔\" 'é' [bold].jpeg"]
    copies(*names)
    Image.fromarray(photo[300:]).save("in/b/nobody.png")
    Path("in/a/cut.jpg").write_bytes(SAMPLE_PHOTO.read_bytes()[:50_000])
    for name in (".DS_Store", "._same.JPG", "notes.txt", "empty.jpg"):
        Path("in", name).touch()
    status, _, messages = run("analyze", "in", "gone.jpg", "-o", "faces.csv", "--draw", "in/drawn")
    rows = {row["source"]: row for row in read()}
    assert status == 1
    assert {source: row["status"] for source, row in rows.items()} == {
        **dict.fromkeys(names, "ok"),
        **dict.fromkeys(["in/a/cut.jpg", "in/empty.jpg", "gone.jpg"], "error"),
        "in/b/nobody.png": "no_face",
    }
    assert "truncated" in rows["in/a/cut.jpg"]["error"]
    assert "passed over 3 other files" in messages
    for name in names:
        np.testing.assert_allclose(shape(rows[name]), clean.landmarks[0], atol=3e-3)
        assert (rows[name]["frame"], rows[name]["time_s"], rows[name]["face"]) == ("0", "", "0")
    assert len(list(Path("in/drawn").rglob("*.faces.jpg"))) == 4
    run("analyze", "in", "gone.jpg", "-o", "again.jsonl", "--draw", "in/drawn")
    assert [json.loads(line)["source"] for line in Path("again.jsonl").read_text().splitlines()] == list(rows)


def test_a_name_that_is_not_text_or_holds_escapes_is_shown_safely(run):
    copies(name := os.fsdecode(b"caf\xe9\x1b[2J.jpg"))
    status, table, _ = run("analyze", name)
    assert status == 0
    assert r"\x1b[2J.jpg" in table
    assert run("analyze", name, "-o", "faces.csv")[0] == 0
    assert read()[0]["status"] == "ok"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["gone.jpg"], "no such"),
        (["empty"], "no photos or videos"),
        (["a.jpg", "--draw", "a.jpg"], "must be a folder"),
        (["a.jpg", "faces.csv"], "overwrite the input"),
        (["a.jpg", "a.faces.jpg", "--draw", "."], "overwrite the input"),
        (["a.jpg", "-o", "a.faces.jpg"], ".csv or .jsonl"),
    ],
)
def test_a_run_that_fails_at_the_start_changes_nothing(run, arguments, cause):
    copies("a.jpg", "a.faces.jpg", "faces.csv")
    Path("empty").mkdir()
    status, _, messages = run("analyze", "-o", "faces.csv", *arguments)
    assert status != 0
    assert cause in messages
    assert {path.read_bytes() for path in Path().iterdir() if path.is_file()} == {SAMPLE_PHOTO.read_bytes()}


def test_damaged_weights_are_named_and_earlier_results_kept(run):
    Path("best.safetensors").write_bytes((SHIPPED / "expression.safetensors").read_bytes()[:9000])
    Path("faces.csv").write_text("earlier")
    status, _, messages = run("analyze", SAMPLE_PHOTO, "-o", "faces.csv", "--expression", ".")
    assert (status, Path("faces.csv").read_text()) == (2, "earlier")
    assert "best.safetensors is damaged" in messages


def test_a_video_gives_rows_a_drawing_and_plots(run, photo):
    frames = [scene((head(photo), 20 + 3 * i, 30)) for i in range(8)] + [scene()] * 3
    write_clip("clip.MOV", [np.rot90(frame, -1) for frame in frames], rotation=90)
    assert run("analyze", "clip.MOV", "-o", "faces.csv", "--draw", "drawn")[0] == 0
    rows = read()
    assert [(row["frame"], row["status"], row["face"]) for row in rows] == [
        (str(i), *(("ok", "0") if i < 8 else ("no_face", ""))) for i in range(11)
    ]
    for row in rows[:8]:
        assert float(row["time_s"]) == pytest.approx(int(row["frame"]) / 30, abs=1e-5)
        assert float(row["mouth_ratio"]) == pytest.approx(float(ops.mouth_ratio(shape(row))), abs=2e-4)
    drawn = zip(read_video(Path("drawn/clip.faces.mp4")), frames, strict=True)
    changed = np.array([np.abs(a.pixels - b.astype(int)) > 80 for a, b in drawn])
    assert [frame[20:].sum() > 500 for frame in changed] == [True] * 8 + [False] * 3
    assert changed[-1, :20].any(), "the frame and time"
    assert run("plot", "faces.csv")[:2] == (0, "faces-plots/clip.face0.png\n")
    assert np.asarray(Image.open("faces-plots/clip.face0.png")).std() > 0


def test_a_clip_cut_short_ends_in_an_error_row(run, photo):
    path = write_clip(Path("a.avi"), [scene((head(photo), 20, 30))] * 12, codec="mjpeg")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 16 // 25])
    assert run("analyze", path, SAMPLE_PHOTO, "-o", "faces.csv")[0] == 1
    *good, failure, after = read()
    assert [row["status"] for row in good] == ["ok"] * 7
    assert (failure["frame"], failure["status"], after["status"]) == ("7", "error", "ok")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_is_reported(run):
    Path("faces.csv").symlink_to("/dev/full")
    status, _, messages = run("analyze", SAMPLE_PHOTO, "-o", "faces.csv")
    assert status == 2
    assert "No space left on device; stopped before the first row" in messages


def test_a_running_command_holds_its_table_and_ends_cleanly_on_sigterm_and_compiled_code_is_kept(run, photo):
    write_clip("long.mp4", [head(photo)] * 3000)
    arguments = ["analyze", "long.mp4", "-o", "faces.csv", "--draw", "drawn"]
    with subprocess.Popen([*COMMAND, *arguments], stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not (Path("faces.csv").exists() and len(read()) > 20):
            time.sleep(0.02)
        second = run(*arguments, "--resume")
        process.terminate()
        messages = process.stderr.read()
    rows = read()
    assert (second[0], "another run is writing faces.csv" in second[2]) == (2, True)
    assert process.returncode == 143
    assert all(row["y_67"] for row in rows)
    assert f"stopped after frame {rows[-1]['frame']} " in messages
    assert "--resume" in messages
    assert os.listdir("drawn") == ["long.faces.mp4"]
    assert len(list(read_video(Path("drawn/long.faces.mp4")))) - len(rows) in (0, 1)
    assert any(Path(os.environ["JAX_COMPILATION_CACHE_DIR"]).glob("jaxface-measure-*"))


def test_help_imports_no_jax():
    result = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "--help"], capture_output=True, text=True
    )
    assert "analyze" in result.stdout
    assert not any(line.endswith(" jax") for line in result.stderr.splitlines())


def test_using_the_library_changes_no_jax_setting():
    program = (
        "import jax; before = dict(jax.config.values); import jaxface; jaxface.load; jaxface.analyze_video; "
        "assert all(jax.config.values[name] == value for name, value in before.items())"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_frontal_photo_sets_the_pose_and_a_bad_one_writes_nothing(run, photo):
    assert run("analyze", SAMPLE_PHOTO, "--frontal", SAMPLE_PHOTO, "-o", "faces.jsonl")[0] == 0
    pitch = json.loads(Path("faces.jsonl").read_text())["pitch_deg"]
    assert pitch == pytest.approx(jaxface.analyze(photo, frontal=photo).pose.pitch_deg[0], abs=0.02)
    status, _, messages = run("analyze", SAMPLE_PHOTO, "--frontal", "nobody.jpg", "-o", "other.csv")
    assert (status, "nobody.jpg" in messages, Path("other.csv").exists()) == (2, True, False)
