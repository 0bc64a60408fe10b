"""Boxes as (x0, y0, x1, y1)."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, ScalarLike

from jaxface.ops import safe

_State = tuple[Array, Array, Array]


def box_area(box: Float[Array, "... 4"]) -> Float[Array, "..."]:
    """Width times height, and zero for a box that is inside out."""
    return jnp.maximum(box[..., 2] - box[..., 0], 0) * jnp.maximum(box[..., 3] - box[..., 1], 0)


def box_iou(a: Float[Array, "... 4"], b: Float[Array, "... 4"]) -> Float[Array, "..."]:
    """Intersection over union, broadcast over the leading axes.

    >>> float(jaxface.ops.box_iou(jnp.array([0.0, 0, 2, 2]), jnp.array([0.0, 0, 2, 1])))
    0.5
    """
    corners = [jnp.maximum(a[..., :2], b[..., :2]), jnp.minimum(a[..., 2:], b[..., 2:])]
    shared = box_area(jnp.concatenate(corners, axis=-1))
    return safe.divide(shared, box_area(a) + box_area(b) - shared)


def suppress_boxes(
    boxes: Float[Array, "n 4"], scores: Float[Array, " n"], *, count: int, max_iou: float, min_score: ScalarLike = 0.0
) -> tuple[Int[Array, " count"], Float[Array, " count"]]:
    """Greedy non-maximum suppression: the indices and scores of up to `count` boxes, best first.

    A box is dropped when it overlaps a better one by more than `max_iou`, or scores no more than
    `min_score`. Slots left over have index 0 and score 0, and cost no time.
    """

    def more(state: _State) -> Array:
        slot, _, left = state
        return (slot < count) & (left.max() > min_score)

    def take_best(state: _State) -> _State:
        slot, kept, left = state
        best = left.argmax()
        left = jnp.where(box_iou(fixed[best][None], fixed) > max_iou, -jnp.inf, left).at[best].set(-jnp.inf)
        return slot + 1, kept.at[slot].set(best.astype(jnp.int32)), left

    fixed, left = jax.lax.stop_gradient((jnp.asarray(boxes), jnp.asarray(scores)))
    # Under `shard_map` the state must vary over the devices from the start, as the boxes and the scores do.
    zero = jnp.zeros_like(left[0] + fixed[0, 0], jnp.int32)
    found, kept, _ = jax.lax.while_loop(more, take_best, (zero, jnp.tile(zero, count), left + zero))
    return kept, jnp.where(jnp.arange(count) < found, jnp.asarray(scores)[kept], 0)
