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


def test_numbered_patients_and_numbered_actions(tmp_path):
    pairs = [(patient, action) for patient in ("01", "02") for action in ("01_frown", "02_smile")]
    assert read(tmp_path, [f"{patient}/{action}.jpg" for patient, action in pairs]) == pairs


def test_the_chart_of_a_run_inside_the_folder_is_not_data(tmp_path):
    chart = ["run/cross-validation-5/confusion.png", "run/cross-validation-5/results.json"]
    assert len(read(tmp_path, ["p1/smile.jpg", "p1/frown.jpg", *chart])) == 2


def test_a_table_serves_too_and_needs_every_patient(tmp_path):
    (tmp_path / "labels.csv").write_text("path;subject;label\na.jpg;P1;Show teeth\nb.jpg;p1;smile\n")
    assert read(tmp_path, ["a.jpg", "b.jpg"]) == [("p1", "show_teeth"), ("p1", "smile")]
    (tmp_path / "labels.csv").write_text("path;subject;label\na.jpg;p1;smile\nb.jpg;;smile\n")
    with pytest.raises(ValueError, match="line 3: the subject is empty"):
        read_patients(tmp_path)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["p1/smile.jpg", "p1/Smile.png"], "both read as the action 'smile'"),
        (["p1/smile/a.jpg", "p1/smile/b.jpg"], "both read as the action 'smile'"),
        (["p1/smile.jpg", "frown.jpg"], "frown.jpg has no patient"),
        ([f"{action}/{person}.jpg" for action in "ab" for person in range(20)], "the 2 folders .* the 20 names"),
        ([f"{action}/{name}.jpg" for action in "abcdefg" for name in ("ann", "bo")], "cannot tell"),
        (["smile/ann_1.jpg", "frown/ann_2.jpg", "smile/bo_3.jpg", "frown/bo_4.jpg"], "have only one photo"),
    ],
)
def test_what_is_ambiguous_is_refused(tmp_path, names, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, names)
