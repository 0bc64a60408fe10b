"""Photos, from files or from memory, as upright uint8 RGB arrays."""

import os
import warnings
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, UnidentifiedImageError

from jaxface.io.decoding.arrays import from_array
from jaxface.io.decoding.pages import Pages, from_pillow
from jaxface.io.decoding.pillow_settings import strict_pillow
from jaxface.io.errors import MediaError, require_content, too_large

Photo = str | os.PathLike[str] | Image.Image | ArrayLike


def to_rgb(photo: Photo) -> np.ndarray:
    """A path, a PIL image or an array as uint8 (H, W, 3). Alpha is dropped."""
    if isinstance(photo, str | os.PathLike):
        pixels, has_more = read_first_page(Path(photo))
        if has_more:
            advice = "analyze_video(path, frames=FPS) reads them all"
            warnings.warn(f"{photo} has several pages or frames, and only the first is used; {advice}", stacklevel=3)
        return pixels
    if isinstance(photo, Image.Image):
        return from_pillow(photo)
    return from_array(np.asarray(photo))


def read_photo(path: Path) -> np.ndarray:
    """Decode a whole file, or raise `MediaError`. Of several frames or pages, the first is read."""
    return read_first_page(path)[0]


def read_first_page(path: Path) -> tuple[np.ndarray, bool]:
    """As `read_photo`, and whether more pages follow."""
    with _opened(path) as file, _decoding(path):
        _, positions, first = _begin(file)
        if isinstance(first, Exception):
            raise first
        return first, next(positions, None) is not None


def read_pages(path: Path) -> Generator[np.ndarray | MediaError, None, None]:
    """Each page of a TIFF or frame of an animation, or why it cannot be read. Raises if the file cannot be opened."""
    with _opened(path) as file:
        with _decoding(path):
            pages, positions, first = _begin(file)
        yield _refusal(path, first) if isinstance(first, Exception) else first
        while True:
            try:
                with _decoding(path):
                    if (position := next(positions, None)) is None:
                        return
                    page = pages.read(position)
            except MediaError as error:
                page = error
            yield page


def count_pages(path: Path, at_most: int) -> int:
    """0 if the file is not a photo."""
    with suppress(MediaError), _opened(path) as file, _decoding(path):
        return len(list(islice(Pages(file), at_most)))
    return 0


def _begin(file: BinaryIO) -> tuple[Pages, Iterator[int], np.ndarray | Exception]:
    """The pages, the positions of the later ones, and the first or its fault. Metadata gets no say in that."""
    try:
        pages = Pages(file)
        positions = iter(pages)
        return pages, positions, pages.read(next(positions))
    except Image.DecompressionBombError:
        raise
    except Exception:
        pages = Pages(file, bare=True)
    positions = iter(pages)
    try:
        return pages, positions, pages.read(next(positions))
    except Exception as error:
        return pages, positions, error


@contextmanager
def _opened(path: Path) -> Iterator[BinaryIO]:
    require_content(path)
    try:
        file = path.open("rb")
    except OSError as error:
        raise MediaError(path, f"cannot open it: {error.strerror}") from error
    with closing(file):
        yield file


@contextmanager
def _decoding(path: Path) -> Iterator[None]:
    try:
        with strict_pillow():
            yield
    except Exception as error:  # on a damaged file, decoders raise nearly anything
        raise _refusal(path, error) from error


def _refusal(path: Path, error: Exception) -> MediaError:
    if isinstance(error, Image.DecompressionBombError):
        return too_large(path)
    if isinstance(error, UnidentifiedImageError):
        return MediaError(path, "not a photo or video in a known format, or its header is damaged")
    return MediaError(path, f"cannot read the photo: {error}".strip())
