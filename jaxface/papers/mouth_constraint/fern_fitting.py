"""Fitting the fern cascade by gradient boosting, one stage after the other."""

from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from jaxface.models.ferns import FernCascade, FernConfig, Stage, frame_of, in_box, leaf_numbers, read_pixels, turned
from jaxface.ops.shapes import mirror_shapes


@dataclass(frozen=True)
class Boosting:
    """The settings of `fit_ferns`."""

    starts: int = 10
    """Starting shapes for each face, and as many for its mirror image."""
    rate: float = 0.3
    prior: float = 100
    """A leaf is shrunk as if this many more samples had asked it not to move."""
    reach: tuple[float, float] = (0.16, 0.05)
    """How far from their landmarks the first and the last stage read pixels, in sides of the box."""
    pair_reach: float = 2.0
    """How far apart the two pixels of a test may be, in reaches."""
    jitter: float = 0.02
    """How far off a start's box is, in its own sides."""


def fit_ferns(
    images: np.ndarray, shapes: np.ndarray, config: FernConfig, boosting: Boosting, seed: int = 0
) -> FernCascade:
    """Fit a cascade to grey images (N, H, W) and their shapes (N, 68, 2)."""
    images = np.concatenate([images, images[:, :, ::-1]])
    shapes = np.concatenate([shapes, mirror_shapes(shapes, images.shape[2])]).astype(np.float32)
    low, high = shapes.min(axis=1, keepdims=True), shapes.max(axis=1, keepdims=True)
    unit, rng = (shapes - low) / (high - low), np.random.default_rng(seed)
    mean, size = unit.mean(axis=0), (len(shapes), boosting.starts)
    stages, (images, shapes) = [], jax.device_put((images, shapes))
    keys = jax.random.split(jax.random.key(seed), config.stages)
    for key, reach in zip(keys, np.geomspace(*boosting.reach, config.stages), strict=True):
        # Each stage gets new starts: on the old ones, the stages before it do better than they will in use.
        # A start lies between the mean and another face's shape, in a box that is a little off.
        starts = mean + rng.random((*size, 1, 1)) * (unit[rng.integers(len(unit), size=size)] - mean)
        boxes = np.dstack([low, high]) + np.tile(high - low, 2) * rng.normal(0, boosting.jitter, (*size, 4))
        current = _place(np.float32(starts), np.float32(boxes))
        for stage in stages:
            current = _advance(stage, images, current, mean)
        stages.append(_fit_stage(key, images, shapes, mean, current, np.float32(reach), config, boosting))
    model = FernCascade(config)
    model.mean[...] = jnp.asarray(mean)
    for part, values in zip(model.parts, zip(*stages, strict=True), strict=True):
        part[...] = jnp.stack(values).astype(jnp.float32)
    return model


_place = jax.jit(jax.vmap(jax.vmap(in_box)))


@jax.jit
def _advance(stage: Stage, images: jax.Array, shapes: jax.Array, mean: jax.Array) -> jax.Array:
    each_start = jax.vmap(stage, (None, 0, None))
    return jax.lax.map(lambda face: each_start(face[0], face[1], mean), (images, shapes), batch_size=16)


@partial(jax.jit, static_argnames=("config", "boosting"))
def _fit_stage(
    key: jax.Array,
    images: jax.Array,
    true: jax.Array,
    mean: jax.Array,
    current: jax.Array,
    reach: jax.Array,
    config: FernConfig,
    boosting: Boosting,
) -> Stage:
    """The stage that moves the shapes `current` (faces, starts, 68, 2) toward the true ones."""
    offset_key, fern_key = jax.random.split(key)
    anchors, offsets = jnp.arange(config.pixels) % 68, reach * jax.random.ball(offset_key, 2, shape=(config.pixels,))

    def look(image: jax.Array, true: jax.Array, shape: jax.Array) -> tuple[jax.Array, jax.Array]:
        frame = frame_of(shape, mean)
        error = turned(true - shape, frame.T) / jnp.sum(frame[0] ** 2)
        return read_pixels(image, shape, frame, anchors, offsets), error.ravel()

    seen = jax.vmap(jax.vmap(look, (None, None, 0)))(images, true, current)
    pixels, errors = (part.reshape(-1, *part.shape[2:]) for part in seen)
    basis = jnp.linalg.eigh(errors.T @ errors)[1].T[-config.directions :]
    wanted, places = errors @ basis.T, mean[anchors] + offsets
    near = jnp.linalg.norm(places[:, None] - places[None], axis=-1) < boosting.pair_reach * reach
    pairs, thresholds, leaves = _boost(fern_key, pixels.T, wanted, basis, near, config, boosting)
    return Stage(anchors, offsets, pairs.transpose(1, 2, 0), thresholds.T, leaves, basis)


def _boost(
    key: jax.Array,
    pixels: jax.Array,
    wanted: jax.Array,
    basis: jax.Array,
    near: jax.Array,
    config: FernConfig,
    boosting: Boosting,
) -> tuple[jax.Array, jax.Array, jax.Array]:
    """Ferns that read `pixels` (pixels, samples) and add up to `wanted` (samples, directions).

    Each test is the difference that correlates best with what is left along a random direction.
    """
    means = pixels.mean(axis=1)
    centred = pixels - means[:, None]
    covariance = centred @ centred.T / pixels.shape[1]
    spreads = jnp.sqrt(jnp.maximum(jnp.diag(covariance)[:, None] + jnp.diag(covariance)[None] - 2 * covariance, 1e-6))
    weights = near / spreads

    def add_fern(left: jax.Array, key: jax.Array) -> tuple[jax.Array, tuple[jax.Array, jax.Array, jax.Array]]:
        direction_key, threshold_key = jax.random.split(key)
        directions = basis @ jax.random.normal(direction_key, (136, config.depth))
        agreement = (centred @ (left @ directions)).T
        best = ((agreement[:, :, None] - agreement[:, None]) * weights[None]).reshape(config.depth, -1).argmax(axis=1)
        first, second = jnp.divmod(best, config.pixels)
        shifts = jax.random.uniform(threshold_key, (config.depth,), minval=-0.7, maxval=0.7)
        pairs, thresholds = (
            jnp.stack([first, second], 1),
            means[first] - means[second] + shifts * spreads[first, second],
        )
        numbers = leaf_numbers(pixels, pairs, thresholds[:, None])
        members = jax.nn.one_hot(numbers, 2**config.depth, axis=0)
        leaves = boosting.rate * (members @ left) / (members.sum(axis=1, keepdims=True) + boosting.prior)
        return left - leaves[numbers], (pairs, thresholds, leaves)

    return jax.lax.scan(add_fern, wanted, jax.random.split(key, config.ferns))[1]
