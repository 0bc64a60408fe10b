import numpy as np
import pytest
from scipy.io import savemat

from jaxface import ops
from jaxface.data.expression_sets import read_labels
from jaxface.data.fddb import read_fddb
from jaxface.data.ferplus import FerSplit, read_ferplus
from jaxface.data.ibug import read_300w, read_pts, read_wflw68
from jaxface.data.ict import read_ict
from jaxface.data.large_poses import read_300w_lp, read_aflw2000
from jaxface.data.records import split
from jaxface.data.sun5 import read_sun5
from jaxface.data.wider import faces_with_points, read_wider


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def test_pts_files_count_from_one(tmp_path):
    path = write(tmp_path / "a.pts", "version: 1\r\nn_points:  2\r\n{\r\n1 1\r\n5.5 3\r\n}")
    assert read_pts(path).tolist() == [[0, 0], [4.5, 2]]


def test_sun5_rows(tmp_path):
    write(tmp_path / "testImageList.txt", "lfw\\a.jpg 1 9 2 8 0 1 2 3 4 5 6 7 8 9\n\n")
    (face,) = read_sun5(tmp_path, "test")
    assert (face.path, face.box.tolist(), face.points[1].tolist()) == (tmp_path / "lfw/a.jpg", [1, 2, 9, 8], [2, 3])


def test_wider_lists_with_empty_photos_and_invalid_boxes(tmp_path):
    rows = "x/a.jpg\n0\n0 0 0 0 0 0 0 0 0 0\nx/b.jpg\n2\n10 20 30 40 0 0 0 0 0 0\n1 1 5 5 0 0 0 1 0 0\n"
    write(tmp_path / "wider_face_split/wider_face_train_bbx_gt.txt", rows)
    for name in "ab":
        write(tmp_path / f"WIDER_train/images/x/{name}.jpg", "")
    empty, photo = read_wider(tmp_path)
    assert (len(empty.boxes), photo.boxes.tolist(), len(photo.doubtful)) == (0, [[9.5, 19.5, 39.5, 59.5]], 1)
    assert faces_with_points([empty, photo]) == []


def test_fddb_ellipses_become_boxes(tmp_path):
    write(tmp_path / "FDDB-folds/FDDB-fold-01-ellipseList.txt", "2002/a\n1\n30 20 1.5707963 100 50  1\n")
    np.testing.assert_allclose(read_fddb(tmp_path)[0].boxes, [[80, 20, 120, 80]], atol=1e-4)


def test_aflw2000_orders_angles_and_drops_the_extreme(tmp_path):
    for name, pitch in (("a", 10), ("b", 100)):
        write(tmp_path / f"{name}.jpg", "")
        savemat(tmp_path / f"{name}.mat", {"Pose_Para": np.radians([[pitch, 20, 30]]), "pt3d_68": np.ones((3, 68))})
    (face,) = read_aflw2000(tmp_path)
    np.testing.assert_allclose(face.pose_deg, [20, 10, 30], atol=1e-4)
    assert not face.points.any()


def test_fer_majority_drops_single_votes_ties_and_non_faces():
    votes = np.zeros((4, 10), int)
    votes[0, :8], votes[1, :2], votes[2, [0, 9]], votes[3, 7] = [1, 3, 1, 1, 1, 1, 1, 1], 5, [2, 8], 10
    images, labels = FerSplit(np.arange(4), votes).majority()
    assert (images.tolist(), labels.tolist()) == ([0, 3], [1, 7])


def test_real_sets_have_their_published_sizes(data):
    assert len(read_300w(data / "300w", "test")) == 554
    assert len(read_sun5(data / "sun5", "test")) == 3466
    assert sum(len(photo.boxes) for photo in read_fddb(data / "fddb")) > 1000
    assert len({frame.subject for frame in read_labels(data / "ravdess" / "labels.csv")}) == 24
    assert len(read_ferplus(data / "fer2013", "test").majority()[1]) == 3153


def test_no_photo_is_held_out_of_one_real_set_and_trained_on_in_another(data):
    sets = [read_300w(data / "300w", "train"), read_300w_lp(data / "300w_lp")]
    sets += [read_wflw68(data / "wflw68"), read_wider(data / "wider_face")]
    groups = [{record.group for record in records} for records in sets]
    assert groups[1] <= groups[0]
    assert groups[2] & groups[3]
    trained, held = ({r.group for records in sets for r in split(records)[side]} for side in (0, 1))
    assert not trained & held
    assert len(held) == pytest.approx(len(trained) / 11, rel=0.2)


def test_real_poses_follow_our_signs(data):
    model = read_ict(data / "ict_facekit").neutral[17:]
    faces = read_300w_lp(data / "300w_lp")[::60]
    fitted, true = (
        np.array([ops.fit_pose(f.points[17:], model) for f in faces]),
        np.array([f.pose_deg for f in faces]),
    )
    assert all(np.corrcoef(fitted[:, i], true[:, i])[0, 1] > 0.6 for i in range(3))
