"""Fitting the fern cascade by gradient boosting, one stage after the other."""

from dataclasses import dataclass
from functools import partial

import cv2
import jax
import jax.numpy as jnp
import numpy as np

from jaxface import ops
from jaxface.models.ferns import (
    FernCascade,
    FernConfig,
    Stage,
    frame_of,
    in_box,
    in_view,
    leaf_numbers,
    read_pixels,
    turned,
)
from jaxface.ops.shapes import mirror_shapes
from jaxface.training.augment import move_points

_DIMMEST = 0.5


@dataclass(frozen=True)
class Boosting:
    """The settings of `fit_ferns`."""

    starts: int = 10
    """Starting shapes for each face, and as many for its mirror image. Half are in boxes, and half in views."""
    rate: float = 0.25
    prior: float = 100
    """A leaf is shrunk as if this many more samples had asked it not to move."""
    reach: tuple[float, float] = (0.25, 0.05)
    """How far from their landmarks the first and the last stage read pixels, in sides of the box."""
    pair_reach: float = 2.0
    """How far apart the two pixels of a test may be, in reaches."""
    jitter: float = 0.02
    """How far off a start's box is, in its own sides."""
    view_jitter: tuple[float, float, float] = (0.04, 0.08, 0.08)
    """How far off a start's view is: its centre in its own sides, the logarithm of its side, and its angle."""
    distortion: float = 0.06
    """The deviation of each entry of the 2x2 matrix that distorts a training image."""


def fit_ferns(
    images: np.ndarray, shapes: np.ndarray, config: FernConfig, boosting: Boosting, seed: int = 0
) -> FernCascade:
    """Fit a cascade to grey images (N, H, W) and their shapes (N, 68, 2)."""
    images = np.concatenate([images, images[:, :, ::-1]])
    shapes = np.concatenate([shapes, mirror_shapes(shapes, images.shape[2])]).astype(np.float32)
    boxes, rng = np.asarray(_frames(shapes)[0]), np.random.default_rng(seed)
    unit = (shapes - boxes[:, None, :2]) / (boxes[:, None, 2:] - boxes[:, None, :2])
    stages, mean, keys = [], unit.mean(axis=0), jax.random.split(jax.random.key(seed), config.stages)
    for key, reach in zip(keys, np.geomspace(*boosting.reach, config.stages), strict=True):
        # Each stage gets new pictures and starts: on the old ones, those before it do better than they will in use.
        varied, true = jax.device_put(_vary(rng, images, shapes, boosting.distortion))
        current = _draw_starts(rng, unit, true, boosting)
        for stage in stages:
            current = _advance(stage, varied, current, mean)
        stage = _fit_stage(key, varied, true, mean, current, np.float32(reach), config, boosting)
        stages.append(jax.block_until_ready(stage))  # or all stages' pictures would be in memory at once
    model = FernCascade(config)
    model.mean[...] = jnp.asarray(mean)
    for part, values in zip(model.parts, zip(*stages, strict=True), strict=True):
        part[...] = jnp.stack(values).astype(jnp.float32)
    return model


def _vary(
    rng: np.random.Generator, images: np.ndarray, shapes: np.ndarray, distortion: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each image stretched, sheared and turned about its face, blurred a little, and lit unevenly."""
    varied, moved, (rows, columns) = np.empty(images.shape, np.uint8), np.empty_like(shapes), images.shape[1:]
    for index, (image, shape) in enumerate(zip(images, shapes, strict=True)):
        linear, centre = np.eye(2) + rng.normal(0, distortion, (2, 2)), shape.mean(axis=0)
        matrix = np.c_[linear, centre - linear @ centre]
        image = cv2.warpAffine(np.asarray(image, np.uint8), matrix, (columns, rows), borderMode=cv2.BORDER_REPLICATE)
        light = cv2.resize(rng.uniform(_DIMMEST, 1, (5, 5)).astype(np.float32), (columns, rows))
        varied[index] = light * cv2.GaussianBlur(image, (5, 5), rng.uniform(0.1, 1.5))
        moved[index] = move_points(matrix, shape)
    return varied, moved


def _draw_starts(rng: np.random.Generator, unit: np.ndarray, true: jax.Array, boosting: Boosting) -> jax.Array:
    """Shapes (faces, starts, 68, 2) between the mean and another face's, each in a box or a view that is off."""
    mean, size, (boxes, views) = unit.mean(axis=0), (len(unit), boosting.starts), jax.device_get(_frames(true))
    shapes = mean + rng.random((*size, 1, 1)) * (unit[rng.integers(len(unit), size=size)] - mean)
    boxes = boxes[:, None] + np.tile(boxes[:, 2:] - boxes[:, :2], 2)[:, None] * boosting.jitter * _errors(rng, size)
    views = jittered_views(rng, views, boosting.starts, boosting.view_jitter)
    return _place(shapes, boxes, views, rng.random(size) < 0.5)


def jittered_views(rng: np.random.Generator, views: ops.View, count: int, jitter: tuple[float, ...]) -> ops.View:
    """`count` views for each of `views`, on a second axis, that are off by about `Boosting.view_jitter`."""
    (centres, sides, downs), (shift, log_scale, turn) = map(np.asarray, views), jitter
    errors = _errors(rng, (len(sides), count))
    angles = np.arctan2(downs[:, 1:], downs[:, :1]) + turn * errors[..., 3]
    return ops.View(
        jnp.asarray(centres[:, None] + shift * sides[:, None, None] * errors[..., :2]),
        jnp.asarray(sides[:, None] * np.exp(log_scale * errors[..., 2])),
        jnp.asarray(np.dstack([np.cos(angles), np.sin(angles)])),
    )


def _errors(rng: np.random.Generator, size: tuple[int, int]) -> np.ndarray:
    """Four for each start. Some starts are nearly right, as in a second pass, and some are far off."""
    return rng.uniform(0, 2, (*size, 1)) * rng.normal(size=(*size, 4))


_frames = jax.jit(jax.vmap(lambda shape: (ops.face_box(shape), ops.face_view(shape))))


@jax.jit
@jax.vmap
@jax.vmap
def _place(shape: jax.Array, box: jax.Array, view: ops.View, boxed: jax.Array) -> jax.Array:
    return jnp.where(boxed, in_box(shape, box), in_view(shape, view))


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
