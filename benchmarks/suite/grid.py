"""Running the cases over batch sizes, dtypes and device counts."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from typing import Any

import jax

from jaxface.training.sharding import make_mesh
from suite.timing import Case, ceiling, measure

DTYPES = ("float32", "bfloat16")
_GPU_FACTOR = 32
"""A GPU needs batches this much larger to be busy."""


def settings(case: Case, batches: Sequence[int], *, quick: bool) -> list[tuple[int, str, int]]:
    """Batch size, dtype and devices: every combination for given `batches`, and otherwise one change at a time."""
    counts = sorted({2**power for power in range(jax.device_count().bit_length())} | {jax.device_count()})
    if batches:
        return [each for each in product(batches, DTYPES, counts) if each[0] % each[2] == 0]
    if quick:
        return [(2, "float32", 1)] + [(counts[-1], "bfloat16", counts[-1])] * (
            case.name in ("squash", "mouth-classifier")
        )
    small, large = case.batches
    large *= 1 if jax.default_backend() == "cpu" else _GPU_FACTOR
    on_more = [(-(-large // count) * count, "float32", count) for count in counts[1:]]
    return [(small, "float32", 1), (large, "float32", 1), (large, "bfloat16", 1), *on_more]


def run_cases(cases: Iterable[Case], batches: Sequence[int], *, quick: bool) -> Iterator[dict[str, Any]]:
    """A row for each setting of each case. A ceiling is measured before the first row that needs it."""
    budget_s, side = (0.0, 256) if quick else (0.3, 2048 if jax.default_backend() == "cpu" else 8192)

    @functools.cache
    def limits(dtype: str, devices: int) -> dict[str, float]:
        return ceiling(dtype, make_mesh(jax.devices()[:devices]), side=side, budget_s=3 * budget_s)

    for case in cases:
        for batch, dtype, devices in settings(case, batches, quick=quick):
            top = limits(dtype, devices)
            work = case.make(batch, dtype, make_mesh(jax.devices()[:devices]))
            jax.clear_caches()  # or a case would gain from the tracing of an earlier one
            row = {"group": case.group, "name": case.name, "batch": batch, "dtype": dtype, "devices": devices}
            row |= measure(work, budget_s)
            rates = {f"{kind}_per_second": row[kind] / row["seconds"] for kind in ("flops", "bytes")}
            shares = {
                f"{kind}_share": rates[f"{kind}_per_second"] / top[f"{kind}_per_second"] for kind in ("flops", "bytes")
            }
            yield row | {"items_per_second": batch / row["seconds"], **rates, **shares, "ceiling": top}
