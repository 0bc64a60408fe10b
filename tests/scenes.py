"""Photos and clips made from the bundled photo."""

from fractions import Fraction

import av
import cv2
import numpy as np

EYES, FACE_SIDE = np.array([226.0, 103.0]), 100
"""Where the astronaut's eyes are, and about how large her face is."""
CORNERS = [36, 39, 42, 45, 48, 54]


def head(photo):
    """Her head and shoulders, 180 pixels wide and 220 high."""
    return photo[10:230, 135:315]


def other_head(photo):
    """A stand-in for another person: mirrored, broader, and with other skin, hair and contrast."""
    changed = cv2.resize(head(photo)[:, ::-1], (216, 220))[:, 18:198]
    return (255 * (changed / 255) ** [1.9, 2.3, 2.0] * [0.85, 0.8, 0.75]).astype(np.uint8)


def scene(*pieces, size=(300, 520)):
    """A grey picture with each (piece, left, top) laid over the earlier ones."""
    picture = np.full((*size, 3), 110, np.uint8)
    for piece, left, top in pieces:
        shift = np.array([[1.0, 0, left], [0, 1, top]])
        cv2.warpAffine(piece, shift, size[::-1], picture, cv2.INTER_NEAREST, cv2.BORDER_TRANSPARENT)
    return picture


def write_clip(path, frames, times_ms=None, *, codec="libx264", rotation=None, mirrored=False, options=None):
    """At 30 frames a second, or at `times_ms`."""
    tick = Fraction(1, 1000) if times_ms is not None else Fraction(1, 30)
    with av.open(str(path), "w", options=options or {}) as container:
        settings = {"crf": "12", "preset": "veryfast"} if codec == "libx264" else {}
        stream = container.add_stream(codec, rate=30, options=settings)
        stream.height, stream.width = frames[0].shape[:2]
        stream.pix_fmt = {"ffv1": "bgr0", "mjpeg": "yuvj420p"}.get(codec, "yuv420p")
        stream.codec_context.time_base = stream.time_base = tick
        if codec != "libx264":
            stream.bit_rate = 4_000_000
        if rotation is not None:
            stream.set_display_rotation(rotation, hflip=mirrored)
        for index, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), format="rgb24")
            frame.pts, frame.time_base = index if times_ms is None else int(times_ms[index]), tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def with_shut_eye(photo, lids):
    """The eye within six points, painted over with the skin below it and a line of lashes."""
    (x, y), width, picture = lids.mean(axis=0), np.linalg.norm(lids[3] - lids[0]), photo.astype(np.float32)
    rows, columns = np.mgrid[: len(photo), : photo.shape[1]]
    slope = (lids[3, 1] - lids[0, 1]) / (lids[3, 0] - lids[0, 0])
    across, down = (columns - x) / width, (rows - y - slope * (columns - x)) / width
    lid = np.clip(4 * (1 - np.hypot(across / 0.75, down / 0.42)), 0, 1)[..., None]
    lashes = (np.exp(-(((down - 0.14 + 0.5 * across**2) / 0.06) ** 2)) * (np.abs(across) < 0.55))[..., None]
    picture += lid * (0.92 * picture[round(y + 0.6 * width), round(x)] - picture)
    return (picture * (1 - 0.7 * lashes)).astype(np.uint8)
