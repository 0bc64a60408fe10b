"""The four ways from seven points and a 3D shape to a rotation, batched."""

from collections.abc import Callable

import jax
import numpy as np

from jaxface import ops
from jaxface.ops import two_step_pose as steps
from jaxface.runtime.batching import in_batches

VARIANTS: dict[str, Callable[[jax.Array, jax.Array], jax.Array]] = {
    "linear": lambda points, model: steps.linear_angles(points, model).rotation(),
    "search": lambda points, model: steps.search_angles(points, model, steps.linear_angles(points, model)).rotation(),
    "joined": lambda points, model: steps.two_step_angles(points, model).rotation(),
    "refined": ops.fit_rotation,
}
_CHUNK = 100


@jax.jit
def _all_variants(batch: tuple[jax.Array, jax.Array]) -> dict[str, jax.Array]:
    return {name: jax.vmap(variant)(*batch) for name, variant in VARIANTS.items()}


def fit_rotations(points: np.ndarray, models: np.ndarray) -> dict[str, np.ndarray]:
    """Each variant's rotations (N, 3, 3) for shapes (N, 68, 2), against one model (68, 3) or one each."""
    arrays = (
        np.asarray(points, np.float32)[:, steps.SEVEN],
        np.broadcast_to(np.asarray(models, np.float32), (len(points), 68, 3))[:, steps.SEVEN],
    )
    return in_batches(_all_variants, zip(*arrays, strict=True), _CHUNK, pad=True)
