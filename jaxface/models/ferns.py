"""The classical landmark cascade: boosted ferns on shape-indexed pixel differences.

After Cao, Wei, Wen and Sun, on explicit shape regression; under Shi et al.'s mouth-state constraint.
"""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jax.typing import ArrayLike

from jaxface import ops
from jaxface.models.storage import SHIPPED, load_model
from jaxface.ops import safe
from jaxface.ops.views import axes_of


@dataclass(frozen=True)
class FernConfig:
    """The size of a `FernCascade`."""

    stages: int = 14
    ferns: int = 200
    """In each stage."""
    depth: int = 4
    pixels: int = 400
    """Read from the image in each stage; at most 2,048, which a weights file can count exactly."""
    directions: int = 36
    """A stage moves the shape along this many principal components of the errors that it met."""

    def __post_init__(self) -> None:
        if self.pixels > 2048:
            raise ValueError(f"a stage reads at most 2,048 pixels, got {self.pixels}")


class Stage(NamedTuple):
    """Lengths are in the frame of the mean shape, whose box is the unit square."""

    anchors: jax.Array
    """(pixels,): the landmark that each pixel follows."""
    offsets: jax.Array
    """(pixels, 2): where it lies from there."""
    pairs: jax.Array
    """(depth, 2, ferns): the two pixels whose difference each test reads."""
    thresholds: jax.Array
    """(depth, ferns)."""
    leaves: jax.Array
    """(ferns, 2^depth, directions)."""
    basis: jax.Array
    """(directions, 136)."""

    def __call__(self, grey: jax.Array, shape: jax.Array, mean: jax.Array) -> jax.Array:
        """The next shape."""
        frame = frame_of(shape, mean)
        pixels = read_pixels(grey, shape, frame, self.anchors, self.offsets)
        chosen = jax.nn.one_hot(leaf_numbers(pixels, self.pairs, self.thresholds), self.leaves.shape[1])
        move = chosen.ravel() @ self.leaves.reshape(chosen.size, -1)
        return shape + turned((move @ self.basis).reshape(68, 2), frame)


class Inspection(NamedTuple):
    """What a `FernJudge` goes by."""

    pixels: jax.Array
    """Those that the cascade's middle stage would read around the shape."""
    apart: jax.Array
    """The mean distance between the points of two passes, as a share of the face's side."""


