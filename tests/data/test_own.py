from collections import Counter

import numpy as np
import pytest
from checks import drawn_face
from PIL import Image

from jaxface.data.holdout import hold_out
from jaxface.data.own import detector_data, expression_data, landmark_data

TABLE = "path,label,subject\nimg/a.jpg,joy,ann\nimg/b.jpg,calm,bo\nimg/c é.jpg,joy,bo\n"


@pytest.fixture
def write(tmp_path):
    def write(name, text=""):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())

    return write


@pytest.fixture
def table(write, tmp_path):
    def table(text):
        for name in ("a", "b", "c é"):
            write(f"img/{name}.jpg")
        write("Labels.CSV", text)
        return expression_data(tmp_path, "train")

    return table


def listed(data):
    return [(data.name(photo), photo.label, photo.subject) for photo in data.records]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + TABLE.replace("\n", "\r\n"),
        TABLE.replace(",", ";"),
        TABLE.replace(",", "\t"),
        "sep=;\n" + TABLE.replace(",", ";"),
        TABLE.replace(",", " , ").replace("/", "\\"),
        "Smile study,,\n\n" + TABLE.replace("\n", "\n,,\n\n"),
        TABLE.replace("path,label,subject", "Path,LABEL,Subject").replace("img/c é.jpg,joy,bo", "IMG/C É.JPG,Joy,BO"),
        TABLE + "img/a.jpg,joy,ann",
        'path,"age,\nyears",label,subject\n' + TABLE.partition("\n")[2].replace(".jpg,", '.jpg,"30\nor so",'),
        'label,note,subject,path\njoy,"a, b",bo,img/c é.jpg\ncalm,,bo,./img/b.jpg\njoy,,ann,img/a.jpg\n',
    ],
)
def test_a_labels_table_as_people_save_it(table, text):
    clean = table(TABLE)
    assert listed(clean) == [("img/a.jpg", "joy", "ann"), ("img/b.jpg", "calm", "bo"), ("img/c é.jpg", "joy", "bo")]
    assert (listed(table(text)), table(text).fingerprint()) == (listed(clean), clean.fingerprint())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (TABLE.replace("label", "class"), "no header with the columns label"),
        (TABLE.replace("calm", ""), "line 3: the label is empty"),
        (TABLE.replace("b.jpg", "x.jpg"), "line 3: there is no file img/x.jpg"),
        (TABLE + "img/a.jpg,calm,ann", "line 5: img/a.jpg has another label or subject in line 2"),
        (TABLE.replace("calm", "calm,tired"), "line 3: more cells"),
        (TABLE.encode("cp1252"), "line 4: not UTF-8"),
        (TABLE.replace("calm", "#N/A"), "line 3: the label is a spreadsheet's error"),
        (TABLE.replace("ann", '"ann'), "line 2: a quotation mark is not closed"),
        ("path,label\n", "no labelled photos"),
    ],
)
def test_a_bad_labels_table_names_line_and_cause(table, text, cause):
    with pytest.raises(ValueError, match=cause):
        table(text)


def test_the_fingerprint_follows_labels_and_photos(table, write):
    first = table(TABLE).fingerprint()
    relabelled = table(TABLE.replace("calm", "sad")).fingerprint()
    data, prints = table(TABLE), {first, relabelled}
    for content in ("one", "two"):
        write("img/a.jpg", content)
        prints.add(data.fingerprint())
    assert len(prints) == 4


def test_class_folders(write, tmp_path):
    for name in ("big smile/a.JPG", "big smile/day 2/b.png", "frown/c.jpg", "frown/._c.jpg", "notes.txt"):
        write(name)
    for name in ("results.json", "worst.png"):
        write(f"run/evaluation/data/{name}")
    assert [photo.label for photo in expression_data(tmp_path, "train").records] == ["big smile"] * 2 + ["frown"]
    write("stray.jpg")
    with pytest.raises(ValueError, match=r"stray\.jpg has no class"):
        expression_data(tmp_path, "train")


@pytest.mark.parametrize(
    ("name", "cause"), [("test/b.jpg", "one part"), ("Validation/b.jpg", "one part"), ("labels.xlsx", "save it as CSV")]
)
def test_other_folders_are_not_taken_for_classes(write, tmp_path, name, cause):
    write("train/joy/a.jpg")
    write(name)
    with pytest.raises(ValueError, match=cause):
        expression_data(tmp_path, "train")


def test_ck_plus(write, tmp_path):
    for sequence in ("S005/001", "S005/002"):
        for frame in range(8, 12):
            write(f"cohn-kanade-images/{sequence}/{sequence.replace('/', '_')}_{frame:08}.png")
    write("Emotion/S005/001/S005_001_00000011_emotion.txt", "   3.0000000e+00\n")
    (tmp_path / "Emotion/S005/002").mkdir()
    names = [f"cohn-kanade-images/S005/001/S005_001_{frame:08}.png" for frame in (9, 10, 11)]
    assert listed(expression_data(tmp_path, "train")) == [(name, "disgust", "S005") for name in names]


def test_ck_plus_48(write, tmp_path):
    expected = [("anger/S010_004_00000017.png", "anger", "S010"), ("happy/S011_006_00000011.png", "happy", "S011")]
    for name, *_ in expected:
        write(name)
    assert listed(expression_data(tmp_path, "train")) == expected


def test_raf_db(write, tmp_path):
    write("EmoLabel/list_patition_label.txt", "train_00001.jpg 5\r\ntest_0001.jpg 1\r\n")
    assert listed(expression_data(tmp_path, "train")) == [("Image/aligned/train_00001_aligned.jpg", "sadness", "")]
    assert listed(expression_data(tmp_path, "test")) == [("Image/aligned/test_0001_aligned.jpg", "surprise", "")]
    write("EmoLabel/list_patition_label.txt", "train_00001.jpg 5\ntrain_00002.jpg 0\n")
    with pytest.raises(ValueError, match="line 2: '0' is not a class from 1 to 7"):
        expression_data(tmp_path, "train")


