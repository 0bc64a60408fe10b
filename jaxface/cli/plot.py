"""The `plot` command."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import takewhile
from pathlib import Path, PureWindowsPath

from jaxface.io.inputs import refuse_overwriting
from jaxface.io.plots import PANELS, read_series, save_plot

_LONGEST_NAME = 200
"""In bytes."""


def run(table: Path, output: Path, kind: str | None, panels: str | None) -> None:
    chosen = [name.strip() for name in panels.lower().split(",")] if panels else list(PANELS)
    if not set(chosen) <= set(PANELS):
        raise ValueError(f"--panels takes some of {','.join(PANELS)}, got {panels}")
    suffix = output.suffix.lower()
    one_file = suffix in (".png", ".jpg", ".pdf", ".svg") and not output.is_dir()
    if one_file and kind and suffix != f".{kind}":
        raise ValueError(f"--format is {kind}, but --output is {output}")
    faces = read_series(table, chosen)
    if one_file and len(faces) > 1:
        raise ValueError(f"{table} holds {len(faces)} tracks, so --output must be a folder; got the file name {output}")
    names = picture_names(series.source for series in faces)
    paths = [output / f"{names[series.source]}.face{series.face}.{kind or 'png'}" for series in faces]
    paths = [output] if one_file else paths
    refuse_overwriting([table], paths)
    paths[0].parent.mkdir(parents=True, exist_ok=True)
    for series, path in zip(faces, paths, strict=True):
        save_plot(series, path)
        print(path)


def picture_names(sources: Iterable[str]) -> dict[str, str]:
    """A name for each video: its own, and where videos share that, the folders or the suffix that tell them apart."""
    alike = defaultdict(list)
    for source in sorted(set(sources)):
        alike[PureWindowsPath(source).stem.casefold()].append(source)  # reads both kinds of slash
    names, taken = {}, Counter()
    for group in alike.values():
        for source, name in zip(group, _told_apart([PureWindowsPath(source) for source in group]), strict=True):
            name = re.sub(r'[\0-\x1f<>:"/\\|?*]', "_", name).lstrip(".")
            name = name.encode(errors="replace")[-_LONGEST_NAME:].decode(errors="ignore")
            while taken[name.casefold()]:
                taken[name.casefold()] += 1
                name += f"-{taken[name.casefold()]}"
            taken[name.casefold()], names[source] = 1, name
    return names


def _told_apart(paths: Sequence[PureWindowsPath]) -> list[str]:
    folders = [tuple(part for part in path.parent.parts if part not in (path.anchor, "..")) for path in paths]
    shared = len(list(takewhile(lambda parts: len(set(parts)) == 1, zip(*folders, strict=False))))
    files = Counter(folders)
    return [
        "_".join([*folder[shared:], path.stem if files[folder] == 1 else path.name])
        for folder, path in zip(folders, paths, strict=True)
    ]
