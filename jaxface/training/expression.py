"""Training the expression network on shares of votes."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import jax
import numpy as np
from flax import nnx

from jaxface import ops
from jaxface.models.expression import CROP_SIZE, ExpressionConfig, ExpressionNet
from jaxface.training import augment
from jaxface.training.predict import predict
from jaxface.training.task import Batch


@dataclass(frozen=True)
class ExpressionTask:
    config: ExpressionConfig
    training: tuple[np.ndarray | Sequence[np.ndarray], np.ndarray]
    """uint8 crops (N, 48, 48) and each class's share of the votes (N, classes)."""
    validation: tuple[np.ndarray, np.ndarray]
    """Crops and labels (N,)."""
    chances: np.ndarray | None = None
    """Of drawing each training crop; equal by default."""

    def build(self, rngs: nnx.Rngs) -> ExpressionNet:
        return ExpressionNet(self.config, rngs=rngs)

    def batch(self, rng: np.random.Generator, size: int) -> Batch:
        images, shares = self.training
        chosen = rng.choice(len(images), size, p=self.chances)
        return {"images": np.stack([_augment(rng, images[i]) for i in chosen]), "shares": shares[chosen]}

    def loss(self, model: ExpressionNet, batch: Batch) -> dict[str, jax.Array]:
        return {"votes": ops.soft_cross_entropy(model(batch["images"] / 255), batch["shares"]).mean()}

    def validate(self, model: ExpressionNet) -> dict[str, float]:
        images, labels = self.validation
        logits = predict(model, images)
        right = logits.argmax(axis=1) == labels
        loss = float(ops.soft_cross_entropy(logits, jax.nn.one_hot(labels, logits.shape[1])).mean())
        recalls = [right[labels == label].mean() for label in np.unique(labels)]
        # The loss breaks the ties of accuracy on a small set.
        return {
            "score": float(right.mean()) - 0.1 * loss,
            "accuracy": float(right.mean()),
            "mean_recall": float(np.mean(recalls)),
        }


def _augment(rng: np.random.Generator, image: np.ndarray) -> np.ndarray:
    centre = (CROP_SIZE - 1) / 2 + rng.normal(0, 1.8, 2)
    side = CROP_SIZE * np.exp(rng.normal(-0.02, 0.07))
    matrix = augment.view_matrix(centre, side, rng.normal(0, 0.14), CROP_SIZE, mirror=rng.random() < 0.5)
    # Cubic, because the crops that the network will meet are as sharp as the files.
    image = cv2.warpAffine(image, matrix, image.shape, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    if rng.random() < 0.25:
        image = augment.cover(rng, image, image, largest=0.4)
    return augment.degrade(rng, augment.recolour(rng, image), max_blur=1.0)
