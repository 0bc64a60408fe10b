from pathlib import Path

import pytest

from jaxface.data.records import photos_in
from jaxface.io.inputs import find_sources, picture_names, refuse_overwriting
from jaxface.io.selection import Selection


@pytest.fixture
def make(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def make(*names):
        for path in map(Path, names):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
        return list(names)

    return make


def test_folders_are_searched_and_other_files_counted(make):
    media = make("in/B.JPG", "in/a.mov", "in/sub/c.heic")
    make("in/.DS_Store", "in/._B.JPG", "in/notes.txt", "in/.Trashes/d.jpg")
    Path("in/sub/loop").symlink_to("..")
    assert find_sources(["in", "./in/a.mov", "named.dat"]) == ([*media, "named.dat"], 4)


def test_folders_are_in_natural_order_but_training_keeps_the_order_of_released_runs(make):
    names = make("in/s2/f.jpg", "in/s2/f1.jpg", "in/s2/f02.jpg", "in/s2/f10.jpg", "in/s2-b/a.jpg", "in/s10/a.jpg")
    assert find_sources(["in"])[0] == names
    assert photos_in(Path("in")) == [Path(names[index]) for index in (5, 0, 2, 1, 3, 4)]


def test_with_a_rate_each_folder_of_photos_is_one_source(make):
    make("in/a.1/1.png", "in/a.1/2.png", "in/a.2/1.png", "in/b.mp4", "in/notes.txt")
    sources, passed_over = find_sources(["in"], selection=Selection(frames=25))
    assert (sources, passed_over) == (["in/a.1", "in/a.2", "in/b.mp4"], 1)
    drawings = picture_names(sources, Path("out"), Selection(frames=25)).values()
    assert [path.as_posix() for path in drawings] == ["out/a.1", "out/a.2", "out/b"]


def test_only_earlier_drawings_are_passed_over_in_the_drawing_folder(make):
    make("in/a.jpg", "in/out/a.faces.jpg", "in/out/mine.jpg", "in/out/a.faces.12.jpg", "in/out/a.face0.png")
    assert find_sources(["in"], [Path("in/out")]) == (["in/a.jpg", "in/out/mine.jpg"], 3)


def test_every_source_has_a_drawing_of_its_own(make):
    sources = make("in/x/a.jpg", "in/y/a.jpg", "in/y/a.png", "in/y/a.png.jpg", "in/y/a.mov")
    assert [path.as_posix() for path in picture_names(sources, Path("out")).values()] == [
        "out/x/a",
        "out/y/a.jpg",
        "out/y/a.png",
        "out/y/a.png_",
        "out/y/a",  # a clip's pictures have other endings
    ]


@pytest.mark.parametrize("link", [Path.symlink_to, Path.hardlink_to])
def test_an_input_is_recognised_under_another_name(make, link):
    make("a.jpg", "other.csv")
    link(Path("faces.csv"), "a.jpg")
    refuse_overwriting(["a.jpg"], [Path("other.csv"), Path("new.csv")])
    with pytest.raises(ValueError, match="overwrite the input a"):
        refuse_overwriting(["a.jpg"], [Path("faces.csv")])