def test_pts_folders_keep_the_test_set_apart_and_refuse_bad_points(write, tmp_path):
    for name in ("trainset/a", "testset/b"):
        write(f"{name}.jpg")
        write(f"{name}.pts", "{\n" + "1 2\n" * 68 + "}")
    assert [[face.path.stem for face in landmark_data(tmp_path, part).records] for part in ("train", "test")] == [
        ["a"],
        ["b"],
    ]
    for text, cause in [("{\n1 2\n}", "68 points; it has 1"), ("{\n1,5 2\n}", "two numbers")]:
        write("trainset/a.pts", text)
        with pytest.raises(ValueError, match=cause):
            landmark_data(tmp_path, "train")


@pytest.mark.parametrize("inside", ["", "300W/"])
@pytest.mark.parametrize(
    ("trained", "tested"),
    [
        (["afw", "helen/trainset", "lfpw/trainset"], ["300W/01_Indoor", "helen/testset", "ibug"]),
        (["AFW", "mine"], ["300w/02_Outdoor", "IBUG", "LFPW/TestSet"]),
        (["day 1", "day 2"], []),
    ],
)
def test_all_test_sets_of_300w_are_kept_apart(write, tmp_path, inside, trained, tested):
    for folder in trained + tested:
        write(f"300W/{inside}{folder}/a.jpg")
        write(f"300W/{inside}{folder}/a.pts", "{\n" + "1 2\n" * 68 + "}")
    for part, folders in (("train", trained), ("test", tested or trained)):
        data = landmark_data(tmp_path / "300W", part)
        assert sorted(map(data.name, data.records)) == [f"{inside}{folder}/a.jpg" for folder in folders]


def test_a_list_of_boxes_as_people_type_it(write, tmp_path):
    write("images/a b.jpg")
    write("sub/c.jpg")
    write("boxes.txt", "\ufeffa b.jpg\r\n0\r\n\r\nsub\\c.jpg \r\n1\r\n10\t20 30.5 40\r\n")
    assert [photo.boxes.tolist() for photo in detector_data(tmp_path, "train").records] == [[], [[9.5, 19.5, 40, 59.5]]]
    for text, cause in [
        ("a b.jpg\n2\n1 2 3 4\nsub/c.jpg\n0", "line 4: expected a box"),
        ("x.jpg\n0", "no photo x"),
        ("a b.jpg\n0\n1 2 3 4", "line 3: expected a photo's path"),
        ("a b.jpg\n0\na b.jpg\n0", "in line 1 too"),
    ]:
        write("boxes.txt", text)
        with pytest.raises(ValueError, match=cause):
            detector_data(tmp_path, "train")


@pytest.mark.parametrize("seed", range(20))
def test_validation_takes_whole_subjects_and_leaves_most_of_each_class(seed):
    rng = np.random.default_rng(seed)
    subjects, labels = rng.integers(0, 12, 70).astype(str), rng.choice(list("abc"), 70, p=[0.6, 0.3, 0.1])
    held = hold_out(subjects, labels, seed)
    assert held.any()
    assert not set(subjects[held]) & set(subjects[~held])
    assert all(2 * count <= Counter(labels)[label] for label, count in Counter(labels[held]).items())


def test_no_subject_is_held_out_if_a_class_would_go_with_them():
    assert not hold_out(["ann", "ann", "bo", "bo"], ["joy", "joy", "calm", "calm"], 0).any()


def test_a_tensorflow_datasets_builder_feeds_both_tasks(tmp_path, photo, monkeypatch):
    for name in ("socket.socket.connect", "socket.getaddrinfo"):
        monkeypatch.setattr(name, lambda *arguments, **_: pytest.fail(f"a connection was attempted: {arguments}"))
    tfds = pytest.importorskip("tensorflow_datasets")
    Image.fromarray(photo[:200, :300]).save(tmp_path / "a.png")
    points = (drawn_face() + 100).astype(np.float32)

    class LocalFaces(tfds.core.GeneratorBasedBuilder):
        VERSION = tfds.core.Version("1.0.0")

        def _info(self):
            features = {
                "photo": tfds.features.Image(),
                "mood": tfds.features.ClassLabel(names=["calm", "joy"]),
                "points": tfds.features.Tensor(shape=(68, 2), dtype=np.float32),
            }
            return tfds.core.DatasetInfo(builder=self, features=tfds.features.FeaturesDict(features))

        def _split_generators(self, _):
            return {"train": self._generate_examples(3), "test": self._generate_examples(1)}

        def _generate_examples(self, count):
            for index in range(count):
                shape = points if index else (points + 0.5) / np.float32([300, 200])
                yield index, {"photo": tmp_path / "a.png", "mood": index % 2, "points": shape}

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tfds.core.utils.gcs_utils, "_is_gcs_disabled", True)
        builder = LocalFaces(data_dir=tmp_path / "tfds", file_format="array_record")
        builder.download_and_prepare(download_config=tfds.download.DownloadConfig(try_download_gcs=False))
    data = expression_data(root := type(tmp_path)(builder.data_dir), "train")
    assert sorted(record.label for record in data.records) == ["calm", "calm", "joy"]
    np.testing.assert_array_equal(data.read(data.records[0].path), photo[:200, :300])
    np.testing.assert_allclose([face.points for face in landmark_data(root, "train").records], [points] * 3, atol=1e-3)
    assert len(landmark_data(root, "test").records) == 1
