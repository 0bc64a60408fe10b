"""Drawing examples from several data sets, each at its own rate."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

T = TypeVar("T")
Mixture = Sequence[tuple[float, Sequence[T]]]
"""Pairs of a share of the batch and the examples that fill it."""


def draw(rng: np.random.Generator, mixture: Mixture[T], count: int) -> list[T]:
    shares = np.array([share for share, _ in mixture])
    pools = [mixture[i][1] for i in rng.choice(len(mixture), count, p=shares / shares.sum())]
    return [pool[rng.integers(len(pool))] for pool in pools]


def stack(samples: Sequence[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    return {name: np.stack([sample[name] for sample in samples]) for name in samples[0]}
