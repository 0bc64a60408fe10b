import numpy as np
import pytest

from jaxface.measures.portraits import Portrait, Refusal
from jaxface.measures.symmetry import Scale, cells, columns, measure
from jaxface.measures.symmetry_picture import picture
from jaxface.ops.shapes import MIRROR

PUPILS = np.array([[-30.0, 0], [30, 0]])


def face():
    """A symmetric face in millimetres, whose measures can be read off."""
    points = np.zeros((68, 2))
    points[17:22] = [(-50, -14), (-40, -19), (-30, -20), (-20, -19), (-10, -16)]
    points[27:31] = [(0, 0), (0, 10), (0, 20), (0, 30)]
    points[36:42] = [(-44, 0), (-30, -4), (-24, -3.5), (-16, 0), (-24, 4.5), (-30, 5)]
    points[[48, 49, 50, 51, 57, 58, 59]] = [(-24, 62), (-16, 62), (-8, 62), (0, 62), (0, 80), (-8, 78), (-16, 72)]
    points[[60, 61, 62, 66, 67]] = [(-21, 66), (-12, 66), (0, 66), (0, 73), (-12, 71)]
    right = points[:, 0] < 0
    points[MIRROR[right]] = points[right] * [-1, 1]
    return points


def portrait(points, pixels_per_mm=3.0, turn_deg=0.0, shut=()):
    cos, sin = np.cos(np.radians(turn_deg)), np.sin(np.radians(turn_deg))
    place = pixels_per_mm * np.array([[cos, sin], [-sin, cos]])
    pupils, radii = PUPILS @ place + 200, np.full(2, pixels_per_mm * 11.77 / 2)
    pupils[list(shut)], radii[list(shut)] = np.nan, np.nan
    return Portrait(np.zeros((500, 400, 3), np.uint8), points @ place + 200, pupils, radii, 0.0, 0.0)


@pytest.mark.parametrize(("pixels_per_mm", "turn_deg"), [(3, 0), (1.5, 25), (10, -100)])
def test_the_measures_of_a_known_face_at_any_size_and_roll(pixels_per_mm, turn_deg):
    found = cells(measure(portrait(face(), pixels_per_mm, turn_deg), Scale()))
    expected = {"brow_height": 20, "mrd1": 4, "mrd2": 5, "palpebral_fissure_height": 9, "commissure_excursion": 30}
    for side in ("left", "right"):
        assert {name: found[f"{name}_{side}_mm"] for name in expected} == expected
        assert (found[f"dental_show_{side}_mm"], found[f"smile_angle_{side}_deg"]) == (5, 126.87)
    assert [value for name, value in found.items() if "_diff_" in name] == [0] * 10
    assert (found["pupil_distance_mm"], list(found)) == (60, columns(rest=False))


def test_a_move_shows_on_the_persons_own_side_alone():
    moved = face()
    moved[22:27, 1] -= 3
    moved[54] += [3, -4]
    moved[[52, 53], 1] -= 2
    found = cells(measure(portrait(moved, 2, 10), Scale(), measure(portrait(face()), Scale())))
    assert (found["brow_height_left_change_mm"], found["brow_height_diff_mm"]) == (3, 3)
    assert (found["commissure_movement_left_mm"], found["commissure_height_diff_mm"]) == (5, 4)
    assert found["commissure_excursion_left_mm"] == pytest.approx(np.hypot(27, 22), abs=0.01)
    assert found["upper_lip_height_diff_mm"] == pytest.approx(2, abs=0.3)
    assert all(abs(value) < 0.1 for name, value in found.items() if "right_change" in name or "movement_right" in name)


@pytest.mark.parametrize(
    "scale", [Scale(iris_mm=1.1 * 11.77), Scale(pupil_distance_mm=66), Scale(mm_per_pixel=1.1 / 3)]
)
def test_a_stated_scale(scale):
    found = cells(measure(portrait(face()), scale))
    assert (found["brow_height_left_mm"], found["smile_angle_left_deg"]) == (22, 126.87)


@pytest.mark.parametrize("given", [{"iris_mm": 12, "mm_per_pixel": 1}, {"pupil_distance_mm": 6.3}, {"iris_mm": np.nan}])
def test_an_impossible_scale_is_refused(given):
    with pytest.raises(ValueError, match=next(iter(given))):
        Scale(**given)


def test_an_error_of_the_iris_is_no_movement():
    again = portrait(face())
    found = cells(measure(again._replace(iris_radii=1.1 * again.iris_radii), Scale(), measure(again, Scale())))
    assert {value for name, value in found.items() if "change" in name} == {0}


def test_a_shut_eye_needs_a_rest_photo():
    wink = face()
    wink[[43, 44]] = wink[[47, 46]]
    wink = portrait(wink, 2, 10, shut=[1])
    with pytest.raises(Refusal, match="the left eye is shut"):
        measure(wink, Scale(pupil_distance_mm=60))
    measured = measure(wink, Scale(), measure(portrait(face()), Scale()))
    found = cells(measured)
    assert (found["mrd1_left_mm"], found["mrd2_diff_mm"], found["mrd1_right_mm"]) == (None, None, 4)
    assert (found["palpebral_fissure_height_left_mm"], found["brow_height_left_mm"]) == (0, 20)
    titles = [axes.get_title() for axes in picture("a", measured).axes]
    assert len(titles) == 12
    assert "Marginal reflex distance 1\nright 4.0 mm (+0.0), left shut" in titles
