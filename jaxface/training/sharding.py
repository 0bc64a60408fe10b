"""Where arrays live. A batch is split over all devices; the model is copied to each, or split too."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec

from jaxface.training.task import Batch


def make_mesh(devices: Sequence[Any] | None = None) -> Mesh:
    # Auto, because the default (Explicit) refuses sharded convolutions and table look-ups.
    return Mesh(np.array(devices or jax.devices()), ("data",), axis_types=(AxisType.Auto,))


def state_layout(state: Any, mesh: Mesh, *, split: bool) -> Any:
    """A sharding for each leaf. With `split`, a matrix is cut along its longest axis that the devices divide."""

    def layout(leaf: Any) -> NamedSharding:
        shape = np.shape(leaf)
        axes = [axis for axis, size in enumerate(shape) if size % mesh.size == 0] if split and len(shape) > 1 else []
        spec = [*[None] * max(axes, key=shape.__getitem__), "data"] if axes else []
        return NamedSharding(mesh, PartitionSpec(*spec))

    return jax.tree.map(layout, state)


def distribute(tree: Any, layout: Any) -> Any:
    """Host arrays that every process has whole, as global arrays. Each process sends only its devices' parts."""

    def send(leaf: Any, sharding: NamedSharding) -> jax.Array:
        return jax.make_array_from_callback(np.shape(leaf), sharding, np.asarray(leaf).__getitem__)

    return jax.tree.map(send, tree, layout)


def collect(tree: Any, mesh: Mesh) -> Any:
    """Global arrays, whole on this process's first device."""
    whole = jax.jit(_same, out_shardings=NamedSharding(mesh, PartitionSpec()))(tree)
    return jax.device_put(jax.device_get(whole))


def _same(tree: Any) -> Any:
    return tree


def send_batch(batch: Batch, mesh: Mesh) -> Batch:
    """Split a batch over the devices, padded until they divide it."""

    def pad(array: np.ndarray) -> np.ndarray:
        return np.pad(array, [(0, -len(array) % mesh.size)] + [(0, 0)] * (array.ndim - 1))

    return distribute(jax.tree.map(pad, batch), jax.tree.map(lambda _: _by_example(mesh), batch))


def without_padding(batch: Batch, size: int, mesh: Mesh) -> Batch:
    """Inside `jit`, a batch of its true size again.

    XLA keeps the uneven shards padded and masks every reduction over them, so neither the loss nor batch
    normalisation sees the padding.
    """
    return jax.tree.map(lambda array: jax.lax.with_sharding_constraint(array[:size], _by_example(mesh)), batch)


def _by_example(mesh: Mesh) -> NamedSharding:
    return NamedSharding(mesh, PartitionSpec("data"))
