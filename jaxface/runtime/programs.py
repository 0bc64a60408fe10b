"""A step of the pipeline with its weights, compiled for the batches that it meets."""

import functools
import itertools
import math
import threading
from collections.abc import Callable, Hashable, Iterable
from contextlib import nullcontext
from dataclasses import field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxface.models.folding import fold_norms
from jaxface.runtime.batching import in_batches
from jaxface.runtime.code_cache import compile_cached
from jaxface.runtime.hardware import Hardware, current_hardware
from jaxface.stages.pytrees import STATIC, packed, pytree

_compiling = threading.Lock()


@pytree
class _Joined:
    """Stacked results side by side, in one array for each dtype. Fetching an array costs more than its bytes do."""

    arrays: list[Any]
    structure: Any = field(metadata=STATIC)
    places: tuple[tuple[int, int, int, tuple[int, ...]], ...] = field(metadata=STATIC)
    """For each result: its array, where its columns start and end, and its shape for one example."""

    @classmethod
    def of(cls, results: Any) -> "_Joined":
        (leaves, structure), parts, places = jax.tree.flatten(results), {}, []
        for leaf in leaves:
            alike, width = parts.setdefault(leaf.dtype, []), math.prod(leaf.shape[1:])
            start = sum(part.shape[1] for part in alike)
            places.append((list(parts).index(leaf.dtype), start, start + width, leaf.shape[1:]))
            alike.append(leaf.reshape(len(leaf), width))
        return cls([jnp.concatenate(alike, axis=1) for alike in parts.values()], structure, tuple(places))

    def split(self) -> Any:
        parts = ((self.arrays[index][:, start:end].copy(), shape) for index, start, end, shape in self.places)
        return jax.tree.unflatten(self.structure, [part.reshape(len(part), *shape) for part, shape in parts])


class Program:
    """`step(weights, *example, **settings)` over examples. uint8 images reach the step as floats from 0 to 1.

    It compiles at most twice for each shape, and whole batches go to the hardware's devices in turn. Programs whose
    weights differ only in their values share compiled code, if they have the same `version` of any code of a user's.
    With `stored_as`, a text that tells all that the weights' structure holds, the code is also kept between runs.
    """

    def __init__(
        self,
        step: Callable[..., Any],
        weights: Any,
        *,
        hardware: Hardware | None = None,
        version: Hashable = "",
        stored_as: str | None = None,
        **settings: int,
    ) -> None:
        # Flattening a module takes longer than running a small one, so it is done once. A user's code may look
        # into a network, so it gets them as they are.
        leaves, structure = jax.tree.flatten(packed(weights) if version else fold_norms(packed(weights)))
        # Weights that lie on a mesh would keep it in their type.
        leaves = [leaf if jax.typeof(leaf).sharding.mesh.empty else np.asarray(leaf) for leaf in leaves]
        self._hardware = hardware or current_hardware()
        with _without_mesh():
            self._copies = {device: jax.device_put(leaves, device) for device in self._hardware.devices}
        self._turns, kinds = itertools.cycle(self._copies), _kinds(self._copies[self._hardware.devices[0]])
        self._stored_as = stored_as and repr((step.__qualname__, settings, stored_as))
        self._run, self._compiled = _code(step, structure, kinds, version, tuple(settings.items()))

    def __call__(self, examples: Iterable[tuple[Any, ...]], batch_size: int, *, pad: bool = False) -> Any:
        """The stacked results, as NumPy arrays; None without examples."""
        pad |= self._hardware.pads
        with _without_mesh():
            joined = in_batches(functools.partial(self._start, batch_size), examples, batch_size, pad=pad)
        return joined and joined.split()

    def _start(self, batch_size: int, batch: Any) -> Any:
        arrays, structure = jax.tree.flatten(batch)
        device = next(self._turns) if len(arrays[0]) == batch_size else self._hardware.devices[0]
        kind, leaves = (device, structure, _kinds(arrays)), self._copies[device]
        if kind not in self._compiled:
            with _compiling, jax.default_device(device):  # the lock keeps two threads from each compiling it
                if kind not in self._compiled:
                    self._compiled[kind] = compile_cached(
                        self._run, self._stored_as, device, leaves, batch, then=_Joined.of
                    )
        return self._compiled[kind](leaves, batch)


@functools.lru_cache(maxsize=48)
def _code(
    step: Callable[..., Any], structure: Any, kinds: tuple, version: Hashable, settings: tuple
) -> tuple[Callable[..., Any], dict[Hashable, Any]]:
    """The batched function, and a place for what it has been compiled to."""

    @jax.jit  # so that it is traced once for both batch sizes
    def run_one(leaves: list[jax.Array], example: tuple[Any, ...]) -> Any:
        first, *rest = example
        first = first / 255 if getattr(first, "dtype", None) == np.uint8 else first
        return step(jax.tree.unflatten(structure, leaves), first, *rest, **dict(settings))

    def run(leaves: list[jax.Array], batch: tuple[Any, ...]) -> Any:
        return jax.vmap(run_one, in_axes=(None, 0))(leaves, batch)

    run.__name__ = step.__name__
    return run, {}


def _without_mesh() -> Any:
    """Each batch runs on one device, whatever mesh the caller has set."""
    return (
        nullcontext()
        if jax.sharding.get_abstract_mesh().empty
        else jax.set_mesh(jax.sharding.Mesh(np.empty((), object), ()))
    )


def _kinds(arrays: Iterable[Any]) -> tuple:
    return tuple((array.shape, array.dtype) for array in arrays)
