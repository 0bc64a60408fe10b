"""Calling a jitted function of one example on many, without padding."""

import copy
import itertools
import threading
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from jaxface.pipeline.code_cache import compile_cached


class Batched:
    """`function(weights, *example, **options)` over examples: whole batches first, then the rest one by one.

    So it compiles at most twice for each shape, and computes nothing that is thrown away. `function`
    must close over nothing. Whole batches go to this process's devices in turn.
    """

    def __init__(self, function: Callable[..., Any], weights: Any, **options: float) -> None:
        # Flattening a module takes longer than running a small one, so it is done once.
        structure, self._copies = jax.tree.structure(weights), _on_each_device(weights)
        self._turns = itertools.cycle(range(len(self._copies)))

        @jax.jit  # so that it is traced once for both batch sizes
        def run_one(leaves: list[jax.Array], example: tuple[Any, ...]) -> Any:
            return function(jax.tree.unflatten(structure, leaves), *example, **options)

        def run(leaves: list[jax.Array], batch: tuple[Any, ...]) -> Any:
            return jax.vmap(run_one, in_axes=(None, 0))(leaves, batch)

        run.__name__ = function.__name__
        configs = [getattr(part, "config", None) for part in jax.tree.leaves(weights, lambda x: hasattr(x, "config"))]
        self._run, self._identity = run, repr((function.__qualname__, configs, options))
        self._compiled, self._compiling = {}, threading.Lock()

    def with_weights(self, weights: Any) -> "Batched":
        """The same compiled code on other weights of the same shapes."""
        other = copy.copy(self)
        other._copies = _on_each_device(weights)
        return other

    def __call__(self, examples: Sequence[tuple[Any, ...]], batch_size: int) -> list[Any]:
        """One result for each example, as NumPy arrays."""
        whole = len(examples) - len(examples) % batch_size
        groups = [examples[start : start + batch_size] for start in range(0, whole, batch_size)]
        groups += [[example] for example in examples[whole:]]
        # Every batch is started before any is awaited.
        pending = [self._start(group, next(self._turns) if len(group) == batch_size else 0) for group in groups]
        results = []
        for outputs in pending:
            leaves, structure = jax.tree.flatten(outputs)
            results += [jax.tree.unflatten(structure, row) for row in zip(*map(np.asarray, leaves), strict=True)]
        return results

    def _start(self, group: Sequence[Any], device: int) -> Any:
        leaves, batch = self._copies[device], jax.tree.map(lambda *parts: np.stack(parts), *group)
        kind = device, *((leaf.shape, leaf.dtype) for leaf in jax.tree.leaves(batch))
        if kind not in self._compiled:
            with self._compiling:  # or two threads would each compile it
                if kind not in self._compiled:
                    self._compiled[kind] = compile_cached(self._run, self._identity, leaves, batch)
        return self._compiled[kind](leaves, batch)


def _on_each_device(weights: Any) -> list[list[jax.Array]]:
    leaves = jax.tree.leaves(weights)
    return [jax.device_put(leaves, device) for device in jax.local_devices()]
