"""Photos, from files or from memory, as upright uint8 RGB arrays."""

import os
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pi_heif
from numpy.typing import ArrayLike
from PIL import Image, ImageFile, ImageOps, UnidentifiedImageError

from jaxface.io.errors import MAX_PIXELS, MediaError, require_content, too_large

Photo = str | os.PathLike[str] | Image.Image | ArrayLike

# Listed, because some of Pillow's other readers start outside programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "HEIF", "AVIF", "PPM")
_OVERSHOOT = 0.5
"""Floats may leave 0 to 1 by this much, as after added noise or sharpening, and are clipped."""

_pillow_settings = threading.Lock()
pi_heif.register_heif_opener()


def to_rgb(photo: Photo) -> np.ndarray:
    """A path, a PIL image or an array as uint8 (H, W, 3). Alpha is dropped."""
    if isinstance(photo, str | os.PathLike):
        return read_photo(Path(photo))
    if isinstance(photo, Image.Image):
        return _from_pillow(ImageOps.exif_transpose(photo))
    return _from_array(np.asarray(photo))


def read_photo(path: Path) -> np.ndarray:
    """Decode a whole file, or raise `MediaError`. Of several frames or pages, the first is read."""
    require_content(path)
    try:
        with _strict_pillow(), path.open("rb") as file, Image.open(file, formats=_FORMATS) as image:
            ImageOps.exif_transpose(image, in_place=True)
            return _from_pillow(image)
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


def _from_pillow(image: Image.Image) -> np.ndarray:
    if image.mode.startswith("I"):  # Pillow's own conversion would clip 16-bit grey to white
        return _from_array(np.clip(image, 0, 65535).astype(np.uint16))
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
        return (array >> 8).astype(np.uint8)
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
