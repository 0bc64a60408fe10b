"""From a map of logits for each point to its coordinates."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float


def soft_argmax(logits: Float[Array, "h w n"]) -> Float[Array, "n 2"]:
    """The mean (x, y), in cells, under the softmax of each map."""
    return _moment(logits, 1)


def heatmap_variance(logits: Float[Array, "h w n"]) -> Float[Array, " n"]:
    """The mean squared distance from `soft_argmax`, in cells, under the softmax of each map."""
    return jnp.maximum(jnp.sum(_moment(logits, 2) - _moment(logits, 1) ** 2, axis=-1), 0)


def heatmap_loss(logits: Float[Array, "h w n"], points: Float[Array, "n 2"], *, sigma: float) -> Float[Array, " n"]:
    """Cross-entropy of each map's softmax against a Gaussian around its point. All lengths are in cells."""
    height, width, _ = logits.shape
    columns = jax.nn.softmax(-0.5 * ((jnp.arange(width)[:, None] - points[None, :, 0]) / sigma) ** 2, axis=0)
    rows = jax.nn.softmax(-0.5 * ((jnp.arange(height)[:, None] - points[None, :, 1]) / sigma) ** 2, axis=0)
    return jax.nn.logsumexp(logits, axis=(0, 1)) - jnp.sum(rows[:, None] * columns[None] * logits, axis=(0, 1))


def _moment(logits: Float[Array, "h w n"], power: int) -> Float[Array, "n 2"]:
    mass = jnp.exp(logits - jax.lax.stop_gradient(logits.max(axis=(0, 1), keepdims=True)))
    columns, rows = mass.sum(axis=0), mass.sum(axis=1)
    sums = [jnp.sum(line * jnp.arange(len(line))[:, None] ** power, axis=0) for line in (columns, rows)]
    return jnp.stack(sums, axis=-1) / columns.sum(axis=0)[:, None]
