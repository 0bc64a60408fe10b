import jax
import numpy as np
import pytest
from scenes import head, other_head, scene, write_clip

import jaxface
from jaxface import ops
from jaxface.ops.shape_regression import align


def test_only_the_pose_changes_and_only_for_that_call(photo, clean):
    personal = jaxface.analyze(photo, frontal=photo)
    np.testing.assert_array_equal(personal.landmarks, clean.landmarks)
    assert 0.05 < np.abs(np.subtract(personal.pose, clean.pose)).max() < 8
    assert not np.allclose(jaxface.analyze(photo, frontal=other_head(photo)).pose, personal.pose, atol=0.05)
    np.testing.assert_array_equal(jaxface.analyze(photo).pose, clean.pose)


def test_every_way_in_gives_the_same_pose(tmp_path, photo):
    person = other_head(photo)
    wanted = np.array(jaxface.analyze(photo, frontal=person).pose)
    np.testing.assert_allclose(next(jaxface.analyze_many([photo], frontal=person)).pose, wanted, atol=1e-3)
    np.testing.assert_allclose(jaxface.load(max_faces=1, frontal=person)(photo).pose, wanted, atol=0.3)
    clip = write_clip(tmp_path / "clip.mkv", [photo], codec="ffv1")
    np.testing.assert_allclose(next(jaxface.analyze_video(clip, frontal=person)).faces.pose, wanted, atol=0.01)


def test_the_3d_points_have_the_persons_proportions(photo):
    people = [head(photo), other_head(photo)]
    shapes = np.stack([jaxface.personal_shape(person) for person in people])
    assert shapes.shape == (2, 68, 3)
    assert (shapes[:, 17:, 2].argmax(axis=1) + 17 == 30).all()  # the tip of the nose is nearest
    assert (shapes[:, 8, 1] < shapes[:, 27, 1]).all()
    seen = np.stack([jaxface.analyze(person).landmarks[0] for person in people])
    flat = shapes[..., :2] * np.array([1, -1])
    seen, flat = (jax.vmap(align, (0, None))(points, flat[0]) for points in (seen, flat))
    assert np.corrcoef((seen[1] - seen[0]).ravel(), (flat[1] - flat[0]).ravel())[0, 1] > 0.4
    assert abs(ops.fit_pose(seen[0], shapes[0]).yaw_deg) < 10


def test_a_photo_that_is_not_of_one_face_is_refused(photo):
    with pytest.raises(ValueError, match="exactly one face; it shows 0"):
        jaxface.analyze(photo, frontal=photo[300:])
    with pytest.raises(ValueError, match="exactly one face; it shows 2"):
        jaxface.personal_shape(scene((head(photo), 0, 0), (head(photo), 250, 40)))


def test_a_turned_face_is_refused(data):
    with pytest.raises(ValueError, match=r"_1_8\.jpg is not frontal: its yaw is [34]\d"):
        jaxface.personal_shape(data / "300w_lp/AFW/AFW_1051618982_1_8.jpg")
