"""Fitting the mouth-state classifiers."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from jaxface import ops
from jaxface.models.mouth import ColourRule, MouthClassifier, MouthConfig, cut_mouth
from jaxface.runtime.batching import predict
from jaxface.training import augment
from jaxface.training.task import Batch

_SHIFT, _LOG_SCALE, _ANGLE = 0.012, 0.06, 0.05
"""How wrong a training crop's view is: standard deviations, the shift as a share of the face's side."""

_cut = jax.jit(cut_mouth)


def cut_mouths(
    images: Sequence[np.ndarray] | np.ndarray, shapes: np.ndarray, rng: np.random.Generator | None = None
) -> np.ndarray:
    """uint8 crops (N, 16, 32, 3), framed by `shapes`; with `rng`, a little wrongly."""
    centres, sides, downs = jax.device_get(jax.jit(jax.vmap(ops.mouth_view))(shapes))
    if rng:
        angles = np.arctan2(downs[:, 1], downs[:, 0]) + rng.normal(0, _ANGLE, len(sides))
        centres = centres + sides[:, None] * rng.normal(0, _SHIFT, centres.shape)
        sides, downs = sides * np.exp(rng.normal(0, _LOG_SCALE, len(sides))), np.c_[np.cos(angles), np.sin(angles)]
    crops = [_cut(image, view) for image, view in zip(images, map(ops.View, centres, sides, downs), strict=True)]
    return np.round(crops).astype(np.uint8)


@dataclass(frozen=True)
class MouthTask:
    training: tuple[np.ndarray, np.ndarray]
    """uint8 crops and their states."""
    validation: tuple[np.ndarray, np.ndarray]

    def build(self, rngs: nnx.Rngs) -> MouthClassifier:
        return MouthClassifier(MouthConfig(), rngs=rngs)

    def batch(self, rng: np.random.Generator, size: int) -> Batch:
        chosen = rng.integers(len(self.training[0]), size=size)
        crops = [augment.recolour(rng, crop)[:, :: rng.choice([-1, 1])] for crop in self.training[0][chosen]]
        return {"crops": np.stack(crops), "states": self.training[1][chosen]}

    def loss(self, model: MouthClassifier, batch: Batch) -> dict[str, jax.Array]:
        return {"state": ops.soft_cross_entropy(model(batch["crops"] / 255), jax.nn.one_hot(batch["states"], 3)).mean()}

    def validate(self, model: MouthClassifier) -> dict[str, float]:
        crops, states = self.validation
        return {"score": float(np.mean(predict(model, crops).argmax(axis=1) == states))}


def fit_colour_rule(crops: np.ndarray, states: np.ndarray) -> ColourRule:
    """The rule that gives the right `states` (N,) most often, for mouth crops (N, 16, 32, 3) from 0 to 255."""
    white_shares = jax.jit(jax.vmap(ColourRule.white_share, (None, 0)))
    floats, tried = jnp.asarray(crops / 255, jnp.float32), {}
    for palest in np.arange(0.4, 1.0, 0.05).round(2).tolist():
        shares = np.asarray(white_shares(ColourRule(palest, 0, 0), floats))
        for low, high in itertools.combinations_with_replacement(np.arange(0.005, 0.4, 0.01).round(3).tolist(), 2):
            tried[ColourRule(palest, low, high)] = np.mean((shares > low).astype(int) + (shares > high) == states)
    return max(tried, key=tried.__getitem__)
