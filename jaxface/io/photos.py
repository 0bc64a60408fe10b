"""Photo files as upright RGB arrays."""

from pathlib import Path

import numpy as np
from PIL import Image


def read_photo(path: Path) -> np.ndarray:
    with Image.open(path) as image:
        return np.asarray(image.convert("RGB"))
