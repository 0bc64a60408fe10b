"""Making batches ahead of the step that needs them."""

import os
import time
import typing
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from jaxface.training.task import Batch, Task, TrainConfig

_THREADS = min(8, max(1, (os.cpu_count() or 1) // 2))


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
        with ThreadPoolExecutor(_THREADS) as pool:
            steps, ahead = range(self._done + 1, self._config.steps + 1), _THREADS + 2
            pending = deque(pool.submit(self._make, step) for step in steps[:ahead])
            for step in steps:
                if step + ahead in steps:
                    pending.append(pool.submit(self._make, step + ahead))
                asked = time.monotonic()
                batch = pending.popleft().result()
                self.waited_s += time.monotonic() - asked
                yield step, batch

    def _make(self, step: int) -> Batch:
        return self._task.batch(np.random.default_rng([self._config.seed, step]), self._config.batch_size)
