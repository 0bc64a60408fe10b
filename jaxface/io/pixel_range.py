"""Which floats count as pixels."""

import numpy as np

_OVERSHOOT = 0.5
"""Floats may leave 0 to 1 by this much, as after added noise or sharpening."""


def require_unit_range(pixels: np.ndarray) -> None:
    low, high = pixels.min(), pixels.max()
    if not np.isfinite([low, high]).all():
        raise ValueError("the image holds NaN or infinite values")
    if low < -_OVERSHOOT or high > 1 + _OVERSHOOT:
        advice = "divide by 255" if low >= 0 and high <= 255 else "rescale them"
        raise ValueError(f"float pixels must run from 0 to 1, got {low:g} to {high:g}; {advice}")
