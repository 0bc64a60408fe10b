import cv2
import jax
import numpy as np
import pytest
from checks import turn
from PIL import Image
from scenes import EYES, FACE_SIDE, head, scene

import jaxface
from jaxface import ops
from jaxface.cli import SAMPLE_PHOTO
from jaxface.data.large_poses import read_300w_lp
from jaxface.data.records import split
from jaxface.runtime.cutting import cut_window
from jaxface.runtime.loading import get_analyzer
from jaxface.stages.slots import cut


def only_shape(image):
    faces = jaxface.analyze(image)
    assert len(faces) == 1
    return faces.landmarks[0]


def test_the_bundled_photo(clean):
    assert len(clean) == 1
    np.testing.assert_allclose(clean.landmarks[0, 36:48].mean(axis=0), EYES, atol=3)
    assert (clean.expression_names, clean.mouth_state_names) == (["happiness"], ["open"])
    assert clean.mouth_ratio[0] == pytest.approx(float(ops.mouth_ratio(clean.landmarks[0])), abs=1e-4)
    assert clean.expression_probs.sum() == pytest.approx(1)
    assert np.abs(clean.pose).max() < 15
    assert (clean.boxes[0, :2] <= clean.landmarks[0]).all()
    assert (clean.boxes[0, 2:] >= clean.landmarks[0]).all()


def test_paths_and_pil_images_give_the_arrays_result(clean):
    for source in (SAMPLE_PHOTO, str(SAMPLE_PHOTO), Image.open(SAMPLE_PHOTO)):
        np.testing.assert_array_equal(jaxface.analyze(source).landmarks, clean.landmarks)


@pytest.mark.parametrize("size", [(1, 1), (3, 4000), (200, 300)])
def test_pictures_without_a_face(rng, size):
    for image in (np.zeros(size, np.uint8), np.ones(size), rng.random((*size, 3))):
        faces = jaxface.analyze(image)
        assert (faces.landmarks.shape, faces.expression_probs.shape, faces.expression_names) == ((0, 68, 2), (0, 8), [])


def test_the_rest_of_the_photo_holds_no_face(photo):
    assert not any(jaxface.analyze_many([photo[210:], photo[:, 300:], photo[:, :160]]))


