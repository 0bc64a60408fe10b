"""Cropping a face with OpenCV's Haar cascade (Viola and Jones, on rapid object detection)."""

import functools
from pathlib import Path
from typing import Any

import cv2
import numpy as np


def haar_crop(photo: np.ndarray, size: int = 48) -> tuple[np.ndarray, bool]:
    """The largest face of an RGB photo in grey, and whether there was one. If not, the crop is the whole photo."""
    grey = cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY)
    boxes = _cascade().detectMultiScale(grey, scaleFactor=1.1, minNeighbors=5)
    left, top, width, height = max(boxes, key=lambda box: box[2], default=(0, 0, *grey.shape[::-1]))
    face = grey[top : top + height, left : left + width]
    return cv2.resize(face, (size, size), interpolation=cv2.INTER_AREA), len(boxes) > 0


@functools.cache
def _cascade() -> Any:
    if not hasattr(cv2, "CascadeClassifier"):
        raise ValueError("Haar cropping needs OpenCV 4: install jaxface with its `haar` extra")
    library: Any = cv2
    return library.CascadeClassifier(str(Path(library.data.haarcascades, "haarcascade_frontalface_default.xml")))
