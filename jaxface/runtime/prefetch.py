"""Doing work in threads before it is asked for."""

import itertools
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def prefetch(function: Callable[[T], R], items: Iterable[T], *, workers: int, ahead: int) -> Generator[R, None, None]:
    """`map`, with up to `ahead` results being made beyond the one that is awaited. An error is raised in its turn."""
    pool, pending = ThreadPoolExecutor(workers), deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > ahead:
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
