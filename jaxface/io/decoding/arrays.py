"""Pixels of any depth and number of channels as 8-bit RGB."""

import cv2
import numpy as np

from jaxface.io.pixel_range import require_unit_range

_PATCH = np.ones((5, 5), np.uint8)


def from_array(array: np.ndarray) -> np.ndarray:
    """Grey, RGB or RGBA as uint8 (H, W, 3). Alpha is dropped."""
    shape, array = array.shape, array[..., None] if array.ndim == 2 else array
    if array.ndim == 3 and shape[0] in (1, 3, 4) and array.shape[2] > 4:
        raise ValueError(f"the image has its channels first, shape {shape}; pass np.moveaxis(image, 0, -1)")
    if array.ndim != 3 or array.shape[2] > 4 or not array.size:
        raise ValueError(f"expected one image, (H, W) or (H, W, channels) with up to 4 channels; got shape {shape}")
    array = _to_bytes(array[..., :3] if array.shape[2] >= 3 else array[..., :1])
    return np.ascontiguousarray(np.broadcast_to(array, (*array.shape[:2], 3)))


def top_bits(array: np.ndarray) -> np.ndarray:
    """Whole numbers of more than 8 bits as uint8: the highest 8 bits that the picture uses.

    A camera that puts 10 bits into 16 and one that exposes 16 too little give the same numbers, so they get the
    same rule. What is in use is read off the brightest patch, since single pixels may be stuck.
    """
    brightest = int(cv2.erode(np.ascontiguousarray(array, np.float32), _PATCH).max())
    return (array >> max(0, brightest.bit_length() - 8)).clip(0, 255).astype(np.uint8)


def _to_bytes(array: np.ndarray) -> np.ndarray:
    if array.dtype == np.uint8:
        return array
    if array.dtype.kind == "u" and array.dtype.itemsize == 2:
        return top_bits(array)
    if "float" not in array.dtype.name:
        raise ValueError(f"pixels must be uint8, uint16 or floats from 0 to 1; got {array.dtype}")
    array = array.astype(np.float32, copy=False)
    require_unit_range(array)
    return (np.clip(array, 0, 1) * 255 + 0.5).astype(np.uint8)
