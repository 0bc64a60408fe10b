"""Calling a jitted function of one example on many, without padding."""

import threading
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np


class Batched:
    """`function(weights, *example)` over a list of examples: whole batches first, then the rest one by one.

    So it compiles at most twice for each shape, and computes nothing that is thrown away.
    """

    def __init__(self, function: Callable[..., Any], weights: Any) -> None:
        # Flattening a module takes longer than running a small one, so it is done once.
        self._leaves, structure = jax.tree.flatten(weights)

        def run(leaves: list[jax.Array], batch: tuple[Any, ...]) -> Any:
            weights = jax.tree.unflatten(structure, leaves)
            return jax.vmap(lambda example: function(weights, *example))(batch)

        run.__name__ = getattr(function, "__name__", "stage")
        self._run = jax.jit(run)
        self._dispatch = threading.Lock()  # two threads would each compile a new shape

    def __call__(self, examples: Sequence[tuple[Any, ...]], batch_size: int) -> list[Any]:
        """One result for each example, as NumPy arrays."""
        whole = len(examples) - len(examples) % batch_size
        groups = [examples[start : start + batch_size] for start in range(0, whole, batch_size)]
        groups += [[example] for example in examples[whole:]]
        batches = [jax.tree.map(lambda *parts: np.stack(parts), *group) for group in groups]
        with self._dispatch:  # every batch is started before any is awaited
            pending = [self._run(self._leaves, batch) for batch in batches]
        results = []
        for outputs in pending:
            leaves, structure = jax.tree.flatten(outputs)
            results += [jax.tree.unflatten(structure, row) for row in zip(*map(np.asarray, leaves), strict=True)]
        return results
