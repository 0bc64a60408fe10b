"""Training the detector."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from jaxface import ops
from jaxface.models.detector import Cells, DetectorConfig, DetectorNet
from jaxface.ops import safe
from jaxface.runtime.batching import predict, stack
from jaxface.training.batches import Mixture, draw
from jaxface.training.options import rounds_of
from jaxface.training.task import Batch
from jaxface.training.tasks.detector.samples import draw_mosaic, draw_sample, on_one_sheet
from jaxface.training.tasks.detector.scenes import Scene

_CROPS, _MOSAIC_SHARE = 4, 0.35


@dataclass(frozen=True)
class DetectorTask:
    config: DetectorConfig
    training: Mixture[Scene]
    validation: Sequence[Scene]
    kind: type[DetectorNet] = DetectorNet
    sheets: bool = False
    """Whether an example is four crops on one sheet, instead of one crop."""

    def build(self, rngs: nnx.Rngs) -> DetectorNet:
        return self.kind(self.config, rngs=rngs)

    def batch(self, rng: np.random.Generator, size: int) -> Batch:
        if not self.sheets:
            return stack(self._crops(rng, size))
        crops = self._crops(rng, 4 * size)
        return stack([on_one_sheet([crops[i] for i in four]) for four in rng.permutation(4 * size).reshape(-1, 4)])

    def _crops(self, rng: np.random.Generator, size: int) -> list[dict[str, np.ndarray]]:
        complete = [(share, pool) for share, pool in self.training if pool[0].complete]
        mosaics = round(_MOSAIC_SHARE * size) if complete else 0
        samples = [draw_mosaic(rng, draw(rng, complete, 4)) for _ in range(mosaics)]
        return samples + [draw_sample(rng, scene) for scene in draw(rng, self.training, size - mosaics)]

    def loss(self, model: DetectorNet, batch: Batch) -> dict[str, jax.Array]:
        return _loss(model(batch["image"] / 255), batch)

    def validate(self, model: DetectorNet) -> dict[str, float]:
        """The loss, and the average precision of the cells, on four fixed crops of each held-out scene."""
        cells, batch = self._measured(model, 0)
        counted = batch["counted"] > 0
        hits = batch["positive"][counted][np.argsort(-cells.logit[counted])]
        precision = np.cumsum(hits) / np.arange(1, len(hits) + 1)
        terms = {name: float(term) for name, term in jax.jit(_loss)(cells, batch).items()}
        return {
            "score": -sum(terms.values()),
            "cell_ap": float(precision[hits > 0].sum() / max(hits.sum(), 1)),
            **terms,
        }

    def errors(self, model: DetectorNet) -> np.ndarray:
        """The loss on each held-out scene."""
        rounds = [_scene_losses(*self._measured(model, seed)) for seed in rounds_of(_CROPS * len(self.validation))]
        return np.mean(rounds, axis=0)

    def _measured(self, model: DetectorNet, seed: int) -> tuple[Any, Batch]:
        rng = np.random.default_rng(seed)
        batch = stack([draw_sample(rng, scene) for scene in self.validation for _ in range(_CROPS)])
        return predict(model, batch["image"]), batch


@jax.jit
def _scene_losses(cells: Cells, batch: Batch) -> jax.Array:
    scenes = jax.tree.map(lambda array: array.reshape(-1, _CROPS, *array.shape[1:]), (cells, batch))
    return jnp.stack(list(jax.vmap(_loss)(*scenes).values())).sum(axis=0)


def _loss(cells: Cells, batch: Batch) -> dict[str, jax.Array]:
    positive = batch["positive"]
    face = jnp.sum(batch["counted"] * ops.focal_loss(cells.logit, positive)) / jnp.maximum(positive.sum(), 1)
    shift = safe.norm(cells.centre - batch["centre"]) * jnp.exp(-batch["log_extent"].mean(axis=-1))
    stretch = jnp.abs(cells.log_extent - batch["log_extent"]).mean(axis=-1)
    known = safe.norm(batch["down"])
    roll = ops.masked_mean(safe.norm(cells.down - safe.divide(batch["down"], known[..., None])), positive * known)
    return {"face": 2 * face, "box": ops.masked_mean(1.5 * shift + stretch, positive), "roll": 0.7 * roll}
