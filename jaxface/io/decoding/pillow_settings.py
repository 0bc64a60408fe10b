"""Pillow's limits are global. Ours hold while any thread decodes a file, and then the caller's are put back."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from PIL import Image, ImageFile, TiffImagePlugin

from jaxface.io.errors import MAX_PIXELS

_BIG_ENDIAN_WHITE_IS_ZERO = (TiffImagePlugin.MM, 0, (1,), 1, (16,), ())

_counting, _undo = threading.Lock(), ExitStack()
_readers = 0


@contextmanager
def strict_pillow() -> Iterator[None]:
    global _readers
    with _counting:
        if not _readers:
            _undo.enter_context(_our_settings())
        _readers += 1
    try:
        yield
    finally:
        with _counting:
            _readers -= 1
            if not _readers:
                _undo.close()


@contextmanager
def _our_settings() -> Iterator[None]:
    before = Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES, TiffImagePlugin.OPEN_INFO
    Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES = MAX_PIXELS, False
    TiffImagePlugin.OPEN_INFO = {_BIG_ENDIAN_WHITE_IS_ZERO: ("I;16B", "I;16B")} | TiffImagePlugin.OPEN_INFO
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module=r"PIL\.")  # about metadata, or a size that we refuse
            yield
    finally:
        Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES, TiffImagePlugin.OPEN_INFO = before
