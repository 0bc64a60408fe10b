"""Head pose against a 3D shape that may deform, so that a long nose or an open jaw does not read as a turn."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxface.ops import safe
from jaxface.ops.pose import fit_rotation, turn_rotation

_REFINEMENTS = 3


def fit_morphable(
    points: Float[Array, "n 2"], mean: Float[Array, "n 3"], modes: Float[Array, "k n 3"], weights: Float[Array, " n"]
) -> Float[Array, "3 3"]:
    """The most probable rotation of the shape `mean + sum(c * modes)`, where each c is N(0, 1).

    `weights` are one over the variance of each point's error, in the model's units. The rigid fit is
    refined by Gauss-Newton steps on rotation, scale, shift and c together.
    """
    seen, root = points * jnp.array([[1, -1]]), jnp.sqrt(weights)[:, None]
    prior = jnp.concatenate([jnp.full(4, 1e-3), jnp.ones(len(modes))])

    def centred(x: Array) -> Array:
        """Weighted and without its mean, which takes the shift out of the problem."""
        return root * (x - safe.divide(jnp.sum(root**2 * x, axis=0, keepdims=True), weights.sum()))

    def refine(_: int, state: tuple[Array, Array]) -> tuple[Array, Array]:
        rotation, c = state
        x, y, z = safe.matmul(mean + jnp.sum(c[:, None, None] * modes, axis=0), rotation.T).T
        flat = centred(jnp.column_stack([x, y]))
        error = centred(seen) * safe.divide(jnp.sum(flat * flat), jnp.sum(flat * centred(seen))) - flat
        rigid = jnp.array([[0 * z, -z], [z, 0 * z], [-y, x], [x, y]]).transpose(0, 2, 1)
        moves = jax.vmap(centred)(jnp.concatenate([rigid, safe.matmul(modes, rotation[:2].T)])).reshape(len(prior), -1)
        normal = safe.matmul(moves, moves.T) + jnp.diag(prior)
        step = jnp.linalg.solve(normal, safe.matmul(moves, error.ravel()).at[4:].add(-c))
        return turn_rotation(rotation, step[:3]), c + step[4:]

    start = fit_rotation(points, mean, weights), jnp.zeros(len(modes))
    return jax.lax.fori_loop(0, _REFINEMENTS, refine, start)[0]
