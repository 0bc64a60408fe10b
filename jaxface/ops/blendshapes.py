"""How much of each facial movement is in a set of landmarks."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from jaxface.ops import safe
from jaxface.ops.meshes import on_any_mesh
from jaxface.ops.similarity import fit_similarity, invert_transform, transform_points

_STEPS = 40


def project(solid: Float[Array, "... 3"], rotation: Float[Array, "3 3"]) -> Float[Array, "... 2"]:
    """Turn 3D points and drop their depth. The result has y down, as an image does."""
    axes = (rotation[:2].T * np.array([[1, -1]], np.float32)).reshape(3, *[1] * (solid.ndim - 1), 2)
    return solid[..., :1] * axes[0] + solid[..., 1:2] * axes[1] + solid[..., 2:] * axes[2]


@on_any_mesh
def shape_offsets(
    points: Float[Array, "n 2"], expected: Float[Array, "n 2"], anchors: Int[ArrayLike, " a"]
) -> Float[Array, "n 2"]:
    """How far each point lies from its expected place, in that shape's units, once the `anchors` are laid on theirs."""
    return transform_points(invert_transform(fit_similarity(expected[anchors], points[anchors])), points) - expected


@on_any_mesh
def fit_blendshapes(
    offsets: Float[Array, " m"], modes: Float[Array, "k m"], costs: Float[Array, " k"], *, floor: ArrayLike = 0.02
) -> Float[Array, " k"]:
    """The weights w from 0 to 1 that minimise `|offsets - w @ modes|^2 / 2 + costs @ (w - floor * log(w))`.

    The costs keep a weight near `floor` until the offsets speak for it. The logarithm makes that dead zone soft, so a
    small movement still raises its weight and passes a gradient. The steps are a fixed number of accelerated proximal
    ones (Beck and Teboulle), each weight at its own rate.
    """
    if modes.ndim != 2 or offsets.shape != modes.shape[1:] or costs.shape != modes.shape[:1]:
        raise ValueError(
            f"expected offsets (M,), modes (K, M), costs (K,); got {offsets.shape}, {modes.shape}, {costs.shape}"
        )
    gram = safe.matmul(modes, modes.T)
    lengths = jnp.sqrt(jnp.diagonal(gram) + 1e-6)
    # Gershgorin's bound for modes of unit length: no step overshoots.
    rates = 1 / (lengths * jnp.sum(jnp.abs(gram) / lengths[None], axis=1) + 1e-6)
    keep, push = (
        np.eye(len(modes), dtype=np.float32) - rates[:, None] * gram,
        rates * (safe.matmul(modes, offsets) - costs),
    )
    softness = 4 * floor * rates * costs + 1e-12

    def step(index: Array, state: Array) -> Array:
        now, before = state
        free = jnp.sum(keep * (now + index / (index + 3) * (now - before))[None], axis=1) + push
        return jnp.stack([jnp.minimum((free + jnp.sqrt(free * free + softness)) / 2, 1), now])

    start = jnp.zeros_like(jnp.stack([push, push]), keep.dtype)  # under `shard_map`, they vary as the inputs do
    return jnp.maximum(jax.lax.fori_loop(0, _STEPS, step, start)[0], 0)
