"""Folders, clips and crowds to time the pipeline on: from the data sets, or else from the bundled photo."""

import shutil
from collections.abc import Callable, Iterable, Iterator
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from jaxface.cli import SAMPLE_PHOTO
from jaxface.io.photos import read_photo
from jaxface.io.video_reader import read_video
from jaxface.io.video_writer import VideoWriter

Scene = Callable[[int, Path | None], Iterator[np.ndarray]]
"""From a number of pictures and the data sets to at most that many pictures."""


def portraits(count: int, data: Path | None) -> Iterator[np.ndarray]:
    """450x450, the original size of AFLW2000's photos, spread evenly over that set."""
    paths = sorted((data / "aflw2000").glob("*.jpg")) if data else [SAMPLE_PHOTO]
    if not paths:
        raise ValueError(f"there are no photos in {data}/aflw2000")
    for index in range(count := min(count, len(paths))):
        with Image.open(paths[index * len(paths) // count]) as image:
            box = (0, 0, max(image.size), max(image.size)) if data else (104, 10, 344, 250)
            yield np.asarray(image.convert("RGB").crop(box).resize((450, 450)))


def large_portraits(count: int, data: Path | None) -> Iterator[np.ndarray]:
    """Up to ten of 4000x3000. A portrait fills the middle, and grain makes them as slow to decode as a camera's."""
    grain = np.random.default_rng(0).integers(0, 12, (3000, 4000, 1), np.uint8).repeat(3, axis=2)
    for photo in portraits(min(count, 10), data):
        yield cv2.add(np.pad(cv2.resize(photo, (2000, 2000)), ((500, 500), (1000, 1000), (0, 0)), "edge"), grain)


def one_talking(count: int, data: Path | None) -> Iterator[np.ndarray]:
    """640x360."""
    for pixels in islice(cycle(_there_and_back(data)), count):
        yield np.pad(cv2.resize(pixels, (440, 360)), ((0, 0), (100, 100), (0, 0)))


def five_talking(count: int, data: Path | None) -> Iterator[np.ndarray]:
    """1920x1080, like a video call: five moments of the clip side by side, large enough for MediaPipe to find."""
    frames = _there_and_back(data)
    for index in range(count):
        tiles = [cv2.resize(frames[(index + 17 * k) % len(frames)], (880, 720))[40:580, 100:740] for k in range(5)]
        yield np.vstack([np.hstack(tiles[:3]), np.pad(np.hstack(tiles[3:]), ((0, 0), (320, 320), (0, 0)))])


def crowd(count: int) -> np.ndarray:
    """A photo of 1024x768 with up to 80 faces."""
    head, photo = cv2.resize(read_photo(SAMPLE_PHOTO)[30:210, 134:314], (96, 96)), np.zeros((768, 1024, 3), np.uint8)
    for row, column in (divmod(index, 10) for index in range(count)):
        photo[96 * row :, 96 * column :][:96, :96] = head
    return photo


def write_photos(folder: Path, photos: Iterable[np.ndarray], count: int) -> Path:
    """`count` JPEGs. If there are fewer photos, they repeat."""
    folder.mkdir()
    paths = [folder / f"{index:05}.jpg" for index in range(count)]
    for photo, path in zip(photos, paths, strict=False):
        Image.fromarray(photo).save(path, quality=90)
    written = sorted(folder.iterdir())
    for source, path in zip(cycle(written), paths[len(written) :], strict=False):
        shutil.copy(source, path)
    return folder


def write_clip(path: Path, frames: Iterable[np.ndarray]) -> Path:
    """H.264 at 30 frames a second."""
    writer = VideoWriter(path)
    for index, pixels in enumerate(frames):
        writer.write(pixels, index / 30)
    writer.close()
    return path


def _there_and_back(data: Path | None) -> list[np.ndarray]:
    """The carphone clip, played forward and backward."""
    if data:
        frames = [frame.pixels for frame in read_video(data / "media" / "carphone.mp4")]
    else:
        photo = read_photo(SAMPLE_PHOTO)
        frames = [photo[20:236, left : left + 264] for left in range(70, 110)]
    return frames + frames[::-1]
