import pytest

from jaxface.data.patients import read_patients


def read(root, names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return sorted((photo.subject, photo.label) for photo in read_patients(root))


@pytest.mark.parametrize(
    "names",
    [
        ["p1/smile.jpg", "p1/show_teeth.jpg", "p2/smile.jpg"],
        ["P1/Smile.JPG", "P1/Show teeth.png", "p2/SMILE.jpeg", "p2/notes.txt", "p2/._smile.jpg"],
        ["p1/p1_smile.jpg", "p1/show-teeth P1.jpg", "p2/P2-smile.jpg"],
        ["p1/smile/IMG_1.jpg", "p1/show teeth/IMG_2.jpg", "p2/smile/IMG_1.jpg"],
        ["Smile/p1.jpg", "show teeth/P1.jpg", "Smile/p2.jpg"],
    ],
)
def test_every_layout_reads_the_same(tmp_path, names):
    assert read(tmp_path, names) == [("p1", "show_teeth"), ("p1", "smile"), ("p2", "smile")]


def test_a_table_serves_too_and_needs_every_patient(tmp_path):
    (tmp_path / "labels.csv").write_text("path;subject;label\na.jpg;P1;Show teeth\nb.jpg;p2;show-teeth\n")
    assert read(tmp_path, ["a.jpg", "b.jpg"]) == [("p1", "show_teeth"), ("p2", "show_teeth")]
    (tmp_path / "labels.csv").write_text("path;subject;label\na.jpg;p1;smile\nb.jpg;;smile\n")
    with pytest.raises(ValueError, match="line 3: the subject is empty"):
        read_patients(tmp_path)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["p1/smile.jpg", "p1/Smile.png"], "same patient and action"),
        (["p1/smile/a.jpg", "p1/smile/b.jpg"], "same patient and action"),
        (["p1/smile.jpg", "frown.jpg"], "frown.jpg has no patient"),
        ([f"{action}/{person}.jpg" for action in "ab" for person in range(20)], "2 folders but 20 names"),
    ],
)
def test_what_is_ambiguous_is_refused(tmp_path, names, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, names)
