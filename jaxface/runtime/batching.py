"""Gathering items into groups, and running a compiled function over more examples than fit in one batch."""

import functools
from collections.abc import Callable, Generator, Iterable, Sequence
from itertools import islice
from typing import Any, TypeVar

import jax
import numpy as np

_IN_FLIGHT, _NETWORK_BATCH = 16, 64

T = TypeVar("T")


def grouped(
    items: Iterable[T], pixels_of: Callable[[T], Any], count: int, most_bytes: int
) -> Generator[list[T], None, None]:
    """Lists of `count` items, or of fewer once their pixels fill `most_bytes`. An item may have no pixels."""
    group, size = [], 0
    for item in items:
        group.append(item)
        size += getattr(pixels_of(item), "nbytes", 0)
        if len(group) == count or size >= most_bytes:
            yield group
            group, size = [], 0
    if group:
        yield group


def in_batches(run: Callable[[Any], Any], examples: Iterable[Any], size: int, *, pad: bool = False) -> Any:
    """`run` on stacks of `size` examples, with its results joined as NumPy arrays; None without examples.

    Those left over go one by one, so nothing is computed in vain. With `pad` they are filled up to one more whole batch
    instead, unless there is only one example in all. Examples are drawn as they are needed.
    """
    examples, results, count = iter(examples), [], 0
    while group := list(islice(examples, size)):
        count += len(group)
        whole = group + group[:1] * (size - len(group))
        for batch in [whole] if (pad and count > 1) or len(group) == size else [[example] for example in group]:
            results.append(run(stack(batch)))
        if len(results) > _IN_FLIGHT:  # batches are started before earlier ones are awaited, but not without bound
            results[-_IN_FLIGHT - 1] = jax.device_get(results[-_IN_FLIGHT - 1])
    return jax.tree.map(lambda *parts: np.concatenate(parts)[:count], *results) if results else None


def stack(examples: Iterable[Any]) -> Any:
    """Pytrees of one structure as one, with a new first axis."""
    return jax.tree.map(lambda *parts: np.array(parts), *examples)


def unstack(batch: Any) -> list[Any]:
    leaves, structure = jax.tree.flatten(batch)
    return [jax.tree.unflatten(structure, row) for row in zip(*leaves, strict=True)]


_forward = jax.jit(lambda network, images: network(images / 255))


def predict(network: Any, images: np.ndarray | Sequence[Any], forward: Callable[[Any, Any], Any] = _forward) -> Any:
    """A network's outputs for uint8 images, or those of another jitted `forward(network, batch)`."""
    return in_batches(functools.partial(forward, network), images, min(_NETWORK_BATCH, len(images)), pad=True)
