"""Analysing photos: one, or many in batches."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar, Unpack

import jax
import numpy as np

from jaxface.io.errors import MediaError
from jaxface.io.photos import Photo, to_rgb
from jaxface.pipeline.analyzer import Analyzer, Found
from jaxface.pipeline.faces import Faces
from jaxface.pipeline.frontal import Choices, analyzer_for

_CHUNK = 16
_BYTES_AT_ONCE = 32_000_000
"""A chunk of large photos is taken in parts of about this much, so that memory stays small."""

T = TypeVar("T")
R = TypeVar("R")


def analyze(photo: Photo, **choices: Unpack[Choices]) -> Faces:
    """Every face in a photo, best first, as NumPy arrays.

    `photo` is a path, a PIL image, or an array (H, W) or (H, W, channels): grey, RGB or RGBA; uint8,
    uint16 or floats from 0 to 1. A file that cannot be read raises `MediaError`.
    `model` is `fast`, the default, or `accurate`. `detector`, `landmarks` and `expression` each name a run of
    `jaxface train` to use instead of the shipped stage.
    `frontal` is a photo of one person, whose 3D shape every face's pose is then measured against.
    """
    analyzer, pixels = analyzer_for(**choices), to_rgb(photo)
    return analyzer.faces(analyzer([pixels])[0], pixels.shape)


def analyze_many(photos: Iterable[Photo], **choices: Unpack[Choices]) -> Iterator[Faces]:
    """`analyze` for each photo, in order and in batches. A file that cannot be read raises in its turn."""
    if isinstance(photos, str | os.PathLike):
        raise ValueError(f"analyze_many takes an iterable of photos, got the single path {photos}")
    # Pixels are copied as they are drawn, since a generator may reuse its buffer or close its image.
    drawn = (photo if isinstance(photo, str | os.PathLike) else to_rgb(photo).copy() for photo in photos)
    yield from faces_in(analyzer_for(**choices), drawn, to_rgb)


def faces_in(analyzer: Analyzer, items: Iterable[T], read: Callable[[T], np.ndarray]) -> Iterator[Faces]:
    """The faces of each item in order. An error of `read` is raised in its turn."""
    for result in map_photos(analyzer, items, read, lambda _, pixels, found: analyzer.faces(found, pixels.shape)):
        if isinstance(result, MediaError):
            raise result
        yield result


def map_photos(
    analyzer: Analyzer,
    items: Iterable[T],
    read: Callable[[T], np.ndarray],
    finish: Callable[[T, np.ndarray, list[Found]], R],
) -> Iterator[R | MediaError]:
    """`finish(item, pixels, faces)` for each item in order, or the error that `read` raised for it."""
    abandoned = threading.Event()
    workers = jax.local_device_count() + 1  # while one decodes or cuts patches, the others keep the devices busy

    def work(chunk: Sequence[T]) -> list[R | MediaError]:
        results: dict[int, R | MediaError] = {}
        held: dict[int, np.ndarray] = {}
        for index, item in enumerate(chunk):
            if abandoned.is_set():
                return []
            try:
                held[index] = read(item)
            except MediaError as error:
                results[index] = error
            if index == len(chunk) - 1 or _is_heavy(held.values()):
                found = zip(held, analyzer(list(held.values())), strict=True)
                results |= {i: finish(chunk[i], held[i], faces) for i, faces in found}
                held = {}
        return [results[index] for index in range(len(chunk))]

    pool, pending = ThreadPoolExecutor(workers), deque()
    try:
        for chunk in _chunks(items):
            pending.append(pool.submit(work, chunk))
            if len(pending) > workers:
                yield from pending.popleft().result()
        while pending:
            yield from pending.popleft().result()
    finally:
        abandoned.set()
        pool.shutdown()


def _chunks(items: Iterable[T]) -> Iterator[list[T]]:
    chunk = []
    for item in items:
        chunk.append(item)
        if len(chunk) == _CHUNK or _is_heavy(chunk):
            yield chunk
            chunk = []
    if chunk:
        yield chunk


def _is_heavy(items: Iterable[object]) -> bool:
    return sum(item.nbytes for item in items if isinstance(item, np.ndarray)) >= _BYTES_AT_ONCE
