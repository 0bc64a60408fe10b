"""Head pose against a 3D shape that may deform, so that a long nose or an open jaw does not read as a turn."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxface.ops import safe
from jaxface.ops.meshes import on_any_mesh
from jaxface.ops.pose import TURNS, centred, fit_rotation, turn_rotation

_REFINEMENTS = 4


@on_any_mesh
def fit_morphable(
    points: Float[Array, "n 2"], mean: Float[Array, "n 3"], modes: Float[Array, "k n 3"], weights: Float[Array, " n"]
) -> Float[Array, "3 3"]:
    """The most probable rotation of the shape `mean + sum(c * modes)`, where each c is N(0, 1).

    `weights` are one over the variance of each point's error, in the model's units. The linear fit is
    refined by Gauss-Newton steps on rotation, scale, shift and c together.
    """
    seen = centred(points * np.array([[1, -1]]), weights)
    rough = fit_rotation(points, mean, weights, refinements=0)
    start = rough, jnp.zeros_like(rough[0, 0] + modes[:, 0, 0])  # under `shard_map`, zeros that vary as their inputs do
    mean, modes = centred(mean, weights), jax.vmap(centred, (0, None))(modes, weights)
    rigid = np.concatenate([TURNS, np.eye(3)[None]])[:, :2]  # three turns and the scale
    prior = np.diag(np.r_[[1e-3] * len(rigid), [1] * len(modes)])

    def refine(_: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        rotation, c = state
        turned = safe.matmul(mean + jnp.sum(c[:, None, None] * modes, axis=0), rotation.T)
        flat = turned[:, :2]
        error = seen * safe.divide(jnp.sum(flat * flat), jnp.sum(flat * seen)) - flat
        # Not a matrix product, which XLA does slowly with sides of three and two.
        turned_modes = sum(modes[..., i, None] * rotation[None, None, :2, i] for i in range(3))
        moves = [safe.matmul(turned[None], rigid.transpose(0, 2, 1)), turned_modes]
        moves = jnp.concatenate(moves).reshape(len(prior), -1)
        slope = safe.matmul(moves, error.ravel()) - jnp.pad(c, (len(rigid), 0))
        step = safe.solve_positive(safe.matmul(moves, moves.T) + prior, slope)
        return turn_rotation(rotation, step[:3]), c + step[len(rigid) :]

    return jax.lax.fori_loop(0, _REFINEMENTS, refine, start)[0]
