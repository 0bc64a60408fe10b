"""Losses of one example, or element by element. Callers mask and average them."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxface.ops import safe


def soft_cross_entropy(logits: Float[Array, "... c"], shares: Float[Array, "... c"]) -> Float[Array, "..."]:
    """`-sum(shares * log softmax(logits))`, for one-hot labels or shares of votes."""
    return -jnp.sum(shares * jax.nn.log_softmax(logits), axis=-1)


def focal_loss(logits: Array, targets: Array, *, gamma: float = 2.0) -> Array:
    """Binary cross-entropy times `|target - p|^gamma`, for targets from 0 to 1 (Li et al., quality focal)."""
    entropy = jax.nn.softplus(logits) - targets * logits
    return jnp.abs(targets - jax.nn.sigmoid(logits)) ** gamma * entropy


def point_loss(predicted: Float[Array, "... 2"], true: Float[Array, "... 2"], *, knee: float) -> Float[Array, "..."]:
    """`knee * log(1 + distance / knee)`: the distance while it is small, and forgiving of wrong labels."""
    return knee * jnp.log1p(safe.norm(predicted - true) / knee)


def masked_mean(values: Array, weights: Array) -> Float[Array, ""]:
    """The weighted mean, and zero when nothing has weight."""
    return safe.divide(jnp.sum(values * weights), jnp.sum(weights))
