"""Timing one compiled function, and this machine's ceilings."""

import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

_LEAST_RUNS, _MOST_RUNS = 5, 200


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


def summary(seconds: Sequence[float]) -> dict[str, float]:
    """The spread is the range of the middle half, over the median."""
    low, median, high = np.percentile(seconds, [25, 50, 75])
    return {"seconds": float(median), "spread": float((high - low) / median), "runs": len(seconds)}


def measure(work: Work, budget_s: float) -> dict[str, Any]:
    """Compile, warm up, then run for about `budget_s`, awaiting the device each time."""
    started = time.perf_counter()
    compiled = work.function.lower(*work.arguments).compile()
    compile_s, arguments, seconds = time.perf_counter() - started, work.arguments, []
    while len(seconds) <= _LEAST_RUNS or (len(seconds) <= _MOST_RUNS and sum(seconds[1:]) < budget_s):
        started = time.perf_counter()
        result = jax.block_until_ready(compiled(*arguments))
        seconds.append(time.perf_counter() - started)
        if work.carries:
            arguments = result[0], *arguments[1:]
        del result  # so that the next call can reuse its memory
    # XLA states the cost on one device.
    cost, devices = compiled.cost_analysis(), len(jax.tree.leaves(arguments)[0].devices())
    return {
        "compile_seconds": compile_s,
        **summary(seconds[1:]),
        "flops": devices * max(cost.get("flops", 0), 0),
        "bytes": devices * max(cost.get("bytes accessed", 0), 0),
        "has_loops": " while(" in compiled.as_text(),
    }


def ceiling(dtype: str, mesh: Mesh, *, side: int, budget_s: float) -> dict[str, float]:
    """FLOP/s of a product of square matrices, and bytes/s read and written in place by a pass over 16 as many."""
    rows = side - side % mesh.size
    left, right = (
        placed(jnp.ones(shape, dtype), mesh, split=s) for shape, s in (((rows, side), True), ((side, side), False))
    )
    product = measure(
        Work(jax.jit(lambda a, b: jnp.matmul(a, b, preferred_element_type="float32")), (left, right)), budget_s
    )
    large = placed(jnp.ones((16 * rows, side), "float32"), mesh, split=True)
    size = large.nbytes
    copy = measure(Work(jax.jit(lambda x: (-x,), donate_argnums=0), (large,), carries=True), budget_s)
    return {"flops_per_second": 2 * rows * side**2 / product["seconds"], "bytes_per_second": 2 * size / copy["seconds"]}
