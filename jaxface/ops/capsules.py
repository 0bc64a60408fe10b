"""Capsules (Sabour, Frosst and Hinton, on dynamic routing)."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxface.ops import safe


def squash(s: Float[Array, "... d"]) -> Float[Array, "... d"]:
    """`s |s| / (1 + |s|^2)`: keep the direction and map the length into [0, 1)."""
    length = safe.norm(s, keepdims=True)
    return s * (length / (1 + length**2))


def dynamic_routing(votes: Float[Array, "i j d"], *, iterations: int = 3) -> Float[Array, "j d"]:
    """Join the votes of I input capsules for J output capsules by agreement.

    Each input divides itself among the outputs by a softmax, whose logits grow with the dot product
    of its vote and the output. Gradients flow through every iteration.
    """
    if votes.ndim != 3:
        raise ValueError(f"votes must have shape (I, J, D), got {votes.shape}")
    if iterations < 1:
        raise ValueError(f"routing needs at least one iteration, got {iterations}")
    logits = jnp.zeros(votes.shape[:2], votes.dtype)
    outputs = squash(votes.sum(axis=0) / votes.shape[1])
    for _ in range(iterations - 1):
        logits += jnp.sum(votes * outputs[None], axis=-1)
        outputs = squash(jnp.sum(jax.nn.softmax(logits, axis=1)[..., None] * votes, axis=0))
    return outputs


def capsule_layer(
    inputs: Float[Array, "p i"], weights: Float[Array, "j d p i"], *, iterations: int = 3
) -> Float[Array, "j d"]:
    """`dynamic_routing` of the votes `weights[j, :, :, i] @ inputs[:, i]`, which are never built.

    The I input capsules lie along the last axis, so that every sum over them is a matrix product.
    """
    if weights.ndim != 4 or weights.shape[2:] != inputs.shape:
        raise ValueError(f"expected inputs (P, I) and weights (J, D, P, I), got {inputs.shape} and {weights.shape}")
    if iterations < 1:
        raise ValueError(f"routing needs at least one iteration, got {iterations}")
    count, flat = len(weights), weights.reshape(*weights.shape[:2], -1)
    logits = jnp.zeros((count, inputs.shape[1]), inputs.dtype)
    outputs = squash((inputs.ravel() @ flat.reshape(-1, inputs.size).T).reshape(count, -1) / count)
    for _ in range(iterations - 1):
        # Not einsum, which under vmap picks an order of axes that has to be transposed.
        wanted = jax.lax.dot_general(outputs, flat, (([1], [1]), ([0], [0]))).reshape(count, *inputs.shape)
        logits += jnp.sum(wanted * inputs[None], axis=1)
        coupled = (jax.nn.softmax(logits, axis=0)[:, None] * inputs[None]).reshape(count, -1)
        outputs = squash(jax.lax.dot_general(coupled, flat, (([1], [2]), ([0], [0]))))
    return outputs
