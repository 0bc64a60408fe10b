"""Training one stage of the landmark cascade."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx

from jaxface import ops
from jaxface.evaluation.scores import mouth_states
from jaxface.models.eyes import EyeConfig, EyeStage
from jaxface.models.landmarks import STRIDE, LandmarkStage, StageConfig
from jaxface.ops.mouth import CLOSED_BELOW, OPEN_ABOVE
from jaxface.runtime.batching import predict, stack
from jaxface.training.batches import Mixture, draw
from jaxface.training.options import rounds_of
from jaxface.training.task import Batch
from jaxface.training.tasks.landmarks.samples import Example, Jitter, draw_sample

JITTERS = {
    "coarse": Jitter(shift=0.06, log_scale=0.11, angle=0.2),
    "fine": Jitter(shift=0.025, log_scale=0.045, angle=0.06),
    "large": Jitter(shift=0.025, log_scale=0.045, angle=0.06),
    "lips": Jitter(shift=0.015, log_scale=0.06, angle=0.06),
    "eyes": Jitter(shift=0.015, log_scale=0.06, angle=0.06),
}
"""How wrong the view is that each stage of the cascade gets from the one before."""

_KNEE = 0.04
"""Errors above this share of the face's side count less and less."""


@dataclass(frozen=True)
class LandmarkTask:
    config: StageConfig
    jitter: Jitter
    training: Mixture[Example]
    validation: Mapping[str, Sequence[Example]]
    """Named sets of faces with 68 points."""

    @property
    def _sees_mouth(self) -> bool:
        return self.config.whole_face or self.config.mouth_only

    def build(self, rngs: nnx.Rngs) -> LandmarkStage:
        if isinstance(self.config, EyeConfig):
            return EyeStage(self.config, rngs=rngs)
        return LandmarkStage(self.config, rngs=rngs)

    def batch(self, rng: np.random.Generator, size: int) -> Batch:
        examples = draw(rng, self.training, size)
        return stack([draw_sample(rng, e, self.config, self.jitter, examples[i - 1]) for i, e in enumerate(examples)])

    def loss(self, model: LandmarkStage, batch: Batch) -> dict[str, jax.Array]:
        output, part = model(batch["image"] / 255), self.config.points
        side = self.config.size / self.config.margin
        true = batch["shape"] / side
        shape = true.at[:, part].set(output.points / side)
        labelled = batch["weights"].max(axis=1)
        errors = ops.point_loss(shape, true, knee=_KNEE)[:, part]
        gap, true_gap = (s[:, 65:68] - s[:, 63:60:-1] for s in (shape, true))
        states = _soft_states(jax.vmap(ops.mouth_ratio)(true))
        cells = (batch["shape"][:, part] + 0.5) / STRIDE - 0.5
        maps = jax.vmap(partial(ops.heatmap_loss, sigma=0.7))(output.maps, cells)
        terms = {
            "maps": 0.5 * ops.masked_mean(maps, batch["weights"][:, part]),
            "points": 50 * ops.masked_mean(errors, batch["weights"][:, part]),
        }
        if self._sees_mouth:
            terms["lip_gap"] = 8 * ops.masked_mean(ops.point_loss(gap, true_gap, knee=_KNEE).mean(axis=1), labelled)
            terms["mouth"] = 0.15 * ops.masked_mean(ops.soft_cross_entropy(output.mouth_logits, states), labelled)
        if self.config.whole_face:
            five = ops.point_loss(jax.vmap(ops.five_points)(shape), batch["five"] / side, knee=_KNEE).mean(axis=1)
            terms["five"] = 25 * jnp.mean(five * batch["has_five"])
            terms["face"] = 0.5 * optax.sigmoid_binary_cross_entropy(output.face_logit, batch["is_face"]).mean()
        return terms

    def validate(self, model: LandmarkStage) -> dict[str, float]:
        """For each set: the point error in percent of the face's side, and how often the mouth state is right."""
        figures = {}
        for name, examples in self.validation.items():
            batch, output, errors = self._measured(model, examples, 0)
            states = mouth_states(batch["shape"])
            figures[f"{name}_error"] = float(np.average(errors, weights=batch["weights"][:, self.config.points]))
            if self._sees_mouth:
                figures[f"{name}_mouth"] = float(np.mean(output.mouth_logits.argmax(axis=1) == states))
        return {"score": -float(np.mean([figures[f"{name}_error"] for name in self.validation])), **figures}

    def errors(self, model: LandmarkStage) -> np.ndarray:
        """The point error of each validation face."""
        examples, rounds = [example for examples in self.validation.values() for example in examples], []
        for seed in rounds_of(len(examples)):
            batch, _, errors = self._measured(model, examples, seed)
            rounds.append(np.average(errors, axis=1, weights=batch["weights"][:, self.config.points]))
        return np.mean(rounds, axis=0)

    def _measured(self, model: LandmarkStage, examples: Sequence[Example], seed: int) -> tuple[Batch, Any, np.ndarray]:
        """A random view of each face, the model's output, and each point's error in percent of the face's side."""
        rng = np.random.default_rng(seed)
        batch = stack([draw_sample(rng, e, self.config, self.jitter, None) for e in examples])
        output = predict(model, batch["image"])
        errors = np.linalg.norm(output.points - batch["shape"][:, self.config.points], axis=-1)
        return batch, output, 100 * errors * self.config.margin / self.config.size


def _soft_states(ratios: jax.Array) -> jax.Array:
    """Shares of the three states. A ratio near a threshold could have been labelled either way."""
    unclosed, opened = (jax.nn.sigmoid((ratios - edge) / 0.015) for edge in (CLOSED_BELOW, OPEN_ABOVE))
    return jnp.stack([1 - unclosed, unclosed - opened, opened], axis=-1)
