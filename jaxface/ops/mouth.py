"""Mouth state and its constraint on a shape (Shi et al., on landmarks under a mouth-state constraint)."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from jaxface.ops import safe
from jaxface.ops.meshes import on_any_mesh
from jaxface.ops.shapes import face_down, spans

CLOSED_BELOW, OPEN_ABOVE = 0.1, 0.35

_MARGIN = 2e-3
"""A constrained ratio stays this far inside its state, so that rounding the points cannot carry it out."""
_LOWEST = np.array([-np.inf, CLOSED_BELOW + _MARGIN, OPEN_ABOVE + _MARGIN], np.float32)
_HIGHEST = np.array([CLOSED_BELOW - _MARGIN, OPEN_ABOVE - _MARGIN, np.inf], np.float32)

_THINNEST = 0.02
"""The least outer gap, as a share of the distance from the bridge of the nose to the chin."""


def _opening(upper: list[int], lower: list[int]) -> np.ndarray:
    """How far each point moves down when the gap between the middles of two lips grows by one."""
    move, taper = np.zeros((68, 1), np.float32), np.array([[0.4], [0.5], [0.4]])
    move[upper], move[lower] = -taper, taper
    return move


_OPEN_INNER, _OPEN_OUTER = _opening([61, 62, 63], [67, 66, 65]), _opening([50, 51, 52], [58, 57, 56])


def mouth_ratio(shape: Float[Array, "68 2"]) -> Float[Array, ""]:
    """The gap between the inner lips (62, 66) over that between the outer ones (51, 57).

    Both are measured along the face's vertical. Lips that cross, or have no height, give 0.

    >>> print(f"{jaxface.ops.mouth_ratio(faces.landmarks[0]):.1f}")
    0.4
    """
    inner, outer, _ = _gaps(shape)
    return jnp.maximum(safe.divide(inner, outer), 0)


def mouth_state(shape: Float[Array, "68 2"]) -> Int[Array, ""]:
    """0 for closed (a ratio below 0.1), 2 for open (above 0.35), otherwise 1 for parted."""
    ratio = mouth_ratio(shape)
    return (ratio >= CLOSED_BELOW).astype(jnp.int32) + (ratio > OPEN_ABOVE)


@on_any_mesh
def constrain_mouth(shape: Float[Array, "68 2"], state: ArrayLike) -> Float[Array, "68 2"]:
    """Move the inner lips along the face's vertical, just far enough that the mouth is in `state`.

    A shape that is in that state comes back as it is. Outer lips that have collapsed or crossed are
    parted first, since no ratio can hold without them.

    >>> closed = jaxface.ops.constrain_mouth(faces.landmarks[0], 0)
    >>> int(jaxface.ops.mouth_state(closed))
    0
    """
    return _bound_mouth(shape, jnp.asarray(_LOWEST)[state], jnp.asarray(_HIGHEST)[state])


class MouthConstraint(NamedTuple):
    """How a classifier's opinion bounds the mouth ratio. The fields may be traced."""

    closed_below: float = CLOSED_BELOW
    """A closed mouth's ratio is kept below this: the paper's first lambda, 0.1 by default."""
    open_above: float = OPEN_ABOVE
    """An open mouth's ratio is kept above this: the paper's second lambda, 0.35 by default."""
    hold_parted: bool = True
    """Keep a parted mouth within its state, which the paper leaves free."""
    sure_from: float = 0.0
    """A likeliest state with less probability than this bounds nothing."""

    def apply(self, shape: Float[Array, "68 2"], probs: Float[Array, " 3"]) -> Float[Array, "68 2"]:
        """`shape` with its inner lips moved, if need be, to fit the likeliest state."""
        if jnp.shape(probs) != (3,):
            raise ValueError(f"expected the three states' probabilities, got shape {jnp.shape(probs)}")
        state = probs.argmax()
        bound = (probs.max() >= self.sure_from) & ((state != 1) | self.hold_parted)
        low = jnp.array([-jnp.inf, _LOWEST[1], self.open_above + _MARGIN])[state]
        high = jnp.array([self.closed_below - _MARGIN, _HIGHEST[1], jnp.inf])[state]
        return jnp.where(bound, _bound_mouth(shape, low, high), shape)


UNCONSTRAINED = MouthConstraint(sure_from=2.0)


def _bound_mouth(shape: Array, low: Array, high: Array) -> Array:
    inner, outer, down = _gaps(shape)
    height = jnp.maximum(outer, jnp.maximum(_THINNEST * safe.norm(*spans(shape, (27, 8))), 1e-6))
    gap = jnp.clip(inner, _scaled(low, height), _scaled(high, height))
    return shape + ((gap - inner) * _OPEN_INNER + (height - outer) * _OPEN_OUTER) * down[None]


def _scaled(bound: Array, height: Array) -> Array:
    return jnp.where(jnp.isfinite(bound), jnp.where(jnp.isfinite(bound), bound, 0) * height, bound)


def _gaps(shape: Float[Array, "68 2"]) -> tuple[Array, Array, Array]:
    """Between the inner lips and between the outer ones, and the vertical along which both are measured."""
    if shape.shape != (68, 2):
        raise ValueError(f"a shape is (68, 2), got {shape.shape}")
    down, (inner, outer) = face_down(shape), spans(shape, (62, 66), (51, 57))
    return jnp.sum(inner * down), jnp.sum(outer * down), down
