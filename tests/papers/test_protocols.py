"""The protocols for the sets that need a signed agreement, on small imitations of their layouts."""

import cv2
import numpy as np
import pytest
from PIL import Image
from scenes import head

from jaxface.papers.lbp_capsules import protocols
from jaxface.papers.lbp_capsules.haar import haar_crop

HAS_HAAR = hasattr(cv2, "CascadeClassifier")
needs_haar = pytest.mark.skipif(not HAS_HAAR, reason="the haar extra is not installed")


def save(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(image).save(path)


@pytest.fixture
def ck_plus(tmp_path, photo):
    for person in range(4):
        for sequence, label in ((1, 5), (2, 7)):
            name, folder = f"S00{person}_00{sequence}", f"S00{person}/00{sequence}"
            for frame in range(4):
                save(tmp_path / f"ck/cohn-kanade-images/{folder}/{name}_{frame:08}.png", head(photo)[frame + person :])
            (tmp_path / "ck/Emotion" / folder).mkdir(parents=True)
            (tmp_path / f"ck/Emotion/{folder}/{name}_00000003_emotion.txt").write_text(f"   {label}.0000000e+00\n")
    return tmp_path / "ck"


@pytest.mark.haar
@needs_haar
def test_the_haar_crop_is_the_face_or_else_the_whole_photo(photo):
    crop, found = haar_crop(photo)
    face = cv2.resize(cv2.cvtColor(photo[66:161, 177:272], cv2.COLOR_RGB2GRAY), (48, 48))
    assert (found, crop.shape) == (True, (48, 48))
    assert np.corrcoef(crop.ravel(), face.ravel())[0, 1] > 0.6
    assert not haar_crop(np.full((100, 100, 3), 90, np.uint8))[1]


@pytest.mark.skipif(HAS_HAAR, reason="the haar extra is installed")
def test_without_the_extra_it_is_named(photo):
    with pytest.raises(ValueError, match="`haar` extra"):
        haar_crop(photo)


@pytest.mark.haar
@needs_haar
def test_capsules_on_ck_plus(quick, ck_plus):
    results = quick("lbp_capsules", ck_plus, "--protocol", "CK+", "--networks", "capsnet")
    assert results["networks"]["capsnet"]["classes"] == ["happiness", "neutral", "surprise"]
    protocol = protocols.ck_plus(ck_plus)
    assert (len(protocol.training[0]), len(protocol.test[0])) == (112, 48)  # 70:30 of five times 32


@pytest.mark.haar
@needs_haar
def test_raf_db_keeps_its_official_split(tmp_path, photo):
    rows = {"train_00001": 4, "train_00002": 7, "test_0001": 7}
    for name in rows:
        save(tmp_path / f"Image/aligned/{name}_aligned.jpg", photo[65:165, 175:275])
    (tmp_path / "EmoLabel").mkdir()
    (tmp_path / "EmoLabel/list_patition_label.txt").write_text("".join(f"{n}.jpg {c}\n" for n, c in rows.items()))
    protocol = protocols.raf_db(tmp_path)
    assert (protocol.training[1].tolist(), protocol.test[1].tolist()) == ([[1, 0], [0, 1]], [1])


def test_the_tree_on_ck_plus(quick, ck_plus, imagenet):
    imagenet("resnet18")
    results = quick("tree_softmax", ck_plus, "--protocol", "ck+")["backbones"]["resnet18"]
    assert np.sum(results["unseen"]["tree"]["confusion"]) == np.sum(results["seen"]["flat"]["confusion"]) == 24


def test_the_tree_on_patients(quick, tmp_path, photo, imagenet):
    imagenet("resnet18")
    for person in range(8):
        for action in ("smile", "frown"):
            save(tmp_path / f"clinic/{person}/{action}.png", head(photo)[person:])
    results = quick("tree_softmax", tmp_path / "clinic", "--protocol", "palsy")["backbones"]["resnet18"]["unseen"]
    assert (np.sum(results["tree"]["confusion"]), len(results["tree"]["fold_people"][0])) == (2, 1)
