"""Arithmetic whose value and gradient stay finite at zero."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

_TINY = 1e-12


def norm(x: Float[Array, "... d"], *, keepdims: bool = False) -> Float[Array, "..."]:
    """Euclidean length of the last axis, with gradient zero at the origin."""
    square = jnp.sum(x * x, axis=-1, keepdims=keepdims)
    nonzero = square > _TINY**2
    return jnp.where(nonzero, jnp.sqrt(jnp.where(nonzero, square, 1)), 0)


def divide(a: Array, b: Array) -> Array:
    """`a / b`, and zero where `b` vanishes."""
    nonzero = jnp.abs(b) > _TINY
    return jnp.where(nonzero, a / jnp.where(nonzero, b, 1), 0)


def unit(x: Float[Array, "... d"], fallback: ArrayLike) -> Float[Array, "... d"]:
    """The direction of `x`, or `fallback` where it has none."""
    square = jnp.sum(x * x, axis=-1, keepdims=True)
    return jnp.where(square > _TINY, x * jax.lax.rsqrt(jnp.maximum(square, _TINY)), fallback)


def arctan2(y: Array, x: Array) -> Array:
    """The angle of (x, y), and zero at the origin."""
    origin = x * x + y * y < _TINY
    return jnp.arctan2(jnp.where(origin, 0, y), jnp.where(origin, 1, x))


def matmul(a: ArrayLike, b: ArrayLike) -> Array:
    """A product in full float32. A GPU's default, TF32, would move a point by a pixel in a thousand."""
    return jnp.matmul(a, b, precision=jax.lax.Precision.HIGHEST)


def solve_positive(matrix: Float[Array, "n n"], vector: Float[Array, " n"]) -> Float[Array, " n"]:
    """`x` with `matrix @ x = vector`, for a small positive definite matrix, by Gauss-Jordan elimination.

    LAPACK would do, but sharded over as many CPU devices as there are cores its calls wait for each other for ever.
    """

    def eliminate(index: Array, rows: Array) -> Array:
        pivot = rows[index] / rows[index, index]
        return jnp.where(
            (jnp.arange(len(rows)) == index)[:, None], pivot[None], rows - rows[:, index, None] * pivot[None]
        )

    def solve(_: object, vector: Array) -> Array:
        return jax.lax.fori_loop(0, len(vector), eliminate, jnp.column_stack([matrix, vector]))[:, -1]

    return jax.lax.custom_linear_solve(lambda x: matmul(matrix, x), vector, solve, symmetric=True)
