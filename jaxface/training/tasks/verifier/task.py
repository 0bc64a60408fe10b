"""Training the verifier on the detector's candidates."""

from collections.abc import Sequence
from dataclasses import dataclass

import jax
import numpy as np
import optax
from flax import nnx

from jaxface.models.verifier import SIZE, Verifier, VerifierConfig
from jaxface.runtime.batching import predict
from jaxface.runtime.cutting import cut_patch
from jaxface.stages.patch import PATCH_MARGIN
from jaxface.stages.steps import quarter_turns
from jaxface.training import augment
from jaxface.training.batches import Mixture, draw
from jaxface.training.task import Batch
from jaxface.training.tasks.landmarks.samples import Example


@dataclass(frozen=True)
class VerifierTask:
    config: VerifierConfig
    training: Mixture[Example]
    validation: Sequence[Example]

    def build(self, rngs: nnx.Rngs) -> Verifier:
        return Verifier(self.config, rngs=rngs)

    def batch(self, rng: np.random.Generator, size: int) -> Batch:
        examples = draw(rng, self.training, size)
        images = [draw_patch(rng, example, examples[i - 1].image) for i, example in enumerate(examples)]
        return {"image": np.stack(images), "is_face": _labels(examples)}

    def loss(self, model: Verifier, batch: Batch) -> dict[str, jax.Array]:
        return {"face": optax.sigmoid_binary_cross_entropy(model(batch["image"] / 255), batch["is_face"]).mean()}

    def validate(self, model: Verifier) -> dict[str, float]:
        """The average precision over held-out candidates."""
        logits = predict(model, np.stack([plain_patch(example) for example in self.validation]))
        hits = _labels(self.validation)[np.argsort(-logits)]
        return {"score": float(np.average(np.cumsum(hits) / np.arange(1, len(hits) + 1), weights=hits))}


def plain_patch(example: Example) -> np.ndarray:
    """As the pipeline cuts it: turned by whole quarters only."""
    return np.rot90(cut_patch(example.image, example.view, SIZE)[0], quarter_turns(example.view.down))


def draw_patch(rng: np.random.Generator, example: Example, scrap: np.ndarray) -> np.ndarray:
    """Faces and other things are damaged alike, or the damage would give them away."""
    centre, side, down = (np.asarray(part) for part in example.view)
    angle = np.pi / 2 * quarter_turns(down) + (rng.uniform(-0.9, 0.9) if rng.random() < 0.2 else rng.normal(0, 0.1))
    centre, side = centre + side * rng.normal(0, 0.05, 2), PATCH_MARGIN * side * np.exp(rng.normal(0, 0.09))
    image = augment.warp(example.image, augment.view_matrix(centre, side, angle, SIZE, mirror=rng.random() < 0.5), SIZE)
    if rng.random() < 0.2:
        image = augment.cover(rng, image, scrap, largest=0.5)
    image = augment.spoil(rng, augment.recolour(rng, image), max_blur=1.8)
    ends = rng.random()
    for turns in range(4) if ends < 0.08 else rng.integers(4, size=int(ends < 0.2)):  # the photo ends here
        np.rot90(image, int(turns))[: int(rng.uniform(0.05, 0.3 if ends < 0.08 else 0.45) * SIZE)] = 0
    return image


def _labels(examples: Sequence[Example]) -> np.ndarray:
    return np.array([example.face is not None for example in examples], np.float32)
