"""Training the capsule networks as published: the margin loss, with rotation, shift and shear."""

from dataclasses import dataclass

import jax
import numpy as np
from flax import nnx

from jaxface import ops
from jaxface.models.capsule_nets import CapsuleConfig, CapsuleNet
from jaxface.models.expression import CROP_SIZE
from jaxface.runtime.batching import predict
from jaxface.training import augment
from jaxface.training.batches import next_in_epoch
from jaxface.training.task import Batch

_ANGLE, _SHIFT, _SHEAR = 0.12, 1.6, 0.06
"""Standard deviations: radians, pixels, and pixels across for each pixel down."""


@dataclass(frozen=True)
class CapsuleTask:
    config: CapsuleConfig
    training: tuple[np.ndarray, np.ndarray]
    """uint8 crops (N, 48, 48), and one-hot labels or shares of votes (N, classes)."""
    validation: tuple[np.ndarray, np.ndarray]
    """Crops and labels (N,)."""
    distorted: bool = True
    mirrored: bool = True

    def build(self, rngs: nnx.Rngs) -> CapsuleNet:
        return CapsuleNet(self.config, rngs=rngs)

    def batch(self, rng: np.random.Generator, size: int) -> Batch:
        chosen = next_in_epoch(rng, len(self.training[0]), size)
        images, shares = (part[chosen] for part in self.training)
        if self.distorted:
            images = np.stack([distort(rng, image, mirror=self.mirrored and rng.random() < 0.5) for image in images])
        return {"images": images, "shares": shares}

    def loss(self, model: CapsuleNet, batch: Batch) -> dict[str, jax.Array]:
        return {"training": self._loss(model(batch["images"] / 255), batch["shares"])}

    def validate(self, model: CapsuleNet) -> dict[str, float]:
        images, labels = self.validation
        outputs = predict(model, images)
        loss = self._loss(outputs, np.eye(outputs.shape[1], dtype=np.float32)[labels])
        return {"score": float(np.mean(outputs.argmax(axis=1) == labels)), "loss_validation": float(loss)}

    def _loss(self, outputs: jax.Array, shares: jax.Array | np.ndarray) -> jax.Array:
        loss = ops.soft_cross_entropy if self.config.softmax else ops.margin_loss
        return loss(outputs, jax.numpy.asarray(shares)).mean()


def distort(rng: np.random.Generator, image: np.ndarray, *, mirror: bool = False) -> np.ndarray:
    """A random rotation, shift and shear of a 48x48 crop."""
    middle = (CROP_SIZE - 1) / 2
    matrix = augment.view_matrix(
        middle + rng.normal(0, _SHIFT, 2), CROP_SIZE, rng.normal(0, _ANGLE), CROP_SIZE, mirror=mirror
    )
    matrix[0] += rng.normal(0, _SHEAR) * (matrix[1] - [0, 0, middle])
    return augment.warp_crop(image, matrix)
