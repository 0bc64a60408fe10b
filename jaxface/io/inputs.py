"""From the paths that a user gave to the files to analyse, and to the names of their drawings."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

PHOTO_SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif"}
PHOTO_SUFFIXES |= {".heic", ".heif", ".hif", ".avif", ".pgm", ".ppm"}
VIDEO_SUFFIXES = {".mp4", ".m4v", ".3gp", ".mov", ".mkv", ".avi", ".webm"}
_DRAWN_PHOTO, _DRAWN_VIDEO = ".faces.jpg", ".faces.mp4"
_LONGEST_NAME = 230
"""In bytes: file systems allow 255, and a suffix is added."""


def is_video(source: str | Path) -> bool:
    return Path(source).suffix.lower() in VIDEO_SUFFIXES


def find_sources(inputs: Sequence[str], drawings: Path | None = None) -> tuple[list[str], int]:
    """Each file once, in order, and how many files in folders were passed over.

    A file named in `inputs` is always taken, as is a folder that cannot be listed: reading it says why.
    Earlier drawings in the folder `drawings` are passed over.
    """
    sources, passed_over = {}, 0
    for given in inputs:
        for source, wanted in _walk(Path(given), drawings, ()) if given and os.path.isdir(given) else [(given, True)]:
            if wanted:
                sources.setdefault(os.path.abspath(source), source)
            passed_over += not wanted
    return list(sources.values()), passed_over


def _walk(folder: Path, drawings: Path | None, above: tuple[Path, ...]) -> Iterator[tuple[str, bool]]:
    real = folder.resolve()
    if real in above:  # a link back up the tree
        return
    try:
        paths = sorted(folder.iterdir())
    except OSError:
        yield str(folder), True
        return
    holds_drawings = drawings is not None and real.is_relative_to(drawings.resolve())
    for path in paths:
        if os.path.isdir(path):
            hidden = path.name.startswith((".", "@eaDir", "$RECYCLE.BIN"))  # deleted photos and thumbnails
            inside = _walk(path, drawings, (*above, real))
            yield from ((source, wanted and not hidden) for source, wanted in inside)
            continue
        is_media = path.suffix.lower() in PHOTO_SUFFIXES | VIDEO_SUFFIXES and not path.name.startswith("._")
        is_drawing = holds_drawings and path.name.endswith((_DRAWN_PHOTO, _DRAWN_VIDEO))
        yield str(path), is_media and not is_drawing


def drawing_paths(sources: Sequence[str], folder: Path) -> dict[str, Path]:
    """A different file in `folder` for each source. Subfolders below the sources' common one are kept."""
    paths = {source: Path(os.path.abspath(source)) for source in sources if os.path.isfile(source)}
    if not paths:
        return {}
    root = os.path.commonpath([path.parent for path in paths.values()])
    stems = Counter((str(path.with_suffix("")).casefold(), is_video(path)) for path in paths.values())
    targets, taken = {}, set()
    for source, path in paths.items():
        # `a.jpg` and `a.png` side by side keep their suffixes.
        name = path.stem if stems[str(path.with_suffix("")).casefold(), is_video(path)] == 1 else path.name
        name = os.fsencode(name)[:_LONGEST_NAME].decode(errors="ignore")
        suffix = _DRAWN_VIDEO if is_video(path) else _DRAWN_PHOTO
        while str(target := folder / path.parent.relative_to(root) / (name + suffix)).casefold() in taken:
            name += "_"
        taken.add(str(target).casefold())
        targets[source] = target
    return targets


def refuse_overwriting(sources: Sequence[str | Path], outputs: Sequence[Path]) -> None:
    """Raise `ValueError` if an output is one of the sources, under any name."""
    existing = {_identity(path): path for path in outputs if os.path.exists(path)}
    for source in sources if existing else ():
        if os.path.exists(source) and (output := existing.get(_identity(source))):
            raise ValueError(f"writing {output} would overwrite the input {source}")


def _identity(path: str | Path) -> tuple[int, int]:
    status = Path(path).stat()
    return status.st_dev, status.st_ino
