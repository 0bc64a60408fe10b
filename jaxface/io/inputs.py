"""From the paths that a user gave to the files to analyse, and to the names of their drawings."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from jaxface.io.decoding.containers import open_video
from jaxface.io.errors import MediaError
from jaxface.io.photos import count_pages
from jaxface.io.selection import WHOLE, Selection

PHOTO_SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif"}
PHOTO_SUFFIXES |= {".heic", ".heif", ".hif", ".avif", ".pgm", ".ppm"}
VIDEO_SUFFIXES = {
    *(".mp4", ".m4v", ".3gp", ".3g2", ".mov", ".qt", ".f4v", ".mj2", ".mkv", ".webm", ".avi", ".divx"),
    *(".flv", ".m2ts", ".m2t", ".tod", ".trp", ".mpg", ".mpeg", ".mpe", ".m1v", ".m2v", ".m2p", ".mpv"),
    *(".vob", ".vro", ".wmv", ".asf", ".wtv", ".dvr-ms", ".ogv", ".ogm", ".rmvb", ".mxf", ".gxf", ".dv"),
    *(".dif", ".dav", ".amv", ".h264", ".264", ".h265", ".265", ".hevc", ".h263", ".vvc", ".obu", ".ivf"),
    *(".mjpeg", ".mjpg", ".y4m", ".nut", ".nsv", ".cine"),
}
_VIDEO_OR_TEXT = {".ts", ".mts", ".mod"}
"""Source code has these suffixes too."""
_PERHAPS_VIDEO = {".ogg", ".rm", ".dat", ".swf", ".ser"}
_DRAWING_OR_CROP = re.compile(r"\.faces(\.\d+)?\.jpg$|\.faces\.mp4$|\.face\d+\.png$")
_LONGEST_NAME = 220
"""In bytes: file systems allow 255, and an ending is added."""


def is_video(source: str | Path) -> bool:
    """By its suffix, or by its content where the suffix does not tell."""
    path = Path(source)
    if (suffix := path.suffix.lower()) in PHOTO_SUFFIXES | VIDEO_SUFFIXES:
        return suffix in VIDEO_SUFFIXES
    with suppress(OSError, MediaError):
        if suffix in _VIDEO_OR_TEXT:
            with path.open("rb") as file:
                return b"\0" in (head := file.read(4096)) or b"\xff" in head
        if path.is_file() and not count_pages(path, 1):
            with open_video(path):
                return True
    return suffix in _VIDEO_OR_TEXT


def is_clip(source: str | Path, selection: Selection) -> bool:
    """Whether it is followed through time: a video, and given a rate a folder or a photo of several pages."""
    if selection.frames and (os.path.isdir(source) or count_pages(Path(source), 2) > 1):
        return True
    return is_video(source)


def find_sources(
    inputs: Sequence[str], pictures: Sequence[Path] = (), selection: Selection = WHOLE
) -> tuple[list[str], int]:
    """Each file once, in order, and how many files in folders were passed over.

    A file named in `inputs` is always taken, as is a folder that cannot be listed: reading it says why.
    Drawings and crops in the folders `pictures` are passed over. Given a rate, a folder stands for the photos in it.
    """
    sources, passed_over = {}, 0
    for given in inputs:
        is_folder = bool(given) and os.path.isdir(given)
        for source, wanted in _walk(Path(given), pictures, ()) if is_folder else [(given, True)]:
            if selection.frames and is_folder and Path(source).suffix.lower() in PHOTO_SUFFIXES:
                source, wanted = os.path.dirname(source) or ".", wanted and not _DRAWING_OR_CROP.search(source)
            if wanted:
                sources.setdefault(os.path.abspath(source), source)
            passed_over += not wanted
    return list(sources.values()), passed_over


def frames_in(folder: Path) -> list[Path]:
    """The photos of a folder that is read as a clip, in order. Subfolders are clips of their own."""
    try:
        photos = [path for path in _listing(folder) if path.suffix.lower() in PHOTO_SUFFIXES and _is_media(path)]
    except OSError as error:
        raise MediaError(folder, f"cannot open it: {error.strerror}") from error
    return [path for path in photos if not (os.path.isdir(path) or _DRAWING_OR_CROP.search(path.name))]


def _listing(folder: Path) -> list[Path]:
    """In natural order: `2` comes before `10`."""
    return sorted(folder.iterdir(), key=lambda path: (re.sub("[0-9]+", lambda n: n[0].zfill(30), path.name), path.name))


def _is_media(path: Path) -> bool:
    if path.name.startswith("._"):
        return False
    suffix = path.suffix.lower()
    return is_video(path) if suffix in _VIDEO_OR_TEXT | _PERHAPS_VIDEO else suffix in PHOTO_SUFFIXES | VIDEO_SUFFIXES


def _walk(folder: Path, pictures: Sequence[Path], above: tuple[Path, ...]) -> Iterator[tuple[str, bool]]:
    real = folder.resolve()
    if real in above:  # a link back up the tree
        return
    try:
        paths = _listing(folder)
    except OSError:
        yield str(folder), True
        return
    holds_pictures = any(real.is_relative_to(own.resolve()) for own in pictures)
    for path in paths:
        if os.path.isdir(path):
            hidden = path.name.startswith((".", "@eaDir", "$RECYCLE.BIN"))  # deleted photos and thumbnails
            inside = _walk(path, pictures, (*above, real))
            yield from ((source, wanted and not hidden) for source, wanted in inside)
            continue
        yield (
            str(path),
            _is_media(path) and not (holds_pictures and _DRAWING_OR_CROP.search(path.name)),
        )


def picture_names(sources: Sequence[str], folder: Path, selection: Selection = WHOLE) -> dict[str, Path]:
    """A name in `folder` for each source's pictures, without an ending. Subfolders below the common one are kept."""
    paths = {source: Path(os.path.abspath(source)) for source in sources}
    paths = {
        source: path
        for source, path in paths.items()
        if os.path.isfile(path) or (selection.frames and os.path.isdir(path))
    }
    if not paths:
        return {}
    root = os.path.commonpath([path.parent for path in paths.values()])
    clips = {path: is_clip(path, selection) for path in paths.values()}
    stems = Counter((str(path.with_suffix("")).casefold(), clips[path]) for path in paths.values())
    targets, taken = {}, set()
    for source, path in paths.items():
        # `a.jpg` and `a.png` side by side keep their suffixes. A clip's pictures have other endings than a photo's.
        clip = clips[path]
        name = path.stem if stems[str(path.with_suffix("")).casefold(), clip] == 1 and path.is_file() else path.name
        name = shortened(name)
        while (str(target := folder / path.parent.relative_to(root) / name).casefold(), clip) in taken:
            name += "_"
        taken.add((str(target).casefold(), clip))
        targets[source] = target
    return targets


def shortened(name: str) -> str:
    """A file's name with room for an ending. Nothing is left of one like `..`, so it becomes `_`."""
    name = os.fsencode(name)[:_LONGEST_NAME].decode(errors="ignore")
    return name if name.strip(".") else "_"


def refuse_overwriting(sources: Sequence[str | Path], outputs: Sequence[Path]) -> None:
    """Raise `ValueError` if an output is one of the sources, under any name."""
    existing = {_identity(path): path for path in outputs if os.path.exists(path)}
    for source in sources if existing else ():
        if os.path.exists(source) and (output := existing.get(_identity(source))):
            raise ValueError(f"writing {output} would overwrite the input {source}")


def _identity(path: str | Path) -> tuple[int, int]:
    status = Path(path).stat()
    return status.st_dev, status.st_ino
