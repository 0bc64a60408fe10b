"""The loss and the validation of the eye reader."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx

from jaxface import ops
from jaxface.models.eye_reader import BROW, IRIS, LIDS, STRIDE, EyeReader, EyeReaderConfig
from jaxface.ops import safe
from jaxface.runtime.batching import predict, stack
from jaxface.training.batches import Mixture, draw
from jaxface.training.task import Batch
from jaxface.training.tasks.eyes.samples import plain_sample, random_sample
from jaxface.training.tasks.eyes.tiles import Eye

_KNEE = 0.04
_IMPORTANCE = np.array([[0.6] * 5 + [1.0] * 6 + [8.0]], np.float32)
_UPPER, _LOWER = np.array([6, 7]), np.array([10, 9])


@dataclass(frozen=True)
class EyeTask:
    config: EyeReaderConfig
    training: Mixture[Eye]
    validation: Mapping[str, Sequence[Eye]]
    scraps: Sequence[np.ndarray]
    """Grey photos to cut covers from."""

    def build(self, rngs: nnx.Rngs) -> EyeReader:
        return EyeReader(self.config, rngs=rngs)

    def batch(self, rng: np.random.Generator, size: int) -> Batch:
        """Each eye twice in a row, in different crops."""
        eyes = draw(rng, self.training, size // 2)
        return stack([random_sample(rng, eye, self.config, self.scraps) for eye in eyes for _ in range(2)])

    def loss(self, model: EyeReader, batch: Batch) -> dict[str, jax.Array]:
        read, side = model(batch["image"] / 255), self.config.size / self.config.margin
        weights, misses = batch["weights"] * _IMPORTANCE, (read.points - batch["points"]) / side
        maps = jax.vmap(partial(ops.heatmap_loss, sigma=0.6))(read.maps, (batch["points"] + 0.5) / STRIDE - 0.5)
        # Of a shut eye without points, all that is known is that its lids meet.
        unplaced = (batch["shut"] == 1) & (batch["weights"][:, 6] == 0)
        gaps = (read.points[:, _UPPER] - read.points[:, _LOWER]) / side
        gap_misses = jnp.where(unplaced[:, None, None], gaps, misses[:, _UPPER] - misses[:, _LOWER])
        # However wrong its labels are, an eye's two crops should miss them alike.
        in_tile = jnp.einsum("bij,bpj->bpi", batch["to_tile"], misses)
        steady = (batch["steady"][::2] * batch["steady"][1::2])[:, None] * np.sqrt(_IMPORTANCE)
        return {
            "maps": 0.4 * jnp.mean(maps * weights / np.sqrt(_IMPORTANCE)),
            "points": 80 * jnp.mean(ops.point_loss(misses, 0 * misses, knee=_KNEE) * weights),
            "gap": 25 * jnp.mean(safe.norm(gap_misses).mean(axis=1) * (batch["weights"][:, 6] + 0.7 * unplaced)),
            "steady": 30 * jnp.mean(ops.point_loss(in_tile[::2], in_tile[1::2], knee=_KNEE) * steady),
            "radius": 5 * _where_known(lambda r: jnp.abs(read.radius - r) / read.radius, batch["radius"]),
            "shut": 1.5 * _where_known(partial(optax.sigmoid_binary_cross_entropy, read.shut_logit), batch["shut"]),
            "visible": _where_known(partial(optax.sigmoid_binary_cross_entropy, read.visible_logit), batch["visible"]),
            "gaze": 8 * _where_known(lambda g: optax.huber_loss(read.gaze, g, delta=0.03) / 0.03, batch["gaze"]),
        }

    def validate(self, model: EyeReader) -> dict[str, float]:
        """For each set, the errors that it can show: points in percent of the face's side, gaze in degrees."""
        figures, side = {}, self.config.size / self.config.margin
        for name, eyes in self.validation.items():
            batch = stack([plain_sample(eye, self.config) for eye in eyes])
            read = predict(model, batch["image"])
            misses = 100 / side * np.linalg.norm(read.points - batch["points"], axis=-1)
            misses[batch["weights"] == 0] = np.nan
            errors = {
                "brow": misses[:, BROW],
                "lids": misses[:, LIDS],
                "iris": misses[:, IRIS],
                "radius": 100 * np.abs(read.radius / batch["radius"] - 1),
                "shut": 100 * np.abs((read.shut_logit > 0) - batch["shut"].round()),
                "visible": 100 * np.abs((read.visible_logit > 0) - batch["visible"]),
                "gaze": np.degrees(np.linalg.norm(read.gaze - batch["gaze"], axis=-1)),
            }
            figures |= {f"{name}_{k}": float(np.nanmean(e)) for k, e in errors.items() if np.isfinite(e).any()}
        return {"score": -float(np.mean(np.log1p(list(figures.values())))), **figures}


def _where_known(loss: Callable[[jax.Array], jax.Array], targets: jax.Array) -> jax.Array:
    """The mean over the batch, in which a target of NaN costs nothing."""
    return jnp.mean(jnp.where(jnp.isnan(targets), 0, loss(jnp.nan_to_num(targets))))
