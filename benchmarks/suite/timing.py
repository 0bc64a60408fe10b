"""Timing one compiled function, and this machine's ceilings."""

import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

_SKETCH_SIZE, _NOT_FINITE = 16, 1e12


class Work(NamedTuple):
    """A jitted function and its arguments, which are on the devices already."""

    function: Any
    arguments: tuple
    carries: bool = False
    """The first result is the next call's first argument."""


class Case(NamedTuple):
    group: str
    name: str
    make: Callable[[int, str, Mesh], Work]
    """From a batch size, a dtype and the devices."""
    batches: tuple[int, int]
    """A small one and a large one."""


def placed(tree: Any, mesh: Mesh, *, split: bool) -> Any:
    """On every device whole, or split along the first axis."""
    return jax.device_put(tree, NamedSharding(mesh, PartitionSpec("data") if split else PartitionSpec()))


class Compiled:
    """Work, compiled. Each call awaits the device."""

    def __init__(self, work: Work) -> None:
        started = time.perf_counter()
        self._function = work.function.lower(*work.arguments).compile()
        self.compile_seconds = time.perf_counter() - started
        self._arguments, self._carries = work.arguments, work.carries

    def __call__(self) -> Any:
        result = jax.block_until_ready(self._function(*self._arguments))
        if self._carries:
            self._arguments = result[0], *self._arguments[1:]
        return result

    def counts(self) -> dict[str, Any]:
        """XLA's own, over all devices."""
        cost, memory = self._function.cost_analysis(), self._function.memory_analysis()
        held = memory.argument_size_in_bytes + memory.output_size_in_bytes - memory.alias_size_in_bytes
        devices = len(jax.tree.leaves(self._arguments)[0].devices())
        return {
            "flops": devices * max(cost.get("flops", 0), 0),
            "bytes": devices * max(cost.get("bytes accessed", 0), 0),
            "peak_bytes": devices * (held + memory.temp_size_in_bytes),
            "has_loops": " while(" in self._function.as_text(),
        }


def burst(call: Callable[[], Any], budget_s: float) -> dict[str, float]:
    """The median time and the mean CPU time of as many calls as fit into `budget_s`, and at least one."""
    cpu_started, ticks = time.process_time(), [time.perf_counter()]
    while len(ticks) < 2 or ticks[-1] - ticks[0] < budget_s:
        call()
        ticks.append(time.perf_counter())
    cpu_seconds = (time.process_time() - cpu_started) / (len(ticks) - 1)
    return {"seconds": float(np.median(np.diff(ticks))), "cpu_seconds": cpu_seconds}


def sketch(result: Any) -> list[list[float]]:
    """A few sums of each part's values, under random signs. Two sketches lie about as far apart as their parts."""
    parts, rng = defaultdict(list), np.random.default_rng(0)
    for path, leaf in jax.tree.leaves_with_path(result):
        parts[path[:2]].append(np.asarray(leaf).astype(np.float32).ravel())
    sketches = []
    for values in map(np.concatenate, parts.values()):
        values = np.nan_to_num(values, copy=False, nan=_NOT_FINITE, posinf=_NOT_FINITE, neginf=-_NOT_FINITE)
        values *= 2 * rng.integers(0, 2, len(values), np.int8) - 1
        sums = np.pad(values, (0, -len(values) % _SKETCH_SIZE)).reshape(-1, _SKETCH_SIZE).sum(axis=0, dtype=float)
        sketches.append((sums / np.sqrt(max(len(values), 1))).tolist())
    return sketches


def ceiling(dtype: str, mesh: Mesh, *, side: int, budget_s: float) -> dict[str, float]:
    """FLOP/s of a product of square matrices, and bytes/s read and written in place by a pass over 16 as many."""

    def seconds(work: Work) -> float:
        (call := Compiled(work))()
        return burst(call, budget_s)["seconds"]

    rows = side - side % mesh.size
    left, right = (
        placed(jnp.ones(shape, dtype), mesh, split=s) for shape, s in (((rows, side), True), ((side, side), False))
    )
    product = seconds(Work(jax.jit(lambda a, b: jnp.matmul(a, b, preferred_element_type="float32")), (left, right)))
    large = placed(jnp.ones((16 * rows, side), "float32"), mesh, split=True)
    size = large.nbytes
    copy = seconds(Work(jax.jit(lambda x: (-x,), donate_argnums=0), (large,), carries=True))
    return {"flops_per_second": 2 * rows * side**2 / product, "bytes_per_second": 2 * size / copy}