def test_a_45_pixel_face_in_a_full_hd_frame(photo, clean):
    scale = 45 / (clean.boxes[0, 3] - clean.boxes[0, 1])
    small = cv2.resize(photo, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    shape = only_shape(scene((small, 1403, 707), size=(1080, 1920)))
    assert ops.nme_outer_eyes((shape - [1403, 707] + 0.5) / scale - 0.5, clean.landmarks[0]) < 6


@pytest.mark.parametrize("scale", [0.5, 1, 3, 5, 8, 20])
def test_a_face_that_fills_the_photo(photo, clean, scale):
    shape = only_shape(cv2.resize(photo[66:176, 176:276], None, fx=scale, fy=scale))
    assert ops.nme_outer_eyes((shape + 0.5) / scale - 0.5 + [176, 66], clean.landmarks[0]) < 5


@pytest.mark.parametrize("part", [np.s_[:, 205:], np.s_[:, :245], np.s_[92:], np.s_[:145]])
def test_a_face_cut_by_the_border(photo, clean, part):
    left, top = np.mgrid[:512, :512][::-1].transpose(1, 2, 0)[part][0, 0]
    faces = jaxface.analyze(photo[part])
    assert len(faces) == 1
    assert np.linalg.norm(faces.landmarks[0, 27:36] + [left, top] - clean.landmarks[0, 27:36], axis=1).max() < 4
    assert (faces.boxes >= 0).all()
    assert (faces.boxes[0, 2:] < photo[part].shape[1::-1]).all()


@pytest.mark.parametrize("degrees", [-135, -90, -45, 45, 90, 120, 180])
def test_a_rolled_face(photo, clean, degrees):
    rotation = turn(degrees)
    faces = jaxface.analyze(cv2.warpAffine(photo, np.column_stack([rotation, 256 - rotation @ EYES]), (512, 512)))
    assert len(faces) == 1
    assert ops.nme_outer_eyes((faces.landmarks[0] - 256) @ rotation + EYES, clean.landmarks[0]) < 2
    assert (faces.pose.roll_deg[0] - clean.pose.roll_deg[0] - degrees + 180) % 360 == pytest.approx(180, abs=3)
    assert (faces.expression_names, faces.mouth_state_names) == (clean.expression_names, clean.mouth_state_names)


def test_a_fit_that_fell_apart_is_not_reported_however_sure_the_detector_is(photo, clean):
    upside_down, analyzer = np.ascontiguousarray(photo[::-1]), get_analyzer()
    view = ops.View(np.float32([224, 511 - 128]), np.float32(95), np.float32([0, 1]))
    wrong, right = analyzer.measure([(upside_down, view, 1), (upside_down, view._replace(down=-view.down), 1)])
    assert wrong.score < 0.5 < right.score
    sure, apart = (analyzer.model.calibration.belief(9.0, confidence) for confidence in (0.5, 0.12))
    assert analyzer.model.calibration.score(1.0, apart) < 1e-3 < 0.99 < analyzer.model.calibration.score(1.0, sure)


def test_profiles_that_were_held_out(data):
    profiles = [face for face in split(read_300w_lp(data / "300w_lp"))[1] if abs(face.pose_deg[0]) > 75]
    results = zip(profiles, jaxface.analyze_many(face.path for face in profiles), strict=True)
    assert np.mean([any(abs(faces.pose.yaw_deg - face.pose_deg[0]) < 20) for face, faces in results]) > 0.85


def test_fifty_megapixels(photo, clean):
    shape = only_shape(cv2.resize(photo[:384], None, fx=16, fy=16))
    assert ops.nme_outer_eyes((shape + 0.5) / 16 - 0.5, clean.landmarks[0]) < 2


def test_a_mirror_negates_yaw_and_roll_and_keeps_pitch(photo):
    leaning = cv2.warpAffine(photo, np.array([[0.85, -0.25, 60], [0.25, 1, 0]]), (512, 512))
    faces, mirrored = jaxface.analyze(leaning), jaxface.analyze(leaning[:, ::-1])
    assert abs(faces.pose.roll_deg[0]) > 10
    np.testing.assert_allclose(np.ravel(mirrored.pose) * [-1, 1, -1], np.ravel(faces.pose), atol=2.5)
    assert ops.nme_outer_eyes(mirrored.landmarks[0, ops.MIRROR] * [-1, 1] + [511, 0], faces.landmarks[0]) < 2.5


def test_a_mirror_negates_the_yaw_of_turned_heads(data):
    turned = [face for face in split(read_300w_lp(data / "300w_lp"))[1] if 25 < abs(face.pose_deg[0]) < 60][:20]
    images = [np.asarray(Image.open(face.path)) for face in turned]
    pairs = [(jaxface.analyze(image), jaxface.analyze(image[:, ::-1])) for image in images]
    gaps = [np.ravel(b.pose) * [-1, 1, -1] - np.ravel(a.pose) for a, b in pairs if len(a) == len(b) == 1]
    assert len(gaps) > 10
    assert (np.median(np.abs(gaps), axis=0) < 2.5).all()


def test_a_crowd_is_found_whole_and_best_first(photo):
    small = cv2.resize(head(photo), None, fx=0.4, fy=0.4, interpolation=cv2.INTER_AREA)
    faces = jaxface.analyze(np.tile(small, (8, 10, 1)))
    assert len(faces) == 80
    assert (np.diff(faces.scores) <= 0).all()
    assert np.ptp(faces.landmarks, axis=1).max() < 0.5 * FACE_SIDE


def test_a_result_does_not_depend_on_its_batch(photo):
    photos = [photo[8 * i :, 5 * i : 512 - 20 * (i % 3)] for i in range(9)]
    photos[3:3] = [photo[300:], scene((head(photo), 0, 0), (head(photo), 250, 40))]
    for image, batched in zip(photos, jaxface.analyze_many(photos), strict=True):
        for (path, a), b in zip(
            jax.tree.leaves_with_path(batched), jax.tree.leaves(jaxface.analyze(image)), strict=True
        ):
            # LBP compares whole grey levels, so the last bit of a crop can flip one of its bits.
            np.testing.assert_allclose(a, b, atol=0.01 if "expression" in jax.tree_util.keystr(path) else 2e-3)


def test_an_unreadable_file_raises_in_its_turn(tmp_path):
    results = jaxface.analyze_many([SAMPLE_PHOTO, tmp_path / "gone.jpg"])
    assert len(next(results)) == 1
    with pytest.raises(jaxface.MediaError, match=r"gone\.jpg"):
        next(results)


def test_a_wrong_array_raises_in_its_turn_and_one_image_is_not_many(photo):
    results = jaxface.analyze_many([photo, np.full((9, 9), np.nan)])
    assert len(next(results)) == 1
    with pytest.raises(ValueError, match=r"photo 1: .*NaN"):
        next(results)
    with pytest.raises(ValueError, match="one image"):
        jaxface.analyze_many(photo)


@pytest.mark.parametrize(
    ("origin", "side"), [((100, 30), 150), ((-40, 400), 170), ((-8, 3), 300), ((200, 90), 40), ((600, -99), 50)]
)
def test_the_host_cuts_windows_as_the_device_does(photo, origin, side):
    on_device = ops.resize_window(photo.astype(np.float32), np.array(origin), np.full(2, side), (64, 64))
    on_host = cut_window(photo, np.array(origin), side, 64)  # rounded to 8 bits up to three times
    np.testing.assert_allclose(
        cut(photo.astype(np.float32), np.array(origin), np.full(2, side), (64, 64)), on_device, atol=0.01
    )
    np.testing.assert_allclose(on_host[1:-1, 1:-1], on_device[1:-1, 1:-1], atol=1.5)
