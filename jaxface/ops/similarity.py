"""Similarity transforms of the plane, as 2x3 matrices that act on (x, y, 1)."""

import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxface.ops import safe

Transform = Float[Array, "2 3"]


def transform_points(transform: Transform, points: Float[Array, "... 2"]) -> Float[Array, "... 2"]:
    """Apply a transform to points."""
    x, y = points[..., :1], points[..., 1:]
    axes = transform.T.reshape(3, *[1] * (points.ndim - 1), 2)
    return x * axes[0] + y * axes[1] + axes[2]


def invert_transform(transform: Transform) -> Transform:
    """The inverse of an affine transform; all zeros if it has none."""
    (a, b), (c, d) = transform[:, :2]
    linear = safe.divide(jnp.array([[d, -b], [-c, a]]), a * d - b * c)
    return jnp.column_stack([linear, -safe.matmul(linear, transform[:, 2])])


def fit_similarity(source: Float[Array, "n 2"], target: Float[Array, "n 2"]) -> Transform:
    """The rotation, uniform scale and shift that bring `source` closest to `target` in least squares."""
    s, t = source - source.mean(axis=0, keepdims=True), target - target.mean(axis=0, keepdims=True)
    cos = safe.divide(jnp.sum(s * t), jnp.sum(s * s))
    sin = safe.divide(jnp.sum(s[:, 0] * t[:, 1] - s[:, 1] * t[:, 0]), jnp.sum(s * s))
    linear = jnp.array([[cos, -sin], [sin, cos]])
    return jnp.column_stack([linear, target.mean(axis=0) - safe.matmul(linear, source.mean(axis=0))])
