"""Analysing photos: one, or many in batches."""

import functools
import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

import jax
import numpy as np
from numpy.typing import ArrayLike

from jaxface.io.errors import MediaError
from jaxface.io.photos import Photo, to_rgb
from jaxface.io.runs.claims import Origin
from jaxface.runtime.analyzer import Analyzer
from jaxface.runtime.batching import grouped
from jaxface.runtime.crops import PhotoCrops, checked_folder, cut_faces, name_in
from jaxface.runtime.hardware import Hardware
from jaxface.runtime.loading import Names, Run, get_analyzer
from jaxface.runtime.neutral import refuse_auto
from jaxface.runtime.prefetch import Room, prefetch
from jaxface.stages.faces import Faces
from jaxface.stages.inputs import checked_boxes
from jaxface.stages.model import Model
from jaxface.stages.presets import Folder

T = TypeVar("T")
R = TypeVar("R")


def analyze(
    photo: Photo,
    *,
    model: Folder | Model = "fast",
    boxes: ArrayLike | None = None,
    largest: bool = False,
    min_score: float | None = None,
    min_face: float | None = None,
    outputs: Names | None = None,
    crops: Folder | None = None,
    detector: Run = None,
    landmarks: Run = None,
    expression: Run = None,
    frontal: Photo | None = None,
    neutral: Photo | None = None,
) -> Faces:
    """Every face in a photo, best first, as NumPy arrays.

    - `photo` is a path, a PIL image, or an array (H, W) or (H, W, channels): grey, RGB or RGBA; uint8, uint16 or
      floats from 0 to 1. A file that cannot be read raises `MediaError`.
    - `model` is `"fast"`, `"accurate"`, a `Model`, or the folder of a saved one.
    - `boxes` (N, 4) skip the detector: each gives one face, in their order, as in `Model.measure`.
    - `largest` keeps only the face with the largest box.
    - `min_score` is the score above which a face is reported, in place of the model's own.
    - `min_face` is the smallest face to look for, in pixels, as in `Model.min_face`. A larger one saves time.
    - `outputs` names the heads to run, such as `["pose"]` or `"pose,mouth"`, as in `Model.only`.
    - `crops` is a folder in which each face is saved as `align` frames it, named as by the command's `--crops`.
    - `detector`, `landmarks` and `expression` each name a run of `jaxface train` to use in place of that stage.
    - `frontal` is a photo of one person, against whose 3D shape every face's pose is then measured.
    - `neutral` is a photo of one person's resting face, from which every face's blendshapes are then measured.

    >>> jaxface.analyze("photo.jpg").expression_names
    ['happiness']
    """
    refuse_auto(neutral)
    analyzer = get_analyzer(
        model,
        detector,
        landmarks,
        expression,
        frontal,
        neutral,
        outputs=outputs,
        min_score=min_score,
        min_face=min_face,
    )
    folder, pixels = checked_folder(crops), to_rgb(photo)
    [faces] = analyzer([pixels], None if boxes is None else [checked_boxes(boxes, pixels.shape)])
    return _saved(_kept(photo, pixels, faces, largest=largest, folder=folder), 0, folder)


def analyze_many(
    photos: Iterable[Photo],
    *,
    model: Folder | Model = "fast",
    boxes: Iterable[ArrayLike] | None = None,
    largest: bool = False,
    min_score: float | None = None,
    min_face: float | None = None,
    outputs: Names | None = None,
    crops: Folder | None = None,
    detector: Run = None,
    landmarks: Run = None,
    expression: Run = None,
    frontal: Photo | None = None,
    neutral: Photo | None = None,
) -> Iterator[Faces]:
    """`analyze` for each photo, in order, in batches and on all devices. `boxes` holds those of each photo.

    A file that cannot be read raises `MediaError` in its turn.

    >>> [len(faces) for faces in jaxface.analyze_many(["photo.jpg", image[300:]])]
    [1, 0]
    """
    if isinstance(photos, str | os.PathLike):
        raise ValueError(f"analyze_many takes an iterable of photos, got the single path {photos}")
    if len(shape := getattr(photos, "shape", ())) == 3 and shape[2] <= 4:
        raise ValueError(f"analyze_many takes an iterable of photos, got one image of shape {shape}")
    drawn = itertools.starmap(_drawn, enumerate(photos))
    refuse_auto(neutral)
    analyzer = get_analyzer(
        model,
        detector,
        landmarks,
        expression,
        frontal,
        neutral,
        outputs=outputs,
        min_score=min_score,
        min_face=min_face,
    )
    folder = checked_folder(crops)
    results = map_photos(analyzer, drawn, _read, functools.partial(_kept, largest=largest, folder=folder), boxes)
    return (_saved(result, index, folder) for index, result in enumerate(_raising(results)))


def _drawn(index: int, photo: Photo) -> Any:
    """Pixels are copied as they are drawn, since a generator may reuse its buffer. An error waits for its turn."""
    try:
        return photo if isinstance(photo, str | os.PathLike) else to_rgb(photo).copy()
    except ValueError as error:
        return MediaError(f"photo {index}", str(error))


