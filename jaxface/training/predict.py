"""Run a network over more examples than fit in one batch."""

from typing import Any

import jax
import numpy as np

_BATCH = 64


@jax.jit
def _forward(network: Any, images: jax.Array) -> Any:
    return network(images / 255)


def predict(network: Any, images: np.ndarray) -> Any:
    """The network's outputs for uint8 images, as NumPy arrays."""
    size = min(_BATCH, len(images))
    padded = np.concatenate([images, images[: -len(images) % size]])
    parts = [_forward(network, padded[start : start + size]) for start in range(0, len(padded), size)]
    return jax.tree.map(lambda *pieces: np.concatenate(pieces)[: len(images)], *parts)
