"""The mouths of labelled photos as the cascade frames them, and scraps of photos to make covers from."""

import csv
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import jax
import numpy as np

from jaxface import Faces, analyze_many, ops
from jaxface.data.records import LabelledFace, LabelledPhoto
from jaxface.io.photos import read_photo
from jaxface.stages.shipped.visibility import doubt_of_lips
from jaxface.training import augment
from jaxface.training.tasks.visibility.covers import SIZE

_SMALLEST_FACE = 20
_mouth_view, _doubt = jax.jit(ops.mouth_view), jax.jit(doubt_of_lips)


@dataclass(frozen=True)
class Mouth:
    name: str
    """The photo's name and the face's place in its labels, as `image_0001:0`."""
    image: np.ndarray
    """(SIZE, SIZE, 3): `ops.mouth_view` of the points that the cascade found."""
    points: np.ndarray
    """Those points, in `image`."""
    face_side: float
    """In the photo's pixels."""
    doubt: float
    """`doubt_of_lips`."""
    visible: bool = True

    @property
    def places(self) -> tuple[np.ndarray, np.ndarray]:
        """The row and column of each point."""
        x, y = np.clip(self.points.round().astype(int), 0, SIZE - 1).T
        return y, x

    @property
    def skin(self) -> np.ndarray:
        """The nose's colour."""
        return self.image[self.places][28:36].mean(axis=0) + 5

    @property
    def grey(self) -> bool:
        return np.array_equal(self.image[..., 0], self.image[..., 2])

    @property
    def gap(self) -> float:
        """Between the lips, as a share of the face's side."""
        return float(self.points[66, 1] - self.points[62, 1]) / SIZE


def as_photos(faces: Sequence[LabelledFace]) -> list[LabelledPhoto]:
    boxes = [np.r_[np.nanmin(face.points, axis=0), np.nanmax(face.points, axis=0)] for face in faces]
    return [LabelledPhoto(face.path, face.group, box[None]) for face, box in zip(faces, boxes, strict=True)]


def labelled_as(photo: LabelledPhoto, box: np.ndarray) -> int | None:
    """Which of the photo's boxes a found one is, if any."""
    apart = np.abs(photo.boxes - box[None]).mean(axis=1) / np.max(box[2:] - box[:2])
    return int(apart.argmin()) if apart.min(initial=1) < 0.21 else None


def found_mouths(photos: Sequence[LabelledPhoto]) -> Iterator[Mouth]:
    """One for each labelled face that the shipped model finds."""
    for photo, faces in zip(photos, analyze_many(photo.path for photo in photos), strict=True):
        pixels = read_photo(photo.path)
        for face in faces:
            if (place := labelled_as(photo, np.asarray(face.boxes))) is not None:
                yield from _cut(f"{photo.path.stem}:{place}", pixels, face)


def thumbnail_mouths(images: Mapping[str, np.ndarray]) -> Iterator[Mouth]:
    """One for each named grey picture of one face, if the shipped model finds it."""
    for (name, image), faces in zip(images.items(), analyze_many(images.values()), strict=True):
        if faces:
            yield from _cut(f"{name}:0", cv2.cvtColor(image, cv2.COLOR_GRAY2RGB), faces[0])


def _cut(name: str, pixels: np.ndarray, face: Faces) -> Iterator[Mouth]:
    """The mouth of one face, unless that is too small."""
    centre, side, down = jax.device_get(_mouth_view(face.landmarks))
    if side >= _SMALLEST_FACE:
        matrix = augment.view_matrix(centre, float(side), augment.angle_of(down), SIZE)
        image = augment.warp(pixels, matrix, SIZE, border=cv2.BORDER_REPLICATE)
        points = augment.move_points(matrix, np.asarray(face.landmarks))
        yield Mouth(name, image, points, float(side), float(_doubt(face.landmark_confidence)))


def faceless_scraps(photos: Sequence[LabelledPhoto]) -> Iterator[np.ndarray]:
    """Four squares of each photo: two at random, and the two with most skin, which are often hands and arms."""
    rng = np.random.default_rng(0)
    for photo in photos:
        pixels, boxes = read_photo(photo.path), np.concatenate([photo.boxes, photo.doubtful])
        size, squares = np.array(pixels.shape[1::-1]), []
        for side in (rng.uniform(0.08, 0.35, 24) * size.min()).astype(int):
            x, y = corner = rng.integers(0, size - side)
            if not ((boxes[:, :2] < corner[None] + side) & (boxes[:, 2:] > corner[None])).all(axis=1).any():
                squares.append(cv2.resize(pixels[y : y + side, x : x + side], (SIZE, SIZE)))
        yield from squares[:2] + sorted(squares[2:], key=_skin_and_detail)[-2:]


def _skin_and_detail(image: np.ndarray) -> float:
    grey, red, blue = cv2.split(cv2.cvtColor(image, cv2.COLOR_RGB2YCrCb))
    return float(np.mean((red > 138) & (red < 172) & (blue > 90) & (blue < 125)) * np.sqrt(grey.std()))


def read_verdicts(path: Path) -> dict[str, str]:
    """`hidden`, `doubtful` or `clear` for each `Mouth.name` in the table."""
    with path.open(newline="") as file:
        return {row["face"]: row["mouth"] for row in csv.DictReader(file)}


def judged(mouths: Iterable[Mouth], verdicts: Mapping[str, str]) -> list[Mouth]:
    """Without the doubtful ones. A mouth that has no verdict is visible."""
    pairs = ((mouth, verdicts.get(mouth.name)) for mouth in mouths)
    return [replace(mouth, visible=verdict != "hidden") for mouth, verdict in pairs if verdict != "doubtful"]


def covered_share(face: LabelledFace) -> float:
    """Of the mouth's points that face the camera, in MERL-RAV's labels, for which a moustache is a cover too."""
    covered, away = (sum(point >= ops.MOUTH.start for point in part) for part in (face.covered, face.turned_away))
    return covered / max(20 - away, 1)
