"""The test on MUCT can tell a better shape from a worse one, and is not fooled by one that shrinks every angle."""

from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from jaxface.data.records import LabelledFace
from jaxface.papers.pose_from_3d_model.across_cameras import camera_angles, compare_shapes, frontal_sources, whole_shots


def test_the_angle_between_cameras_is_the_same_however_the_head_is_held():
    heads = Rotation.random(4, np.random.default_rng(0)).as_matrix()
    cameras = Rotation.from_euler("yx", [[0, 0], [20, 0], [0, -35]], degrees=True).as_matrix()
    angles = camera_angles(cameras[None] @ heads[:, None], np.array(list("aabb")))
    np.testing.assert_allclose(angles, [[20, 35]] * 2)


def test_only_a_spread_that_is_smaller_beside_its_mean_counts(rng):
    build = rng.normal(0, 2, (200, 4))
    figures = compare_shapes({"mean": 20 + build, "better": 20 + 0.9 * build, "deeper": 0.5 * (20 + build)})
    low, high = figures["better"]["change_interval"]
    assert -1.1 < low < figures["better"]["change"] < high < -0.9
    np.testing.assert_allclose(figures["deeper"]["change_interval"], 0, atol=1e-9)


def test_no_shot_gets_its_shape_from_itself():
    own, other = frontal_sources(np.array(list("aaabb")))
    assert (own.tolist(), other.tolist()) == ([1, 2, 0, 4, 3], [4, 3, 4, 1, 2])


def test_only_people_with_two_whole_shots_are_kept():
    names = [f"i{shot}{camera}-fn" for shot in ("001q", "001r", "001s", "002q", "002r") for camera in "edcba"]
    faces = [LabelledFace(Path(name), name[1:4], np.zeros((5, 2))) for name in names if name[1:6] not in "001rc 002qa"]
    kept = [[face.path.name[1:6] for face in shot] for shot in whole_shots(faces)]
    assert kept == [[f"001{light}{camera}" for camera in "abcde"] for light in "qs"]
