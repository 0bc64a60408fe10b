"""Steadiness of tracked points, and time and memory over a short and a long clip.

python benchmarks/video.py --data DIR [steadiness] [length]
"""

import argparse
import json
import tempfile
from collections.abc import Iterable
from itertools import count
from pathlib import Path

import av
import cv2
import numpy as np
from measuring import JAXFACE, run

import jaxface
from jaxface.cli import SAMPLE_PHOTO
from jaxface.io.photos import read_photo
from jaxface.io.video_reader import read_video
from jaxface.io.video_writer import VideoWriter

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


def steadiness(_: Path, work: Path) -> dict[str, float]:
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


def length(data: Path, work: Path) -> dict[str, float]:
    """The carphone clip in a 640x360 frame, played forward and backward for two seconds, one minute and ten."""
    frames = [cv2.resize(frame.pixels, (440, 360)) for frame in read_video(data / "media" / "carphone.mp4")]
    writer = VideoWriter(work / "loop.mp4")
    for index, pixels in enumerate(frames + frames[::-1]):
        writer.write(np.pad(pixels, ((0, 0), (100, 100), (0, 0))), index / 30)
    writer.close()
    costs = {}
    for total in (60, 60, 1800, 18000):  # the first run fills the cache
        repeat_packets(work / "loop.mp4", work / "clip.mp4", total)
        costs[total] = run(*JAXFACE, "analyze", work / "clip.mp4", "-o", work / "faces.csv")
    figures = {}
    for total in (1800, 18000):
        figures[f"{total // 1800} min: ms a frame"] = 1000 * (costs[total].seconds - costs[60].seconds) / (total - 60)
        figures[f"{total // 1800} min: peak MB"] = costs[total].peak_mb
    return figures


def repeat_packets(source: Path, target: Path, total: int) -> None:
    with av.open(str(source)) as reading, av.open(str(target), "w") as writing:
        stream, index = writing.add_stream_from_template(reading.streams.video[0]), count()
        while True:
            reading.seek(0)
            for packet in filter(lambda packet: packet.size, reading.demux(video=0)):
                if (number := next(index)) == total:
                    return
                packet.pts = packet.dts = round(number / 30 / packet.time_base)
                packet.stream = stream
                writing.mux(packet)


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("--data", type=Path, required=True)
parser.add_argument("parts", nargs="*")
arguments, parts = parser.parse_args(), {"steadiness": steadiness, "length": length}
for part in arguments.parts or parts:
    with tempfile.TemporaryDirectory() as temporary:
        measured = parts[part](arguments.data, Path(temporary))
    print(json.dumps({name: round(float(value), 3) for name, value in measured.items()}, indent=2))
