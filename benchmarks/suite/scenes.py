"""Folders, clips and crowds to time the pipeline on: from the data sets, or else from the bundled photo."""

from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from jaxface.cli import SAMPLE_PHOTO
from jaxface.io.photos import read_photo
from jaxface.io.video_reader import read_video
from jaxface.io.video_writer import VideoWriter


def write_photos(folder: Path, count: int, data: Path | None) -> Path:
    """JPEGs of 450x450, the original size of AFLW2000's, spread evenly over that set."""
    folder.mkdir()
    paths = sorted((data / "aflw2000").glob("*.jpg")) if data else [SAMPLE_PHOTO]
    for index in range(count):
        with Image.open(paths[index * len(paths) // count]) as image:
            box = (0, 0, max(image.size), max(image.size)) if data else (104, 10, 344, 250)
            image.crop(box).resize((450, 450)).save(folder / f"{index:05}.jpg", quality=90)
    return folder


def write_clip(path: Path, count: int, data: Path | None) -> Path:
    """H.264 of 640x360 at 30 frames a second: the carphone clip, played forward and backward."""
    if data:
        frames = [frame.pixels for frame in read_video(data / "media" / "carphone.mp4")]
    else:
        photo = read_photo(SAMPLE_PHOTO)
        frames = [photo[20:236, left : left + 264] for left in range(70, 110)]
    writer = VideoWriter(path)
    for index, pixels in enumerate(islice(cycle(frames + frames[::-1]), count)):
        writer.write(np.pad(cv2.resize(pixels, (440, 360)), ((0, 0), (100, 100), (0, 0))), index / 30)
    writer.close()
    return path


def crowd(count: int) -> np.ndarray:
    """A photo of 1024x768 with up to 80 faces."""
    head, photo = cv2.resize(read_photo(SAMPLE_PHOTO)[30:210, 134:314], (96, 96)), np.zeros((768, 1024, 3), np.uint8)
    for row, column in (divmod(index, 10) for index in range(count)):
        photo[96 * row :, 96 * column :][:96, :96] = head
    return photo
