import numpy as np

from jaxface.data import muct
from jaxface.data.cew import read_cew_open, read_cew_shut
from jaxface.data.columbia_gaze import read_columbia_gaze
from jaxface.data.merl_rav import read_merl_rav
from jaxface.data.records import LabelledFace
from jaxface.data.wflw98 import read_wflw98


def write(path, *lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(lines) + "\n")


def test_merl_rav_tells_covered_points_from_turned_away_ones(tmp_path):
    write(tmp_path / "left/trainset/image1.jpg")
    write(tmp_path / "left/trainset/image1.pts", "{", "-20 -30", "-1 -1", *["5 6"] * 66, "}")
    [face] = read_merl_rav(tmp_path, "train")
    assert (face.covered, face.turned_away) == ((0,), (1,))
    np.testing.assert_array_equal(face.points[:3], [[19, 29], [np.nan, np.nan], [4, 5]])


def test_cew_groups_the_faces_of_a_photo(tmp_path):
    for name in ("closed_eye_1.jpg_face_1.jpg", "closed_eye_1.jpg_face_2.jpg"):
        write(tmp_path / "closed" / name)
    write(tmp_path / "open_in_sun5.txt", "lfw/b.jpg")
    assert [face.group for face in read_cew_shut(tmp_path)] == ["closed_eye_1"] * 2
    sun5 = [LabelledFace(tmp_path / name, name, np.zeros((5, 2))) for name in ("lfw/a.jpg", "lfw/b.jpg")]
    assert [face.group for face in read_cew_open(tmp_path, sun5)] == ["lfw/b.jpg"]


def test_wflw98_becomes_68_points_and_pupils(tmp_path):
    write(tmp_path / "labels.csv", "path,photo", "a.jpg,a," + ",".join(f"{i},0" for i in range(98)))
    [face] = read_wflw98(tmp_path)
    np.testing.assert_allclose(face.points[[8, 30, 36, 37, 39, 45, 67], 0], [16, 54, 60, 61 + 1 / 3, 64, 72, 95])
    assert face.pupils[:, 0].tolist() == [96, 97]


def test_columbia_gaze_gets_our_signs(tmp_path):
    write(tmp_path / "labels.csv", "path,subject,head_yaw,gaze_v,gaze_h", "a.jpg,7,30,10,15")
    [strip] = read_columbia_gaze(tmp_path)
    assert (strip.group, strip.pose_deg[0], strip.gaze_deg.tolist()) == ("7", -30, [-15, 10])


def test_muct_counts_from_the_middle_and_repeats_no_mirrored_photo(tmp_path):
    points = ",".join(f"{i},10" for i in range(76))
    write(tmp_path / "muct-landmarks/muct76.csv", "name,tag", f"i012qb-fn,0,{points}", f"ir012qb-fn,0,{points}")
    [face] = muct.read_muct(tmp_path)
    assert (face.group, muct.camera(face), face.pupils.tolist()) == ("012", "b", [[271, 310], [276, 310]])
