"""Doing work in threads before it is asked for."""

import itertools
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

_FADING = 0.9


class Room:
    """How many arrays like the recent ones fit in `most_bytes`, from 1 to `most`."""

    def __init__(self, most: int, most_bytes: int) -> None:
        self._most, self._most_bytes, self._recent = most, most_bytes, 0.0

    def saw(self, *arrays: object) -> None:
        self._recent = max(sum(getattr(array, "nbytes", 1) for array in arrays), _FADING * self._recent)

    def __int__(self) -> int:
        return max(1, min(self._most, int(self._most_bytes // self._recent))) if self._recent else 1


def prefetch(
    function: Callable[[T], R], items: Iterable[T], *, workers: int, ahead: int | Room
) -> Generator[R, None, None]:
    """`map`, with up to `ahead` results being made beyond the one that is awaited. An error is raised in its turn."""
    pool, pending = ThreadPoolExecutor(workers), deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            while len(pending) > int(ahead):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def in_own_thread(items: Generator[T, None, None], ahead: int) -> Generator[T, None, None]:
    """The same items, none of which may be None, drawn by `prefetch`."""
    drawn = prefetch(lambda _: next(items, None), itertools.count(), workers=1, ahead=ahead)
    with closing(items), closing(drawn):
        while (item := next(drawn)) is not None:
            yield item
