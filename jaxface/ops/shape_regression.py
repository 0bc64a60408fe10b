"""A person's 3D shape from their frontal points (Niu, on pose from a sparse 3D model)."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxface.ops import safe
from jaxface.ops.similarity import fit_similarity, transform_points


class ShapeRegression(NamedTuple):
    """Principal components of frontal and of 3D shapes, and the linear map between their coefficients."""

    frontal_mean: Float[Array, "n 2"]
    frontal_components: Float[Array, "k 2n"]
    weights: Float[Array, "k l"]
    solid_components: Float[Array, "l 3n"]
    solid_mean: Float[Array, "n 3"]

    def __call__(self, points: Float[Array, "n 2"]) -> Float[Array, "n 3"]:
        """The 3D shape of a face with these frontal points, whatever their position, size and roll."""
        if points.shape != self.frontal_mean.shape:
            raise ValueError(f"expected frontal points {self.frontal_mean.shape}, got {points.shape}")
        frontal = safe.matmul(self.frontal_components, (align(points, self.frontal_mean) - self.frontal_mean).ravel())
        return self.solid_mean + safe.matmul(safe.matmul(frontal, self.weights), self.solid_components).reshape(-1, 3)


def fit_shape_regression(
    frontal: Float[Array, "m n 2"], solid: Float[Array, "m n 3"], *, components: int
) -> ShapeRegression:
    """Principal-component regression from M people's frontal points, in pixels, to their 3D shapes."""
    if not 0 < components < min(len(frontal), 2 * frontal.shape[1] - 3):
        raise ValueError(f"{len(frontal)} shapes of {frontal.shape[1]} points do not have {components} components")
    frontal = jax.vmap(align, (0, None))(frontal, solid.mean(axis=0)[:, :2] * jnp.array([[1, -1]]))
    frontal_mean, frontal_components, inputs = _principal(frontal, components)
    solid_mean, solid_components, outputs = _principal(solid, components)
    # The coefficients are uncorrelated, so least squares takes them one at a time.
    weights = safe.divide(safe.matmul(inputs.T, outputs), jnp.sum(inputs**2, axis=0)[:, None])
    return ShapeRegression(frontal_mean, frontal_components, weights, solid_components, solid_mean)


def align(points: Float[Array, "n 2"], target: Float[Array, "n 2"]) -> Float[Array, "n 2"]:
    """`points` shifted, turned and scaled until what parts them from `target` holds no shift, turn or scale."""
    (cos, sin), centre = fit_similarity(target, points)[:, 0], points.mean(axis=0, keepdims=True)
    back = jnp.column_stack([safe.divide(jnp.array([[cos, sin], [-sin, cos]]), cos**2 + sin**2), target.mean(axis=0)])
    return transform_points(back, points - centre)


def _principal(shapes: Array, count: int) -> tuple[Array, Array, Array]:
    """The mean, the first components as rows, and each shape's coefficients."""
    mean = shapes.mean(axis=0)
    rows = (shapes - mean[None]).reshape(len(shapes), -1).astype(float)  # there is no SVD in 16 bits
    components = jnp.linalg.svd(rows, full_matrices=False)[2][:count]
    return mean, components, safe.matmul(rows, components.T)
