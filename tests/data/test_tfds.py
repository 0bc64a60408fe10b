"""The face sets of tensorflow-datasets' catalogue, each built here with the features of its real builder."""

from pathlib import Path

import numpy as np
import pytest
from checks import drawn_face
from PIL import Image

from jaxface.data.own import detector_data, expression_data, landmark_data

tfds = pytest.importorskip("tensorflow_datasets")

POINTS = (drawn_face() + 200).astype(np.float32)


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    for name in ("socket.socket.connect", "socket.getaddrinfo"):
        monkeypatch.setattr(name, lambda *arguments, **_: pytest.fail(f"a connection was attempted: {arguments}"))
    monkeypatch.setattr(tfds.core.utils.gcs_utils, "_is_gcs_disabled", True)


@pytest.fixture
def prepare(tmp_path, photo):
    def prepare(name, size, **splits):
        """What an example leaves out is zero."""
        features = tfds.builder_cls(name)(data_dir=tmp_path).info.features
        Image.fromarray(photo[: size[1], : size[0]]).save(tmp_path / "a.jpg")
        tensors = {key: f for key, f in features.items() if type(f) is tfds.features.Tensor}
        blank = {"image": tmp_path / "a.jpg", **{key: np.zeros(f.shape, f.np_dtype) for key, f in tensors.items()}}

        class Local(tfds.core.GeneratorBasedBuilder, skip_registration=True):
            VERSION = tfds.core.Version("1.0.0")

            def _info(self):
                return tfds.core.DatasetInfo(builder=self, features=features, disable_shuffling=True)

            def _split_generators(self, _):
                return {split: self._generate_examples(examples) for split, examples in splits.items()}

            def _generate_examples(self, examples):
                yield from enumerate(blank | example for example in examples)

        builder = Local(data_dir=tmp_path, file_format="array_record")
        builder.download_and_prepare(download_config=tfds.download.DownloadConfig(try_download_gcs=False))
        return Path(builder.data_dir)

    return prepare


def test_the300w_lp_gives_the_silhouette_and_keeps_the_warps_of_a_face_together(prepare):
    shares = (POINTS + 1) / 450
    points = {"landmarks_origin": shares + 0.1, "landmarks_2d": shares, "landmarks_3d": shares - 0.1}
    warps = [{**points, "shape_params": np.full(199, face, np.float32)} for face in (1, 1, 2)]
    faces = landmark_data(prepare("the300w_lp", (450, 450), train=warps), "train").records
    np.testing.assert_allclose([face.points for face in faces], [POINTS] * 3, atol=1e-3)
    assert faces[0].group == faces[1].group != faces[2].group
    assert faces[0].unreliable == ()


def test_aflw2k3d_counts_from_one_and_its_jaw_is_left_out(prepare):
    root = prepare("aflw2k3d", (450, 450), train=[{"landmarks_68_3d_xy_normalized": (POINTS + 1) / 450}])
    [face] = landmark_data(root, "test").records
    np.testing.assert_allclose(face.points, POINTS, atol=1e-3)
    assert face.unreliable == tuple(range(17))
    [early] = landmark_data(root, "train", known_sets=False).records
    np.testing.assert_allclose(early.points, POINTS + 0.5, atol=1e-3)


def test_wider_face_is_scored_on_the_split_that_has_boxes(prepare):
    def photo(*boxes):
        marks = {"blur": 0, "expression": 0, "illumination": 0, "occlusion": 0, "pose": 0}
        faces = [
            {"bbox": tfds.features.BBox(y / 200, x / 400, (y + h) / 200, (x + w) / 400), "invalid": invalid, **marks}
            for x, y, w, h, invalid in boxes
        ]
        return {"image/filename": "a.jpg", "faces": faces}

    train = [photo((100, 20, 40, 60, 0), (8, 8, 10, 10, 1), (400, 5, 0, 9, 0)), photo()]
    root = prepare("wider_face", (400, 200), train=train, validation=[photo((4, 6, 20, 30, 0))], test=[photo()])
    crowd, empty = detector_data(root, "train").records
    np.testing.assert_allclose(crowd.boxes, [[99.5, 19.5, 139.5, 79.5]], atol=1e-3)
    assert (crowd.doubtful.shape, empty.boxes.shape) == ((2, 4), (0, 4))
    test = detector_data(root, "test")
    np.testing.assert_allclose(test.records[0].boxes, [[3.5, 5.5, 23.5, 35.5]], atol=1e-3)
    assert test.read(test.records[0].path).shape == (200, 400, 3)


def test_celeb_a_takes_an_attribute_as_the_label_and_its_people_as_subjects(prepare, tmp_path):
    features = tfds.builder_cls("celeb_a")(data_dir=tmp_path).info.features
    photos = [
        {
            "attributes": {name: (name == "Smiling") == smiles for name in features["attributes"]},
            "landmarks": dict.fromkeys(features["landmarks"], 0),
            "identity": {"Identity_No": person},
        }
        for smiles, person in ((True, 7), (False, 12))
    ]
    root = prepare("celeb_a", (178, 218), train=photos)
    records = expression_data(root, "train", "smiling").records
    assert [(photo.label, photo.subject) for photo in records] == [("Smiling", "7"), ("not_Smiling", "12")]
    for attribute in (None, "Grinning"):
        with pytest.raises(ValueError, match=r"--attribute must name .*Eyeglasses"):
            expression_data(root, "train", attribute)
    for read, content in ((landmark_data, "68 landmarks"), (detector_data, "boxes")):
        with pytest.raises(ValueError, match=f"no single feature for the {content}"):
            read(root, "train")
    with pytest.raises(ValueError, match="is for a tensorflow-datasets folder"):
        expression_data(tmp_path, "train", "Smiling")
