"""The reference is up to date, and the examples in the docstrings hold."""

import ast
import doctest
import runpy
import shutil
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scenes import write_clip

import jaxface
from jaxface.cli import SAMPLE_PHOTO

PACKAGE = Path(jaxface.__file__).parent
WITH_EXAMPLES = [path for path in sorted(PACKAGE.rglob("*.py")) if b">>> " in path.read_bytes()]


def test_the_reference_is_up_to_date():
    script = runpy.run_path(str(Path(__file__).parent.parent / "docs" / "make_reference.py"))
    assert script["PAGE"].read_text(encoding="utf-8") == script["render"](), "run: python docs/make_reference.py"


@pytest.fixture(scope="module")
def given(tmp_path_factory, photo, clean):
    """The folder and the names that the reference promises to its examples."""
    folder = tmp_path_factory.mktemp("examples")
    shutil.copy(SAMPLE_PHOTO, folder / "photo.jpg")
    write_clip(folder / "clip.mp4", [photo] * 6)
    modules = {"jaxface": jaxface, "jax": jax, "jnp": jnp, "np": np}
    return folder, {**modules, "image": photo, "model": jaxface.load(max_faces=2), "faces": clean}


@pytest.mark.parametrize("path", WITH_EXAMPLES, ids=lambda path: path.relative_to(PACKAGE).as_posix())
def test_the_examples_in_the_docstrings(path, given, monkeypatch):
    folder, names = given
    monkeypatch.chdir(folder)
    parser, runner = doctest.DocTestParser(), doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS)
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            runner.run(parser.get_doctest(node.value, names, path.name, str(path), node.lineno - 1))
    assert (runner.failures, runner.tries) == (0, path.read_bytes().count(b">>> "))
