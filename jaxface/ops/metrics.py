"""Error measures of one example."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from jaxface.ops import safe
from jaxface.ops.boxes import box_area
from jaxface.ops.meshes import on_any_mesh
from jaxface.ops.pose import Pose


def nme_outer_eyes(predicted: Float[Array, "68 2"], true: Float[Array, "68 2"]) -> Float[Array, ""]:
    """Mean point error over the distance between the true outer eye corners, in percent."""
    return 100 * safe.divide(safe.norm(predicted - true).mean(), safe.norm(true[45] - true[36]))


def pose_error_deg(predicted: Pose, true: Pose) -> Float[Array, " 3"]:
    """The absolute errors of yaw, pitch and roll, each the short way round."""
    return jnp.abs((jnp.array(predicted) - jnp.array(true) + 180) % 360 - 180)


@on_any_mesh
def match_by_centre(
    found: Float[Array, "n 4"], true: Float[Array, "m 4"]
) -> tuple[Bool[Array, " n"], Bool[Array, " m"]]:
    """Which found boxes (best first) hit a true one, and which true boxes were hit; each at most once.

    Data sets disagree on how much forehead a box holds, so a hit is a centre within 0.4 of the true size
    and a size from 0.45 to 1.6 times the true one, size being the root of the area. Empty boxes hit nothing.
    """
    found_size, true_size = jnp.sqrt(box_area(found))[:, None], jnp.sqrt(box_area(true))[None]
    offset = safe.norm((found[:, None, :2] + found[:, None, 2:] - true[None, :, :2] - true[None, :, 2:]) / 2)
    fits = (offset < 0.4 * true_size) & (found_size >= 0.45 * true_size) & (found_size <= 1.6 * true_size)

    def claim(taken: Array, distances: Array) -> tuple[Array, Array]:
        distances = jnp.where(taken, jnp.inf, distances)
        hit = jnp.isfinite(distances.min())
        return taken | (hit & (jnp.arange(len(true)) == distances.argmin())), hit

    taken, hits = jax.lax.scan(claim, jnp.zeros_like(fits.any(axis=0)), jnp.where(fits, offset, jnp.inf))
    return hits, taken
