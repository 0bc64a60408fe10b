"""Losses of one example, or element by element. Callers mask and average them."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxface.ops import safe


def soft_cross_entropy(logits: Float[Array, "... c"], shares: Float[Array, "... c"]) -> Float[Array, "..."]:
    """`-sum(shares * log softmax(logits))`, for one-hot labels or shares of votes."""
    return -jnp.sum(shares * jax.nn.log_softmax(logits), axis=-1)


def margin_loss(lengths: Float[Array, "... c"], shares: Float[Array, "... c"]) -> Float[Array, "..."]:
    """`sum(T max(0, 0.9 - v)^2 + 0.5 (1 - T) max(0, v - 0.1)^2)` for capsule lengths v (Sabour, Frosst and Hinton).

    T is a one-hot label, or shares of votes: the mean of the loss over the voters.
    """
    absent, present = jax.nn.relu(0.9 - lengths), jax.nn.relu(lengths - 0.1)
    return jnp.sum(shares * absent**2 + 0.5 * (1 - shares) * present**2, axis=-1)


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
