"""Drawing batches, and making them ahead of the step that needs them."""

import os
import time
import typing
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import Any, TypeVar

import numpy as np

from jaxface.runtime.prefetch import prefetch
from jaxface.training.task import Batch, Task, TrainConfig

_THREADS = min(8, max(1, (os.cpu_count() or 1) // 2))

T = TypeVar("T")
Mixture = Sequence[tuple[float, Sequence[T]]]
"""Pairs of a share of the batch and the examples that fill it."""


def draw(rng: np.random.Generator, mixture: Mixture[T], count: int) -> list[T]:
    shares = np.array([share for share, _ in mixture])
    pools = [mixture[i][1] for i in rng.choice(len(mixture), count, p=shares / shares.sum())]
    return [pool[rng.integers(len(pool))] for pool in pools]


def next_in_epoch(rng: np.random.Generator, count: int, size: int) -> np.ndarray:
    """The examples for the step that `rng` belongs to, when each epoch goes once through `count` in a new order."""
    seed, step = typing.cast(Any, rng.bit_generator.seed_seq).entropy
    epochs, places = np.divmod((step - 1) * size + np.arange(size), count)
    orders = {epoch: np.random.default_rng([seed, epoch, count]).permutation(count) for epoch in set(epochs)}
    return np.array([orders[epoch][place] for epoch, place in zip(epochs, places, strict=True)])


class Batches:
    """The steps after `done`, with their batches. Each batch depends on the seed and its step alone."""

    def __init__(self, task: Task, config: TrainConfig, done: int) -> None:
        self._task, self._config, self._done = task, config, done
        self.waited_s = 0.0
        """How long the consumer has been kept waiting."""

    def __iter__(self) -> Iterator[tuple[int, Batch]]:
        steps = range(self._done + 1, self._config.steps + 1)
        with closing(prefetch(self._make, steps, workers=_THREADS, ahead=_THREADS + 2)) as batches:
            for step in steps:
                asked = time.monotonic()
                batch = next(batches)
                self.waited_s += time.monotonic() - asked
                yield step, batch

    def _make(self, step: int) -> Batch:
        return self._task.batch(np.random.default_rng([self._config.seed, step]), self._config.batch_size)
