"""From a map of logits for each point to its coordinates."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float


def soft_argmax(logits: Float[Array, "h w n"]) -> Float[Array, "n 2"]:
    """The mean (x, y), in cells, under the softmax of each map."""
    height, width, _ = logits.shape
    mass = jnp.exp(logits - jax.lax.stop_gradient(logits.max(axis=(0, 1), keepdims=True)))
    columns, rows = mass.sum(axis=0), mass.sum(axis=1)
    x = jnp.sum(columns * jnp.arange(width)[:, None], axis=0)
    y = jnp.sum(rows * jnp.arange(height)[:, None], axis=0)
    return jnp.stack([x, y], axis=-1) / columns.sum(axis=0)[:, None]
