"""Training an expression network to give one answer for a face, however it is framed, surrounded and lit."""

from dataclasses import dataclass
from typing import Any

import cv2
import jax
import jax.numpy as jnp
import numpy as np

from jaxface import ops
from jaxface.training import augment
from jaxface.training.task import Batch
from jaxface.training.tasks.expression.task import ExpressionTask, class_logits, distort

_AGREEMENT = 0.7
"""The weight of the two views' disagreement against the votes."""


@dataclass(frozen=True)
class SteadyExpressionTask(ExpressionTask):
    """Each grey crop is seen twice, and the two answers are drawn toward each other. No branches, no cache."""

    def batch(self, rng: np.random.Generator, size: int) -> Batch:
        images, shares = self.training
        chosen = rng.choice(len(images), size, p=self.chances)
        pairs = [
            [distort(rng, images[i], self.mirror), distort(rng, restage(rng, images[i], images[other]), self.mirror)]
            for i, other in zip(chosen, np.roll(chosen, 1), strict=True)
        ]
        return {"images": np.array(pairs), "shares": shares[chosen]}

    def loss(self, model: Any, batch: Batch) -> dict[str, jax.Array]:
        pairs = batch["images"]
        logits = model(pairs.reshape(-1, *pairs.shape[2:]) / 255).reshape(len(pairs), 2, -1)
        first, second = jax.nn.log_softmax(logits).swapaxes(0, 1)
        divergence = jnp.sum((jnp.exp(first) - jnp.exp(second)) * (first - second), axis=-1) / 2
        return {
            "votes": ops.soft_cross_entropy(logits, batch["shares"][:, None]).mean(),
            "agreement": _AGREEMENT * divergence.mean(),
        }

    def validate(self, model: Any) -> dict[str, float]:
        """Also the share of the answers that other surroundings change."""
        rng, images = np.random.default_rng(0), self.validation[0][::3]
        restaged = np.stack([restage(rng, image, images[i - 1]) for i, image in enumerate(images)])
        before, after = (class_logits(model, views).argmax(axis=1) for views in (images, restaged))
        return {**super().validate(model), "flipped": float(np.mean(before != after))}


def restage(rng: np.random.Generator, crop: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The same face before something else, near a photo's edge, smaller or in the dark."""
    size = len(crop)
    places = (np.mgrid[:size, :size][::-1].transpose(1, 2, 0) + 0.5) / size - [0.5, 0.55]
    if rng.random() < 0.4:
        behind = other[::-1] if rng.random() < 0.5 else rng.choice([0, 255, int(rng.integers(256))])
        reach = np.linalg.norm(places / rng.uniform([0.34, 0.44], [0.46, 0.6]), axis=-1)
        crop = (crop + np.clip(12 * (reach - 1), 0, 1) * (np.float32(behind) - crop)).astype(np.uint8)
    for angle in rng.uniform(0, 2 * np.pi, rng.integers(4)):
        outward = np.array([np.cos(angle), np.sin(angle)])
        beyond = np.maximum(places @ outward - rng.uniform(0.85, 1.2) * np.hypot(*outward * [0.38, 0.42]), 0)
        if rng.random() < 0.5:
            crop = np.where(beyond > 0, np.uint8(0), crop)
        else:  # as the pipeline fills what lies outside the photo
            sources = (places - beyond[..., None] * outward + [0.5, 0.55]) * size - 0.5
            x, y = sources.astype(np.float32).transpose(2, 0, 1)
            crop = cv2.remap(crop, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    if rng.random() < 0.3:
        crop = augment.spoil(rng, crop, max_blur=1.3)
    if rng.random() < 0.15:
        crop = np.clip(crop * np.exp(rng.uniform(-2.7, -0.7)) + rng.normal(0.5, 0.6, crop.shape), 0, 255)
    return crop.astype(np.uint8)