def _read(photo: Any) -> np.ndarray:
    if isinstance(photo, MediaError):
        raise photo
    return to_rgb(photo)


def largest_of(faces: Faces) -> np.ndarray:
    """The index of the face with the largest box, in an array that is empty if there is nobody."""
    boxes = np.asarray(faces.boxes)
    return np.argsort(-np.prod(boxes[:, 2:] - boxes[:, :2], axis=1), stable=True)[:1]


class _Kept(NamedTuple):
    faces: Faces
    crops: Sequence[np.ndarray] = ()
    path: str | os.PathLike[str] | None = None
    origin: Origin | None = None


def _kept(photo: Photo, pixels: np.ndarray, faces: Faces, *, largest: bool, folder: Path | None) -> _Kept:
    faces = faces[largest_of(faces)] if largest else faces
    if folder is None:
        return _Kept(faces)
    path = photo if isinstance(photo, str | os.PathLike) else None
    return _Kept(faces, cut_faces(pixels, np.asarray(faces.landmarks)), path, Origin.of(path or pixels.tobytes()))


def _saved(kept: _Kept, index: int, folder: Path | None) -> Faces:
    """Photos take their names in order, so that the same call gives the same names."""
    if folder and kept.origin:
        PhotoCrops(name_in(folder, kept.path or f"image{index}"), kept.origin).save(kept.crops)
    return kept.faces


def faces_in(
    analyzer: Analyzer, items: Iterable[T], read: Callable[[T], np.ndarray], boxes: Iterable[ArrayLike] | None = None
) -> Iterator[Faces]:
    """The faces of each item in order. An error of `read` is raised in its turn."""
    return _raising(map_photos(analyzer, items, read, lambda item, pixels, faces: faces, boxes))


def _raising(results: Iterable[R | MediaError]) -> Iterator[R]:
    for result in results:
        if isinstance(result, MediaError):
            raise result
        yield result


class _Read(NamedTuple, Generic[T]):
    item: T
    boxes: Any
    pixels: np.ndarray | MediaError


def map_photos(
    analyzer: Analyzer,
    items: Iterable[T],
    read: Callable[[T], np.ndarray],
    finish: Callable[[T, np.ndarray, Faces], R],
    boxes: Iterable[ArrayLike] | None = None,
) -> Iterator[R | MediaError]:
    """`finish(item, pixels, faces)` for each item in order, or the error that `read` raised for it."""

    def decode(pair: tuple[T, Any]) -> _Read[T]:
        try:
            room.saw(pixels := read(pair[0]))
            return _Read(*pair, pixels)
        except MediaError as error:
            return _Read(*pair, error)

    def work(group: Sequence[_Read[T]]) -> list[R | MediaError]:
        sound = [(pixels, own) for _, own, pixels in group if not isinstance(pixels, MediaError)]
        given = None if boxes is None else [checked_boxes(own, pixels.shape) for pixels, own in sound]
        found = iter(analyzer([pixels for pixels, _ in sound], given))
        return [x if isinstance(x, MediaError) else finish(item, x, next(found)) for item, _, x in group]

    workers, room = analyzer.hardware.workers, _room(analyzer.hardware)
    with closing(prefetch(decode, with_boxes(items, boxes), workers=workers, ahead=room)) as decoded:
        yield from map_groups(analyzer.hardware, work, decoded, lambda photo: photo.pixels)


def map_groups(
    hardware: Hardware, work: Callable[[list[T]], list[R]], items: Iterable[T], pixels_of: Callable[[T], Any]
) -> Iterator[R]:
    """The results of `work`, in order. Threads give it as many items at a time as suit the hardware."""

    def on_device(group: list[T]) -> list[R]:
        room.saw(*map(pixels_of, group))
        with jax.default_device(hardware.devices[0]):  # a new thread does not inherit the caller's
            return work(group)

    groups, room = grouped(items, pixels_of, hardware.photos, hardware.photo_bytes), _room(hardware)
    with closing(prefetch(on_device, groups, workers=hardware.workers, ahead=room)) as results:
        yield from itertools.chain.from_iterable(results)


def _room(hardware: Hardware) -> Room:
    """So that large photos do not take more memory on more cores."""
    return Room(hardware.workers, 8 * hardware.photo_bytes)


def with_boxes(items: Iterable[T], boxes: Iterable[ArrayLike] | None) -> Iterator[tuple[T, np.ndarray | None]]:
    """Each item with a copy of its boxes, or with None if there are none at all."""
    if boxes is None:
        yield from zip(items, itertools.repeat(None))
        return
    missing: Any = object()
    for index, (item, own) in enumerate(itertools.zip_longest(items, boxes, fillvalue=missing)):
        if item is missing or own is missing:
            longer = "boxes" if item is missing else "images"
            raise ValueError(f"boxes needs one entry for each image, but after {index:,} only the {longer} go on")
        yield item, np.array(own, np.float32)
