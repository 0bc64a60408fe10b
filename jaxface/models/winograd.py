"""A 3x3 convolution of small maps by Winograd's minimal filtering (Lavin and Gray, on fast convolutions).

A tile of 3x3 outputs takes 25 products for each pair of channels instead of 81, and one of 4x4 takes 36 instead of 144.
The price is transforming the maps and the kernel, and rounding errors of about 2e-5 of the outputs' spread.
It gains nothing on a few faces at a time, since a transformed kernel is up to four times as large to read.
"""

import functools
import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np

from jaxface.models.axes import along

_NODES = 0.0, 1.0, -1.0, 2.0, -0.5


def share_of_work(maps: Sequence[int], channels: tuple[int, ...], tile: int) -> float:
    """Its products over those of the plain convolution, for output maps (H, W) and channels (in, out)."""
    height, width = maps
    rows, columns = ((tile + 2) * math.ceil(side / tile) for side in maps)
    transforms = rows * width * (height + columns) * sum(channels)
    return (rows * columns * math.prod(channels) + transforms) / (9 * height * width * math.prod(channels))


def convolve(x: jax.Array, kernel: jax.Array, tile: int, padding: int) -> jax.Array:
    """(batch, H, W, in) by (3, 3, in, out), at stride 1, with `padding` zeros on each side. `tile` is from 2 to 4."""
    (batch, height, width, inputs), nodes = x.shape, tile + 2
    (into_rows, from_rows), (into_columns, from_columns) = (
        _transforms(side, tile, padding) for side in (height, width)
    )
    weights = jnp.asarray(np.kron(_values(tile, 3), _values(tile, 3)), kernel.dtype) @ kernel.reshape(9, -1)
    x = along(along(x, into_rows, 1), into_columns, 2)
    tiles = x.shape[1] // nodes, x.shape[2] // nodes
    x = x.reshape(batch, nodes, tiles[0], nodes, tiles[1], inputs).transpose(1, 3, 0, 2, 4, 5)
    y = x.reshape(nodes**2, -1, inputs) @ weights.reshape(nodes**2, inputs, -1)
    y = y.reshape(nodes, nodes, batch, *tiles, -1).transpose(2, 0, 3, 1, 4, 5)
    return along(along(y.reshape(batch, len(into_rows), len(into_columns), -1), from_columns, 2), from_rows, 1)


@functools.cache
def _transforms(length: int, tile: int, padding: int) -> tuple[np.ndarray, np.ndarray]:
    """From a line of pixels to each node's value in each tile, and from their products back to a line."""
    outputs = length + 2 * padding - 2

    def for_each_tile(matrix: np.ndarray, line: int, first: int) -> np.ndarray:
        parts = [matrix @ np.eye(matrix.shape[1], line, first + start) for start in range(0, outputs, tile)]
        return np.stack(parts, axis=1).reshape(-1, line)

    into = for_each_tile(np.linalg.inv(_values(tile, tile + 2)).T, length, -padding)
    return into, for_each_tile(_values(tile, tile), outputs, 0).T


def _values(tile: int, terms: int) -> np.ndarray:
    """From a polynomial's coefficients to its values at the nodes, of which the last is infinity."""
    return np.vstack([np.vander(_NODES[: tile + 1], terms, increasing=True), np.eye(terms)[-1]])