class FernCascade(nnx.Module):
    """68 landmarks by explicit shape regression (Cao et al.). `fit_ferns` trains one."""

    def __init__(self, config: FernConfig, *, rngs: nnx.Rngs | None = None) -> None:
        self.config = config
        ferns, depth, pixels, directions = config.ferns, config.depth, config.pixels, config.directions
        shapes = (pixels,), (pixels, 2), (depth, 2, ferns), (depth, ferns), (ferns, 2**depth, directions)
        self.mean = nnx.Param(jnp.zeros((68, 2)))
        self.parts = nnx.List([nnx.Param(jnp.zeros((config.stages, *shape))) for shape in (*shapes, (directions, 136))])
        """Each field of `Stage`, for all stages."""

    def __call__(
        self,
        grey: ArrayLike,
        box: ArrayLike,
        mouth_probs: jax.Array | None = None,
        constraint: ops.MouthConstraint = ops.MouthConstraint(),  # noqa: B008
    ) -> jax.Array:
        """The shape (68, 2) of a roughly upright face in a grey image (H, W), from one of `Faces.boxes`.

        With `mouth_probs` (closed, parted, open), every update obeys the constraint.
        """
        box = jnp.asarray(box, jnp.float32)
        if box.shape != (4,):
            raise ValueError(f"a box is (x0, y0, x1, y1), got shape {box.shape}; use jax.vmap for several")
        return self._from_shape(grey, in_box(self.mean[...], box), mouth_probs, constraint)

    def from_view(
        self,
        grey: ArrayLike,
        view: ops.View,
        mouth_probs: jax.Array | None = None,
        constraint: ops.MouthConstraint = ops.MouthConstraint(),  # noqa: B008
    ) -> jax.Array:
        """The same for a face at any roll, from a square about its points such as `ops.face_view` gives."""
        return self._from_shape(grey, in_view(self.mean[...], view), mouth_probs, constraint)

    def inspect(self, grey: jax.Array, first: jax.Array, second: jax.Array) -> Inspection:
        stage = Stage(*(part[self.config.stages // 2] for part in self.parts))
        pixels = read_pixels(grey, second, frame_of(second, self.mean[...]), stage.anchors, stage.offsets)
        return Inspection(pixels, safe.divide(safe.norm(first - second).mean(), ops.face_view(second).side))

    def _from_shape(
        self, grey: ArrayLike, start: jax.Array, mouth_probs: jax.Array | None, constraint: ops.MouthConstraint
    ) -> jax.Array:
        grey, mean = jnp.asarray(grey), self.mean[...]
        if grey.ndim != 2:
            raise ValueError(f"expected a grey image (H, W), got shape {grey.shape}")

        def update(shape: jax.Array, stage: Stage) -> tuple[jax.Array, None]:
            shape = stage(grey, shape, mean)
            return shape if mouth_probs is None else constraint.apply(shape, mouth_probs), None

        return jax.lax.scan(update, start, Stage(*(part[...] for part in self.parts)))[0]


@dataclass(frozen=True)
class JudgeConfig:
    pixels: int


class FernJudge(nnx.Module):
    """Ferns draw a face on anything. Two linear models tell whether there is one, and how sure each point is."""

    def __init__(self, config: JudgeConfig, *, rngs: nnx.Rngs | None = None) -> None:
        self.config = config
        self.template, self.log_errors = nnx.Param(jnp.zeros(config.pixels)), nnx.Param(jnp.zeros(68))
        self.face, self.spread = nnx.Param(jnp.zeros(3)), nnx.Param(jnp.zeros(4))
        """Slopes on the `evidence`, then an offset."""

    def __call__(self, seen: Inspection) -> tuple[jax.Array, jax.Array]:
        """The logit of a face, and `Fit.variance`."""
        evidence = self.evidence(seen)
        log_spreads = evidence @ self.spread[:-1] + self.spread[-1]
        return evidence[0, :2] @ self.face[:-1] + self.face[-1], jnp.exp(2 * log_spreads)

    def evidence(self, seen: Inspection) -> jax.Array:
        """(68, 3): how like a face the pixels are, how far the passes lie apart, and each point's usual error."""
        likeness, log_apart = seen.pixels @ self.template[...], jnp.log(seen.apart + 1e-3)
        return jnp.column_stack([jnp.full(68, likeness), jnp.full(68, log_apart), self.log_errors[...]])


def load_ferns() -> FernCascade:
    """The cascade, with the shipped weights.

    >>> from jaxface.papers.mouth_constraint import load_ferns
    >>> jax.jit(load_ferns())(image.mean(axis=2), faces.boxes[0]).shape
    (68, 2)
    """
    return load_model(FernCascade, SHIPPED / "ferns.safetensors")


def in_box(shape: jax.Array, box: jax.Array) -> jax.Array:
    """A shape in the unit square, stretched over a box."""
    return box[None, :2] + shape * (box[2:] - box[:2])[None]


def in_view(shape: jax.Array, view: ops.View) -> jax.Array:
    """An upright shape, stretched and turned until it fills a view."""
    low, high = shape.min(axis=0, keepdims=True), shape.max(axis=0, keepdims=True)
    return view.centre[None] + turned((shape - low) / (high - low) - 0.5, view.side * axes_of(view.down).T)


def frame_of(shape: jax.Array, mean: jax.Array) -> jax.Array:
    """The rotation and scale (2, 2) from the mean shape to `shape`."""
    return ops.fit_similarity(mean, shape)[:, :2]


def turned(vectors: jax.Array, frame: jax.Array) -> jax.Array:
    return vectors[:, :1] * frame[None, :, 0] + vectors[:, 1:] * frame[None, :, 1]


def read_pixels(
    grey: jax.Array, shape: jax.Array, frame: jax.Array, anchors: jax.Array, offsets: jax.Array
) -> jax.Array:
    """The nearest pixel to each offset from its anchor, standardised so that light and contrast drop out."""
    # One product gives every place. As a look-up, XLA would work each one out inside the read, at half the speed.
    mixes = jnp.concatenate([jax.nn.one_hot(anchors.astype(jnp.int32), len(shape)), offsets], axis=1)
    places = jnp.round(safe.matmul(jnp.concatenate([shape.T, frame], axis=1), mixes.T))
    x, y = (jnp.clip(places[axis].astype(jnp.int32), 0, grey.shape[1 - axis] - 1) for axis in range(2))
    indices = jax.lax.optimization_barrier(y * grey.shape[1] + x)
    values = grey.ravel().at[indices].get(mode="promise_in_bounds").astype(jnp.float32)
    values -= values.mean()
    return safe.divide(values, safe.norm(values) / len(values) ** 0.5)


def leaf_numbers(pixels: jax.Array, pairs: jax.Array, thresholds: jax.Array) -> jax.Array:
    """Each fern's leaf: the outcomes of its tests as the bits of a number."""
    pairs = pairs.astype(jnp.int32)
    bits = pixels[pairs[:, 0]] - pixels[pairs[:, 1]] > thresholds
    return jnp.asarray(sum(bit.astype(jnp.int32) << place for place, bit in enumerate(bits)))
