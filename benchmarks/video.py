"""Steadiness of tracked points:  python benchmarks/video.py"""

import json
import tempfile
from collections.abc import Iterable
from pathlib import Path

import av
import cv2
import numpy as np

import jaxface
from jaxface.cli import SAMPLE_PHOTO
from jaxface.io.photos import read_photo

CORNERS = [36, 39, 42, 45, 48, 54]


def tracked_shapes(frames: Iterable[np.ndarray], path: Path, *, smooth: bool) -> np.ndarray:
    """The first face's landmarks, through a lossless clip at 30 frames a second."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream("ffv1", rate=30)
        for pixels in frames:
            if not stream.codec_context.is_open:
                stream.height, stream.width, stream.pix_fmt = *pixels.shape[:2], "bgr0"
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        container.mux(stream.encode())
    return np.stack([frame.faces.landmarks[0] for frame in jaxface.analyze_video(path, smooth=smooth)])


def steadiness(work: Path) -> dict[str, float]:
    """In percent of the distance between the eyes' centres: mean motion a frame under noise, and lag after a jump."""
    figures, rng = {}, np.random.default_rng(0)
    for scale in (0.5, 1, 2):
        photo = cv2.resize(read_photo(SAMPLE_PHOTO)[:280, 80:400], None, fx=scale, fy=scale)
        noisy = [np.clip(photo + rng.normal(0, 3, photo.shape), 0, 255).round().astype(np.uint8) for _ in range(90)]
        jump = round(20 * scale)
        frames = noisy[:80] + [np.roll(frame, jump, axis=1) for frame in noisy[80:]]
        for smooth in (False, True):
            shapes = tracked_shapes(frames, work / "still.mkv", smooth=smooth)
            eyes = np.linalg.norm(shapes[0, 36:42].mean(axis=0) - shapes[0, 42:48].mean(axis=0))
            steps = np.linalg.norm(np.diff(shapes[:80, CORNERS], axis=0), axis=-1)
            lag = np.linalg.norm(shapes[81, CORNERS] - shapes[79, CORNERS] - [jump, 0], axis=-1)
            name = f"eyes {eyes:.0f} px apart, {'smoothed' if smooth else 'raw'}"
            figures[f"{name}: motion"] = 100 * steps.mean() / eyes
            figures[f"{name}: lag in the second frame"] = 100 * lag.mean() / eyes
    return figures


with tempfile.TemporaryDirectory() as temporary:
    print(json.dumps({name: round(float(value), 3) for name, value in steadiness(Path(temporary)).items()}, indent=2))
