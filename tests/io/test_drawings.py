import os
from fractions import Fraction
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest

from jaxface.io.labels import place_labels
from jaxface.io.results import FaceRecord, FrameRecord
from jaxface.io.runs.drawings import Drawings
from jaxface.io.video_reader import read_video


@pytest.fixture(autouse=True)
def sources(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("p1", "p2"):
        Path(name).mkdir()
        Path(name, "a").write_text(name)


def noise(rng):
    return rng.integers(256, size=(96, 128, 3), dtype=np.uint8)


def draw(source, kind, rng, frames=2):
    """Where it was saved, and what was in the way."""
    moves = []
    drawings = Drawings({source: Path("out/a")}, lambda taken, _: moves.append(taken.as_posix()))
    if kind == "jpg":
        drawings.of_photo(source)(noise(rng), FrameRecord(source))
    else:
        with drawings.of_clip(source) as add:
            for index in range(frames):
                add(noise(rng), FrameRecord(source, index, index / 30), Fraction(1))
    return drawings.saved[0].as_posix(), moves


@pytest.mark.parametrize("kind", ["jpg", "mp4"])
def test_only_a_drawing_of_the_same_file_is_replaced(kind, rng):
    first = f"out/a.faces.{kind}"
    assert draw("p1/a", kind, rng) == draw("p1/../p1/a", kind, rng) == (first, [])
    before = Path(first).read_bytes()
    assert draw("p2/a", kind, rng) == draw("p2/a", kind, rng) == (f"out/p2/a.faces.{kind}", [first])
    Path("p2/a").write_text("another file at the same path")
    assert draw("p2/a", kind, rng)[0].startswith("out/a-")
    assert Path(first).read_bytes() == before


def test_a_name_that_another_run_takes_meanwhile_is_left_to_it(rng):
    drawings = Drawings({"p1/a": Path("out/a")})
    with drawings.of_clip("p1/a") as add:
        add(noise(rng), FrameRecord("p1/a", 0, 0.0), Fraction(1))
        other, _ = draw("p2/a", "mp4", rng)
    assert [len(list(read_video(Path(path)))) for path in (*drawings.saved, other)] == [1, 2]


@pytest.mark.parametrize(("kind", "frames"), [("jpg", 1), ("mp4", 2), ("mp4", 300)])
def test_a_drawing_that_does_not_fit_is_absent(kind, frames, rng):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (3000, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            draw("p1/a", kind, rng, frames)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert os.listdir("out") == []


def test_labels_in_a_crowd_cover_neither_each_other_nor_a_face():
    boxes = [np.array([x, y, x + 36.0, y + 44]) for x in range(0, 400, 45) for y in range(0, 280, 70)]
    points = np.linspace([0, 0], [36, 36], 68)
    faces = [FaceRecord(n, 1, b, b[:2] + points, np.ones(68), {"expression": "happiness"}) for n, b in enumerate(boxes)]
    labels = place_labels(faces, (400, 300))

    def meet(a, b):
        return (np.maximum(a[:2], b[:2]) < np.minimum(a[2:], b[2:])).all()

    assert [label.text.split()[0] for label in labels] == [str(n) for n in range(len(faces))]
    assert any("happiness" in label.text for label in labels)
    assert not any(meet(a.box, b.box) for a, b in combinations(labels, 2))
    assert not any(meet(label.box, box) for n, label in enumerate(labels) for box in boxes[:n] + boxes[n + 1 :])
