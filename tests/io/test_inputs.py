from pathlib import Path

import pytest

from jaxface.io.inputs import drawing_paths, find_sources, refuse_overwriting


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


def test_only_earlier_drawings_are_passed_over_in_the_drawing_folder(make):
    make("in/a.jpg", "in/out/a.faces.jpg", "in/out/mine.jpg")
    assert find_sources(["in"], Path("in/out")) == (["in/a.jpg", "in/out/mine.jpg"], 1)


def test_every_source_has_a_drawing_of_its_own(make):
    sources = make("in/x/a.jpg", "in/y/a.jpg", "in/y/a.png", "in/y/a.png.jpg", "in/y/a.mov")
    assert [path.as_posix() for path in drawing_paths(sources, Path("out")).values()] == [
        "out/x/a.faces.jpg",
        "out/y/a.jpg.faces.jpg",
        "out/y/a.png.faces.jpg",
        "out/y/a.png_.faces.jpg",
        "out/y/a.faces.mp4",
    ]


@pytest.mark.parametrize("link", [Path.symlink_to, Path.hardlink_to])
def test_an_input_is_recognised_under_another_name(make, link):
    make("a.jpg", "other.csv")
    link(Path("faces.csv"), "a.jpg")
    refuse_overwriting(["a.jpg"], [Path("other.csv"), Path("new.csv")])
    with pytest.raises(ValueError, match="overwrite the input a"):
        refuse_overwriting(["a.jpg"], [Path("faces.csv")])
