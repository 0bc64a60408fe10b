from dataclasses import replace

import cv2
import jax
import numpy as np
import pytest
from scenes import with_shut_eye, write_clip

import jaxface
from jaxface import ops
from jaxface.stages import Fit, Patch

RIGHT, LEFT = slice(36, 42), slice(42, 48)


def cells(image):
    return jaxface.analyze(image).records()[0].cells


def test_open_eyes_that_look_into_the_lens(photo, clean):
    found, shape = cells(photo), clean.landmarks[0]
    for side, lids in (("right", shape[RIGHT]), ("left", shape[LEFT])):
        assert 0.7 < found[f"eye_{side}_open"] < 1.3
        assert found[f"eye_{side}_visible"] > 0.9
        assert (found[f"iris_{side}_x"], found[f"iris_{side}_y"]) == pytest.approx(lids.mean(axis=0), abs=2)
        assert 0.17 < found[f"iris_{side}_radius"] / np.linalg.norm(lids[3] - lids[0]) < 0.28
    assert np.hypot(found["gaze_yaw_deg"], found["gaze_pitch_deg"]) < 8


@pytest.mark.parametrize(("shut", "opened", "index"), [("right", "left", 0), ("left", "right", 1)])
def test_a_wink_shuts_that_eye_alone(photo, clean, shut, opened, index):
    faces = jaxface.analyze(with_shut_eye(photo, clean.landmarks[0][(RIGHT, LEFT)[index]]))
    found, aspects = faces.records()[0].cells, ops.eye_aspects(faces.landmarks[0])
    assert found[f"eye_{shut}_open"] < 0.1 < 0.5 < found[f"eye_{shut}_visible"]
    assert found[f"eye_{opened}_open"] == pytest.approx(clean.outputs[f"eye_{opened}_open"][0], abs=0.1)
    assert aspects[index] < 0.04 < 0.22 < aspects[1 - index]
    assert np.hypot(found["gaze_yaw_deg"], found["gaze_pitch_deg"]) < 10


def test_shut_eyes_have_no_gaze_and_a_covered_eye_no_cells(photo, clean):
    shape = clean.landmarks[0]
    found = cells(with_shut_eye(with_shut_eye(photo, shape[RIGHT]), shape[LEFT]))
    assert (found["gaze_yaw_deg"], found["gaze_pitch_deg"]) == (None, None)
    found = cells(cv2.ellipse(photo.copy(), (shape[LEFT].mean(axis=0).tolist(), (34, 26), 0), (20, 20, 25), -1))
    assert found["eye_left_visible"] < 0.5 < found["eye_right_visible"]
    assert {name for name, cell in found.items() if cell is None and name.startswith(("eye_", "iris_", "gaze_"))} == {
        *("eye_left_open", "iris_left_x", "iris_left_y", "iris_left_radius")
    }


def looking_aside(photo, shape, pixels):
    """Both irises, warped sideways between their lids."""
    rows, columns = np.mgrid[: len(photo), : photo.shape[1]].astype(np.float32)
    centres = shape[RIGHT].mean(axis=0), shape[LEFT].mean(axis=0)
    near = sum(np.exp(-(((columns - x - pixels) / 7) ** 4) - ((rows - y) / 4.5) ** 4) for x, y in centres)
    return cv2.remap(photo, columns - pixels * near, rows, cv2.INTER_CUBIC)


@pytest.mark.parametrize("pixels", [-3, 3])
def test_iris_and_gaze_follow_the_eyes_and_are_drawn(photo, clean, pixels):
    faces = jaxface.analyze(image := looking_aside(photo, clean.landmarks[0], pixels))
    for name in ("iris_left_x", "iris_right_x"):
        assert faces.outputs[name] - clean.outputs[name] == pytest.approx(pixels, abs=0.8)
    assert -np.sign(pixels) * faces.outputs["gaze_yaw_deg"] > 6
    without_gaze = replace(faces, columns=tuple(column for column in faces.columns if "gaze" not in column.output))
    rows, columns = np.nonzero((faces.draw(image) != without_gaze.draw(image)).any(axis=2))
    middle = (faces.outputs["iris_left_x"] + faces.outputs["iris_right_x"]) / 2
    assert np.sign(pixels) * (columns.mean() - middle) > 3
    assert rows.mean() == pytest.approx(faces.outputs["iris_left_y"], abs=8)


def test_gaze_turns_with_the_picture_and_sides_swap_in_a_mirror(photo, clean):
    image = looking_aside(photo, clean.landmarks[0], 2)
    plain, mirrored = cells(image), cells(image[:, ::-1])
    assert mirrored["gaze_yaw_deg"] == pytest.approx(-plain["gaze_yaw_deg"], abs=3)
    assert 511 - mirrored["iris_left_x"] == pytest.approx(plain["iris_right_x"], abs=0.4)
    turned = cells(cv2.warpAffine(image, cv2.getRotationMatrix2D((226, 130), 30, 1), (512, 512)))
    assert turned["gaze_pitch_deg"] - plain["gaze_pitch_deg"] == pytest.approx(-plain["gaze_yaw_deg"] / 2, abs=4)


def test_smoothing_does_not_blunt_a_blink_of_one_frame(photo, clean, tmp_path):
    shape = clean.landmarks[0]
    frames = [photo] * 4 + [with_shut_eye(with_shut_eye(photo, shape[RIGHT]), shape[LEFT])] + [photo] * 2
    small = [cv2.resize(frame[:240, 66:386], (192, 144), interpolation=cv2.INTER_AREA) for frame in frames]
    faces = [frame.faces[0] for frame in jaxface.analyze_video(write_clip(tmp_path / "blink.mkv", small))]
    aspects = np.array([ops.eye_aspects(face.landmarks) for face in faces])
    assert max(faces[4].outputs["eye_left_open"], faces[4].outputs["eye_right_open"]) < 0.2
    assert aspects[4].max() < 0.07
    np.testing.assert_allclose(aspects[5], aspects[3], atol=0.03)


def test_without_trust_the_points_stay_and_the_eyes_are_still_read(photo, clean):
    shape = clean.landmarks[0] - np.float32([[96, 0]])
    pixels = with_shut_eye(photo, clean.landmarks[0][RIGHT])[:256, 96:352] / np.float32(255)
    stage = replace(jaxface.load().refiners["lids"], brow_trust=0, lid_trust=0)
    fit = jax.jit(
        lambda: stage(Patch.of(pixels), Fit.at(ops.face_view(shape))._replace(landmarks=jax.numpy.array(shape)))
    )()
    np.testing.assert_array_equal(fit.landmarks, shape)
    assert fit.extras["eye_open"][0] < 0.1 < 0.7 < fit.extras["eye_open"][1]


def test_the_heads_say_which_refiner_they_need(photo):
    with pytest.raises(ValueError, match='need the refiner "lids"'):
        jax.eval_shape(jaxface.load().with_refiner("lids", None).measure, photo, np.float32([[170, 60, 280, 180]]))
