"""Capsules (Sabour, Frosst and Hinton, on dynamic routing)."""

import math

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxface.ops import safe
from jaxface.ops.meshes import on_any_mesh

_PART = 32


def squash(s: Float[Array, "... d"]) -> Float[Array, "... d"]:
    """`s |s| / (1 + |s|^2)`: keep the direction and map the length into [0, 1).

    >>> np.asarray(jaxface.ops.squash(jnp.array([0.0, 2.0]))).round(3)
    array([0. , 0.8], dtype=float32)
    """
    length = safe.norm(s, keepdims=True)
    return s * (length / (1 + length**2))


def dynamic_routing(votes: Float[Array, "i j d"], *, iterations: int = 3) -> Float[Array, "j d"]:
    """Join the votes of I input capsules for J output capsules by agreement.

    Each input divides itself among the outputs by a softmax, whose logits grow with the dot product
    of its vote and the output. Gradients flow through every iteration.

    >>> jaxface.ops.dynamic_routing(jnp.ones((32, 8, 16))).shape
    (8, 16)
    """
    if votes.ndim != 3:
        raise ValueError(f"votes must have shape (I, J, D), got {votes.shape}")
    if iterations < 1:
        raise ValueError(f"routing needs at least one iteration, got {iterations}")
    votes = votes.transpose(1, 0, 2)  # so that both sums are matrix products, ten times faster on a CPU
    logits = jnp.zeros(votes.shape[:2], votes.dtype)
    outputs = squash(votes.sum(axis=1) / len(votes))
    for _ in range(iterations - 1):
        logits += jnp.einsum("jid,jd->ji", votes, outputs, precision="highest")
        outputs = squash(jnp.einsum("ji,jid->jd", jax.nn.softmax(logits, axis=0), votes, precision="highest"))
    return outputs


@on_any_mesh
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
    count = len(weights)
    outputs = squash((inputs.ravel() @ weights.reshape(-1, inputs.size).T).reshape(count, -1) / count)
    agreed = jnp.zeros_like(outputs)
    for _ in range(iterations - 1):
        agreed += outputs  # a logit is the vote's product with the sum of the outputs so far
        outputs = squash(jax.lax.platform_dependent(inputs, weights, agreed, cpu=_route_in_parts, default=_route))
    return outputs


def _route(inputs: Array, weights: Array, agreed: Array) -> Array:
    """The sum of the votes, each coupled to its outputs by its agreement with `agreed` (J, D)."""
    flat = weights.reshape(*weights.shape[:2], -1)
    # Not einsum, which under vmap picks an order of axes that has to be transposed.
    wanted = jax.lax.dot_general(agreed, flat, (([1], [1]), ([0], [0]))).reshape(-1, *inputs.shape)
    # Faster than a reduction. The gradient of `unstack` joins its parts, where that of indexing would pad and add them.
    logits = sum(a * b[None] for a, b in zip(jnp.unstack(wanted, axis=1), jnp.unstack(inputs), strict=True))
    coupled = (jax.nn.softmax(logits, axis=0)[:, None] * inputs[None]).reshape(len(flat), -1)
    return jax.lax.dot_general(coupled, flat, (([1], [2]), ([0], [0])))


def _route_in_parts(inputs: Array, weights: Array, agreed: Array) -> Array:
    """`_route`, a few inputs at a time. So a batch's products stay in cache, and the gradient makes them again."""
    size = math.gcd(inputs.shape[1], _PART)
    parts = [jnp.moveaxis(x.reshape(*x.shape[:-1], -1, size), -2, 0) for x in (inputs, weights)]
    route = jax.checkpoint(_route, prevent_cse=False)
    return jax.lax.scan(lambda total, part: (total + route(*part, agreed), None), jnp.zeros_like(agreed), parts)[0]
