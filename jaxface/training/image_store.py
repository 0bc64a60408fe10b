"""Decoded training images on disk, so that a data set need not fit in memory."""

import math
import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np


def store_images(images: Iterable[np.ndarray], near: Path, dtype: type = np.uint8) -> list[np.ndarray]:
    """Read-only views of `images`, all of `dtype`, which the system pages in as they are used.

    They lie in a nameless file on the disk of `near`, which is gone when the process ends.
    """
    folder, shapes = next(path for path in (near, *near.absolute().parents) if path.is_dir()), []
    with tempfile.TemporaryFile(dir=folder) as file:
        for image in images:
            file.write(image.tobytes())
            shapes.append(image.shape)
        if not shapes:
            return []
        file.flush()
        pixels = np.asarray(np.memmap(file, dtype, "r"))
    parts = np.split(pixels, np.cumsum([math.prod(shape) for shape in shapes])[:-1])
    return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]
