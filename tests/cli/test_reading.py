"""From odd files to rows: ranges, pages, folders of frames and pixels that are not square."""

import csv
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from clips import encode
from PIL import Image
from scenes import head, scene

import jaxface


@pytest.fixture(scope="module")
def frames(photo):
    return [scene((head(photo), 60 + 2 * index, 30), size=(304, 512)) for index in range(36)]


def read(*names):
    with Path("faces.csv").open(newline="", encoding="utf-8") as file:
        return [tuple(row[name] for name in names) for row in csv.DictReader(file)]


def test_a_range_keeps_the_clips_numbers_and_times(run, frames):
    encode(Path("a.MTS"), frames, "libx264")
    assert run("analyze", "a.MTS", "--start", 1.1, "--end", 1.36, "--every", 2, "-o", "faces.csv")[0] == 0
    assert read("frame", "time_s", "status") == [("28", "1.12", "ok"), ("30", "1.2", "ok"), ("32", "1.28", "ok")]
    found = list(jaxface.analyze_video("a.MTS", start=1.1, end=1.36, every=2))
    assert [(frame.index, frame.time_s) for frame in found] == [(28, 1.12), (30, 1.2), (32, 1.28)]
    np.testing.assert_allclose([frame.faces.landmarks[0, 30, 0] - 2 * frame.index for frame in found], 149, atol=3)


def test_a_hole_gives_error_rows_and_a_status(run, frames):
    path = encode(Path("a.webm"), frames, "libvpx")
    content = bytearray(path.read_bytes())
    with av.open(str(path)) as container:
        start, end = [packet.pos for packet in container.demux()][15:20:4]
    content[start:end] = bytes(end - start)
    path.write_bytes(content)
    status, _, messages = run("analyze", path, "-o", "faces.csv")
    assert status == 1
    assert "missing" in messages
    assert read("frame", "time_s") == [(str(index), str(index / 25)) for index in range(36)]
    assert {"ok", "error"} <= {status for (status,) in read("status")}


def test_options_for_clips_are_not_ignored_on_photos(run, frames):
    Image.fromarray(frames[0]).save("a.jpg")
    for option in (["--every", 2], ["--frames", 25]):
        status, _, message = run("analyze", "a.jpg", *option)
        assert (status, "give their folder with --frames" in message) == (2, True)
    assert run("analyze", "a.jpg", "--start", 2, "--end", 1)[0] == 2


def test_every_page_has_a_row_and_a_drawing(run, frames):
    blank, *others = map(Image.fromarray, [scene(size=(304, 512)), frames[0], frames[30]])
    for name in ("a.tif", "b.gif"):
        blank.save(name, save_all=True, append_images=others)
    assert run("analyze", "a.tif", "b.gif", "--draw", "out", "-o", "faces.csv")[0] == 0
    pages = [("0", "", "no_face"), ("1", "", "ok"), ("2", "", "ok")]
    assert read("source", "frame", "time_s", "status") == [(n, *page) for n in ("a.tif", "b.gif") for page in pages]
    drawn = {f"{name}.faces{page}.jpg" for name in "ab" for page in ("", ".1", ".2")}
    assert {path.name for path in Path("out").iterdir()} == drawn
    assert "a.tif[2]" in run("analyze", "a.tif")[1]


def test_a_folder_of_frames_is_tracked_as_one_clip(run, frames):
    Path("take").mkdir()
    for index, pixels in enumerate(frames[:12]):
        Image.fromarray(pixels).save(f"take/frame{index + 1}.jpg", quality=95)
    assert run("analyze", "take", "--frames", 25, "--draw", "out", "-o", "faces.csv")[0] == 0
    assert read("source", "frame", "time_s", "face") == [("take", str(n), str(n / 25), "0") for n in range(12)]
    noses = [float(x) for (x,) in read("x_30")]
    assert noses == sorted(noses)
    assert Path("out/take.faces.mp4").exists()
    found = jaxface.analyze_video("take", frames=25)
    np.testing.assert_allclose([frame.faces.landmarks[0, 30, 0] for frame in found], noses, atol=0.01)


@pytest.mark.parametrize("aspect", [Fraction(2), Fraction(1, 2)])
def test_pixels_that_are_not_square_change_only_x(frames, aspect):
    squeezed = [cv2.resize(frame, (int(512 / aspect), 304), interpolation=cv2.INTER_AREA) for frame in frames[:2]]
    plain = next(jaxface.analyze_video(encode(Path("plain.mp4"), frames[:2], "libx264"))).faces
    frame = next(jaxface.analyze_video(path := encode(Path("a.mp4"), squeezed, "libx264", aspect=aspect)))
    assert (frame.image.shape, frame.pixel_aspect) == (squeezed[0].shape, aspect)
    for faces in (frame.faces, next(jaxface.analyze_video(path, boxes=[frame.faces.boxes] * 2)).faces):
        assert (faces.expression_names, faces.mouth_state_names) == (plain.expression_names, plain.mouth_state_names)
        np.testing.assert_allclose(faces.pose, plain.pose, atol=2)
        assert np.abs((faces.landmarks + 0.5) * [[[float(aspect), 1]]] - 0.5 - plain.landmarks).mean() < 0.5
        for name in (name for name in plain.outputs if name.endswith("_x")):
            np.testing.assert_allclose((faces.outputs[name] + 0.5) * float(aspect) - 0.5, plain.outputs[name], atol=1.5)
