"""The pictures in a photo file: which of them are pages, and each one's upright pixels."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from typing import BinaryIO

import cv2
import numpy as np
import pi_heif
import simplejpeg
from PIL import ExifTags, Image, ImageFile, TiffImagePlugin

from jaxface.io.decoding.arrays import from_array, top_bits
from jaxface.io.decoding.metadata import without_metadata
from jaxface.io.errors import MAX_PIXELS

# Listed, because some of Pillow's other readers start outside programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "HEIF", "AVIF", "PPM")
_TRANSPOSED, _FLIPS = (5, 6, 7, 8), {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}
"""What makes each EXIF orientation upright: a transposition, and then `cv2.flip` with this code."""
_THUMBNAIL_OR_MASK = 0b101
_WHITE_IS_ZERO = 0
_LOW_BYTES = {";16B": ";16L", ";16L": ";16B", ";16N": ";16B" if sys.byteorder == "little" else ";16L"}

pi_heif.register_heif_opener()


class Pages:
    """An open photo. Whatever Pillow raises passes through."""

    def __init__(self, file: BinaryIO, *, bare: bool = False) -> None:
        """With `bare`, the decoder is not shown the metadata."""
        self._file, exif = file, b""
        if bare:
            file.seek(0)
            content, exif = without_metadata(file.read())
            self._file = io.BytesIO(content)
        self._image = self._open()
        self._twin: ImageFile.ImageFile | None = None
        self._unfinished = False
        if exif:
            self._image.info["exif"] = exif

    def __iter__(self) -> Iterator[int]:
        """The position of each page, including one that is too damaged to tell whether it is a page."""
        image = self._image
        if image.format == "HEIF":  # it lists neither thumbnails nor depth maps
            yield from sorted(range(getattr(image, "n_frames", 1)), key=image.tell().__ne__)
        elif image.format == "MPO" or not getattr(image, "is_animated", False):  # an MPO's others are previews
            yield 0
        elif isinstance(image, TiffImagePlugin.TiffImageFile):
            yield from _tiff_pages(image)
        else:
            for position in count(int(image.info.get("default_image", 0))):  # that is a PNG's stand-in for its frames
                try:
                    image.seek(position)
                except Exception as error:
                    # Frames build on each other, so damage is the end. A GIF does not say how many it has.
                    if not isinstance(error, EOFError) or (
                        image.format == "PNG" and position < getattr(image, "n_frames", 0)
                    ):
                        yield position
                    return
                yield position
                if self._unfinished:
                    return

    def read(self, position: int) -> np.ndarray:
        self._unfinished = True
        pixels = self._read(position)
        self._unfinished = False
        return pixels

    def _read(self, position: int) -> np.ndarray:
        image = _turn_to(self._image, position)
        if image.format in ("JPEG", "MPO") and image.mode == "RGB":
            # Several times faster than Pillow, to the same pixels. Pillow judges any file with the least flaw.
            with suppress(ValueError):
                self._file.seek(0)
                return _upright(simplejpeg.decode_jpeg(self._file.read(), strict=True), image)
        if _has_deep_colour(image):
            self._twin = self._twin or self._open()
            return _upright(from_array(_deep_colour(image, _turn_to(self._twin, position))), image)
        pixels = from_pillow(image)
        if not position and not getattr(image, "default_image", False) and _is_filled_in(image, self._file):
            raise OSError("image file is truncated")
        return pixels

    def _open(self) -> ImageFile.ImageFile:
        return Image.open(self._file, formats=_FORMATS)


def from_pillow(image: Image.Image) -> np.ndarray:
    image.load()  # turns a TIFF upright, and drops its orientation
    return _upright(_as_stored(image), image)


def _as_stored(image: Image.Image) -> np.ndarray:
    tags = getattr(image, "tag_v2", {})
    if not image.mode.startswith(("I", "F")):
        return from_array(np.asarray(image if image.mode == "RGB" else image.convert("RGB")))
    # Pillow's own conversion would clip deep grey to white, and only at 8 bits does it heed which end is black.
    array, inverted = np.asarray(image), tags.get(ExifTags.Base.PhotometricInterpretation) == _WHITE_IS_ZERO
    if image.mode == "F":
        return from_array(1 - array if inverted else array)
    return from_array(top_bits(~array if inverted else array))


def _upright(pixels: np.ndarray, image: Image.Image) -> np.ndarray:
    # Not ImageOps.exif_transpose, which rewrites the other tags too and fails on any odd one.
    try:
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
        flip = _FLIPS.get(orientation)
    except Exception:  # on damaged EXIF, Pillow raises nearly anything
        return pixels
    pixels = cv2.transpose(pixels) if orientation in _TRANSPOSED else pixels
    return pixels if flip is None else cv2.flip(pixels, flip)


def _turn_to(image: ImageFile.ImageFile, position: int) -> ImageFile.ImageFile:
    image.seek(position)
    if image.width * image.height > MAX_PIXELS:
        raise Image.DecompressionBombError
    return image


def _tiff_pages(image: TiffImagePlugin.TiffImageFile) -> Iterator[int]:
    found = False
    for position in count():
        try:
            with suppress(SyntaxError, TypeError, ValueError, KeyError, OSError):  # reading the page will say why
                image.seek(position)
        except EOFError:
            break
        kind = image.tag_v2.get(ExifTags.Base.NewSubfileType, image.tag_v2.get(ExifTags.Base.SubfileType) == 2)
        if not (isinstance(kind, int) and kind & _THUMBNAIL_OR_MASK):
            found = True
            yield position
        if image.tell() != position:
            break
    if not found:
        yield 0


def _has_deep_colour(image: ImageFile.ImageFile) -> bool:
    raw = _raw_mode(image.tile[0]) if image.tile and image.format in ("PNG", "TIFF") else ""
    is_composed = image.format == "PNG" and getattr(image, "is_animated", False)
    return raw.startswith("RGB") and raw[-4:] in _LOW_BYTES and not is_composed


def _deep_colour(image: ImageFile.ImageFile, twin: ImageFile.ImageFile) -> np.ndarray:
    """Of 16-bit colour Pillow keeps the high bytes. Told that the bytes are in the other order, it keeps the low."""
    raw = _raw_mode(twin.tile[0])
    low = raw[:-4] + _LOW_BYTES[raw[-4:]]
    twin.tile = [
        tile._replace(args=(low, *tile.args[1:]) if isinstance(tile.args, tuple) else low) for tile in twin.tile
    ]
    return np.asarray(image).astype(np.uint16) << 8 | np.asarray(twin)


def _raw_mode(tile: ImageFile._Tile) -> str:
    return str(tile.args[0] if isinstance(tile.args, tuple) else tile.args)


def _is_filled_in(image: Image.Image, file: BinaryIO) -> bool:
    """Whether the decoder made up the end of the picture.

    Pillow does so, silently, for a file whose lost end has become zeros (an interrupted copy) and for a cut
    JPEG that was given an end marker (a recovery tool). Sound files pass after a look at their last bytes.
    """
    if image.format not in ("JPEG", "MPO", "PNG"):
        return False
    file.seek(-8, os.SEEK_END)
    ends_in_zeros = not any(file.read())
    file.seek(0)
    if ends_in_zeros:
        Image.open(io.BytesIO(file.read().rstrip(b"\0")), formats=_FORMATS).load()  # raises if they were needed
    elif image.format != "PNG" and image.getpixel((-1, -1)) in (128, (128, 128, 128)):
        try:
            simplejpeg.decode_jpeg(file.read(), "GRAY", min_height=1, min_width=1, strict=True)
        except ValueError as warning:
            return "premature end" in str(warning).lower()
    return False
