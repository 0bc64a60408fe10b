"""Write docs/reference.md from the signatures and docstrings of the public names:  python docs/make_reference.py

It reads the source, since that alone has the docstrings of fields and constants, and the annotations as written.
"""

import ast
import functools
import importlib
import inspect
import pkgutil
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import jaxface.papers

PAGE = Path(__file__).with_name("reference.md")
INTRODUCTION = """# Reference

<!-- Written by docs/make_reference.py. Change the docstrings, and run it again. -->

This page lists every public name. For a guided start, read [Python](python.md) and [Stages](stages.md).

The tests run every example. They have imported `jaxface`, `jax`, `jax.numpy as jnp` and `numpy as np`, and have these:

- `image` is the bundled photo, uint8 (512, 512, 3). `photo.jpg` is its file, and `clip.mp4` a video of it.
- `model` is `jaxface.load(max_faces=2)`, and `faces` is `jaxface.analyze(image)`.

In signatures, a `Photo` is a path, a PIL image or an array. A `Folder` is a path, and a `Run` is the folder of a
[training run](training.md) or None. `Float[Array, 'n 2']` is a float array of shape (n, 2). A face's side is
[its size](output.md#landmarks), and a levelled crop is one that is turned to make the face upright."""

_INTERNAL = {"Column.cells", "Patch.in_mirror"}
"""Methods with a docstring that are not for users. Those without one are left out anyway."""
_WIDTH = 110

Definition = ast.FunctionDef | ast.ClassDef | ast.Assign | ast.AnnAssign


def render() -> str:
    papers = [f"jaxface.papers.{paper.name}" for paper in pkgutil.iter_modules(jaxface.papers.__path__)]
    contents, sections, first_names = [], [], {}
    for package in map(importlib.import_module, ["jaxface", "jaxface.stages", "jaxface.ops", *papers]):
        names = [name for name in package.__all__ if not inspect.ismodule(getattr(package, name))]
        links = []
        sections += [f"## `{package.__name__}`", inspect.getdoc(package)]
        for name in names:
            node, docstring = _find(package.__name__, name)
            full_name = f"{package.__name__}.{name}"
            if not docstring:
                raise ValueError(f"{full_name} is public, so it needs a docstring")
            links.append(_link(name, first_names.setdefault(node, full_name)))
            if first_names[node] == full_name:
                sections += [f"### `{full_name}`", *_entry(name, node, docstring)]
        contents.append(f"- {_link(package.__name__, package.__name__)}: {', '.join(links)}")
    return "\n\n".join([INTRODUCTION, "\n".join(contents), *sections]) + "\n"


def _link(text: str, heading: str) -> str:
    return f"[`{text}`](#{heading.lower().replace('.', '')})"


@functools.cache
def _source(module: str) -> ast.Module:
    return ast.parse(inspect.getsource(importlib.import_module(module)))


def _find(module: str, name: str) -> tuple[Definition, str | None]:
    """The definition of a module's name, by way of its imports."""
    for defined, node, docstring in _definitions(_source(module)):
        if defined == name:
            return node, docstring
    imports = (node for node in ast.walk(_source(module)) if isinstance(node, ast.ImportFrom))
    return _find(next(node.module for node in imports if name in (alias.name for alias in node.names)), name)


def _definitions(scope: ast.Module | ast.ClassDef) -> Iterator[tuple[str, Definition, str | None]]:
    for node, following in pairwise([*scope.body, None]):
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node.name, node, ast.get_docstring(node)
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            yield ast.unparse(target), node, ast.get_docstring(ast.Module([following], []))


def _entry(name: str, node: Definition, docstring: str) -> Iterator[str]:
    if isinstance(node, ast.FunctionDef):
        yield _signature(name, node)
    if not isinstance(node, ast.ClassDef):
        yield _markdown(docstring)
        return
    fields, methods = [], []
    for member, part, text in _definitions(node):
        if member == "__init__":
            yield _signature(name, part, returns=False)
        elif (member.startswith("_") and member != "__call__") or f"{name}.{member}" in _INTERNAL:
            continue
        elif isinstance(part, ast.AnnAssign):
            fields.append(_field(part, " ".join((text or "").split())))
        elif isinstance(part, ast.FunctionDef) and (text or member == "__call__"):
            methods.append(f"#### `{name}.{member}`")
            if "property" not in map(ast.unparse, part.decorator_list):
                methods.append(_signature(member, part))
            methods += [_markdown(text)] if text else []
    yield _markdown(docstring)
    yield from ["Fields:", "\n".join(fields)] if fields else []
    yield from methods


def _field(node: ast.AnnAssign, text: str) -> str:
    default = node.value
    if isinstance(default, ast.Call) and ast.unparse(default.func) == "field":
        default = next((keyword.value for keyword in default.keywords if keyword.arg == "default"), None)
    name = ast.unparse(node.target) + (f" = {ast.unparse(default)}" if default else "")
    return f"- `{name}` {text}".rstrip() if not text or text.startswith("(") else f"- `{name}`: {text}"


def _signature(name: str, node: ast.FunctionDef, *, returns: bool = True) -> str:
    parameters = re.sub(r"^(self|cls)(, |$)", "", ast.unparse(node.args)).replace("=", " = ")
    result = f" -> {ast.unparse(node.returns)}" if returns and node.returns else ""
    if len(name + parameters + result) > _WIDTH:
        parameters = "\n    " + re.sub(r", (?=[*/]|\w+: )", ",\n    ", parameters) + "\n"
    return f"```text\n{name}({parameters}){result}\n```"


def _markdown(docstring: str) -> str:
    return "\n\n".join(f"```pycon\n{part}\n```" if part.startswith(">>>") else part for part in docstring.split("\n\n"))


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
