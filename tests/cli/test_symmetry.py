import csv
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image
from scenes import head, scene

import jaxface


@pytest.fixture(scope="module")
def large(photo):
    return cv2.resize(head(photo), None, fx=2.5, fy=2.5, interpolation=cv2.INTER_CUBIC)


@pytest.fixture(scope="module")
def measures(large):
    return jaxface.symmetry(large)


def test_a_real_face_has_likely_measures_and_its_mirror_image_swaps_them(large, measures):
    likely = {
        "pupil_distance_mm": (52, 75),
        "brow_height_left_mm": (10, 28),
        "palpebral_fissure_height_left_mm": (6, 13),
    }
    assert all(low < measures[name] < high for name, (low, high) in likely.items()), measures
    mirrored = jaxface.symmetry(large[:, ::-1])
    for name in (name for name in measures if "_left_" in name):
        assert mirrored[name.replace("_left_", "_right_")] == pytest.approx(measures[name], abs=0.02)


def test_a_raised_corner_moves_on_its_own_side(large, measures):
    corner = jaxface.analyze(large).landmarks[0, 54]
    grid = np.mgrid[: large.shape[0], : large.shape[1]][::-1].astype(np.float32)
    grid[1] += 6 * np.exp(-((grid[0] - corner[0]) ** 2 + (grid[1] - corner[1] + 6) ** 2) / (2 * 20**2))
    moved = jaxface.symmetry(cv2.remap(large, *grid, cv2.INTER_CUBIC), rest=large)
    assert moved["commissure_height_diff_change_mm"] == pytest.approx(6 * measures["mm_per_pixel"], rel=0.35)
    assert moved["commissure_movement_right_mm"] < 0.35 * moved["commissure_movement_left_mm"]


def test_each_photo_gets_a_row_with_its_measures_or_the_reason(run, photo, large, measures):
    small = head(photo)
    pictures = {"good": large, "small": small, "none": scene(), "two": np.hstack([large, large])}
    Path("in").mkdir()
    for name, pixels in pictures.items():
        Image.fromarray(pixels).save(f"in/{name}.png")
    Path("in/torn.jpg").write_text("a")
    assert run("symmetry", "in", "--rest", "in/good.png", "-o", "a.csv", "--draw", "drawn")[0] == 1
    good, *others = csv.DictReader(Path("a.csv").read_text().splitlines())
    assert {name: float(good[name]) for name in measures} == measures
    assert (good["status"], good["mrd1_left_change_mm"]) == ("ok", "0.0")
    reasons = [("refused", "no face"), ("refused", "too small"), ("error", ""), ("refused", "2 faces")]
    for row, (status, reason) in zip(others, reasons, strict=True):
        assert (row["status"], reason in row["error"], row["mrd1_left_mm"]) == (status, True, "")
    assert [path.name for path in Path("drawn").iterdir()] == ["good.symmetry.png"]

    before = Path("a.csv").read_text()
    assert run("symmetry", "in/none.png", "-o", "a.csv")[0] == 1
    code, _, err = run("symmetry", "in/good.png", "--rest", "in/small.png", "-o", "a.csv")
    assert (code, "the rest photo in/small.png is refused" in err, Path("a.csv").read_text()) == (2, True, before)
    code, out, _ = run("symmetry", "in/good.png", "--pupil-distance-mm", 60)
    assert (code, len(out.strip().splitlines())) == (0, 11)
    with pytest.raises(ValueError, match="would overwrite"):
        jaxface.symmetry("in/good.png", draw="in/good.png")


@pytest.mark.parametrize(
    ("outputs", "reason"),
    [
        ({"pitch_deg": 16}, "too turned"),
        ({"gaze_pitch_deg": -25}, "25 degrees past the lens"),
        ({"mouth_visible": 0.2}, "the mouth cannot be seen"),
        ({"eye_left_open": 0, "eye_right_open": 0}, "both eyes are shut"),
    ],
)
def test_what_the_heads_see_can_refuse_a_photo(monkeypatch, large, outputs, reason):
    def analyze(*arguments, **options):
        faces = jaxface.analyze(*arguments, **options)
        return replace(faces, outputs={**faces.outputs, **{name: np.array([value]) for name, value in outputs.items()}})

    monkeypatch.setattr("jaxface.measures.portraits.analyze", analyze)
    with pytest.raises(ValueError, match=reason):
        jaxface.symmetry(large)
