"""Run a network over more examples than fit in one batch."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

_BATCH = 64


@jax.jit
def _forward(network: Any, images: jax.Array) -> Any:
    return network(images / 255)


def predict(network: Any, images: np.ndarray) -> Any:
    """The network's outputs for uint8 images, as NumPy arrays."""
    return in_batches(_forward, network, images)


def in_batches(function: Callable[[Any, Any], Any], network: Any, inputs: np.ndarray) -> Any:
    """A jitted `function(network, batch)` over all of `inputs`, in batches of one size."""
    size = min(_BATCH, len(inputs))
    padded = np.concatenate([inputs, inputs[: -len(inputs) % size]])
    parts = [function(network, padded[start : start + size]) for start in range(0, len(padded), size)]
    return jax.tree.map(lambda *pieces: np.concatenate(pieces)[: len(inputs)], *parts)
