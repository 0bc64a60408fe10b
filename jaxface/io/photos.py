"""Photos, from files or from memory, as upright uint8 RGB arrays."""

import io
import os
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pi_heif
import simplejpeg
from numpy.typing import ArrayLike
from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError

from jaxface.io.errors import MAX_PIXELS, MediaError, require_content, too_large

Photo = str | os.PathLike[str] | Image.Image | ArrayLike

# Listed, because some of Pillow's other readers start outside programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "HEIF", "AVIF", "PPM")
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_OVERSHOOT = 0.5
"""Floats may leave 0 to 1 by this much, as after added noise or sharpening, and are clipped."""

_pillow_settings = threading.Lock()
pi_heif.register_heif_opener()


def to_rgb(photo: Photo) -> np.ndarray:
    """A path, a PIL image or an array as uint8 (H, W, 3). Alpha is dropped."""
    if isinstance(photo, str | os.PathLike):
        return read_photo(Path(photo))
    if isinstance(photo, Image.Image):
        return _from_pillow(photo)
    return _from_array(np.asarray(photo))


def read_photo(path: Path) -> np.ndarray:
    """Decode a whole file, or raise `MediaError`. Of several frames or pages, the first is read."""
    require_content(path)
    try:
        with _strict_pillow(), path.open("rb") as file, Image.open(file, formats=_FORMATS) as image:
            pixels = _from_pillow(image)
            if _is_filled_in(image, file):
                raise OSError("image file is truncated")
            return pixels
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise too_large(path) from None
    except UnidentifiedImageError:
        raise MediaError(path, "not a photo in a known format, or its header is damaged") from None
    except Exception as error:  # on a damaged file, decoders raise nearly anything
        raise MediaError(path, f"cannot read the photo: {error}".strip()) from error


@contextmanager
def _strict_pillow() -> Iterator[None]:
    """Pillow's limits are global, so ours are set for one file at a time and the caller's are put back."""
    with _pillow_settings, warnings.catch_warnings():
        warnings.simplefilter("error", Image.DecompressionBombWarning)
        before = Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES
        Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES = MAX_PIXELS, False
        try:
            yield
        finally:
            Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES = before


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


def _from_pillow(image: Image.Image) -> np.ndarray:
    image.load()  # turns a TIFF upright, and drops its orientation
    # Not ImageOps.exif_transpose, which rewrites the other tags too and fails on any odd one.
    with suppress(KeyError, SyntaxError):
        image = image.transpose(_UPRIGHT[image.getexif()[ExifTags.Base.Orientation]])
    if image.mode.startswith("I"):  # Pillow's own conversion would clip 16-bit grey to white
        return _from_array(np.asarray(image).clip(0, 65535).astype(np.uint16))
    return _from_array(np.asarray(image if image.mode in ("RGB", "F") else image.convert("RGB")))


def _from_array(array: np.ndarray) -> np.ndarray:
    shape, array = array.shape, array[..., None] if array.ndim == 2 else array
    if array.ndim == 3 and shape[0] in (1, 3, 4) and array.shape[2] > 4:
        raise ValueError(f"the image has its channels first, shape {shape}; pass np.moveaxis(image, 0, -1)")
    if array.ndim != 3 or array.shape[2] > 4 or not array.size:
        raise ValueError(f"expected one image, (H, W) or (H, W, channels) with up to 4 channels; got shape {shape}")
    array = _to_bytes(array[..., :3] if array.shape[2] >= 3 else array[..., :1])
    return np.ascontiguousarray(np.broadcast_to(array, (*array.shape[:2], 3)))


def _to_bytes(array: np.ndarray) -> np.ndarray:
    if array.dtype == np.uint8:
        return array
    if array.dtype.kind == "u" and array.dtype.itemsize == 2:
        # Cameras put 8, 10 or 12 bits into 16. Read as 16, such a picture would be black.
        top = int(array.max())
        return (array >> next(bits - 8 for bits in (8, 10, 12, 16) if top < 2**bits)).astype(np.uint8)
    if "float" not in array.dtype.name:
        raise ValueError(f"pixels must be uint8, uint16 or floats from 0 to 1; got {array.dtype}")
    array = array.astype(np.float32, copy=False)
    low, high = array.min(), array.max()
    if not np.isfinite([low, high]).all():
        raise ValueError("the image holds NaN or infinite values")
    if low < -_OVERSHOOT or high > 1 + _OVERSHOOT:
        advice = "divide by 255" if low >= 0 and high <= 255 else "rescale them"
        raise ValueError(f"float pixels must run from 0 to 1, got {low:g} to {high:g}; {advice}")
    return (np.clip(array, 0, 1) * 255 + 0.5).astype(np.uint8)
