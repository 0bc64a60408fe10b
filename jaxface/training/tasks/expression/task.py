"""Training an expression network on shares of votes, alone or with identity branches."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from jaxface import ops
from jaxface.models.backbone_net import BackboneConfig, BackboneNet
from jaxface.models.capsule_nets import CapsuleConfig, CapsuleNet
from jaxface.models.expression import CROP_SIZE, ExpressionConfig, ExpressionNet
from jaxface.models.tree import NOBODY, TreeClassifier
from jaxface.runtime.batching import predict
from jaxface.training import augment
from jaxface.training.image_store import store_images
from jaxface.training.task import Batch

Network = ExpressionNet | BackboneNet
Arrays = np.ndarray | Sequence[Any]

_CHUNK = 256
_TIE_BREAK = 0.1
"""The weight of the loss in the score. It breaks the ties of accuracy on a small set."""


@dataclass(frozen=True)
class ExpressionTask:
    config: ExpressionConfig | BackboneConfig | CapsuleConfig
    training: tuple[Arrays, np.ndarray]
    """uint8 crops of the network's `crop_shape`, and each class's share of the votes (N, classes)."""
    validation: tuple[np.ndarray, np.ndarray]
    """Crops and labels (N,)."""
    chances: np.ndarray | None = None
    """Of drawing each training crop; equal by default."""
    people: np.ndarray | None = None
    """A number for each training crop's subject, or `NOBODY`. With it, the model has identity branches."""
    mirror: bool = True
    cached: bool = False
    """Instead of crops, `cache_views` of each training crop, and the first view of each validation crop."""

    def build(self, rngs: nnx.Rngs) -> nnx.Module:
        kind: Any = {BackboneConfig: BackboneNet, CapsuleConfig: CapsuleNet}.get(type(self.config), ExpressionNet)
        return self.with_branches(kind(self.config, rngs=rngs), rngs)

    def with_branches(self, network: Network, rngs: nnx.Rngs) -> nnx.Module:
        """The model that this task trains `network` in."""
        if self.people is None:
            return network
        known = self.people != NOBODY
        seen = np.zeros((len(self.config.classes), self.people.max(initial=0) + 1), bool)
        seen[self.training[1].argmax(axis=1)[known], self.people[known]] = True
        return TreeClassifier(network, seen, rngs=rngs)

    def batch(self, rng: np.random.Generator, size: int) -> Batch:
        images, shares = self.training
        chosen = rng.choice(len(images), size, p=self.chances)
        inputs = [rng.choice(images[i]) if self.cached else distort(rng, images[i], self.mirror) for i in chosen]
        people = {} if self.people is None else {"people": self.people[chosen]}
        return {"images": np.stack(inputs), "shares": shares[chosen], **people}

    def loss(self, model: Any, batch: Batch) -> dict[str, jax.Array]:
        logits, shared = _forward(getattr(model, "exported", model), batch["images"])
        terms = {"votes": ops.soft_cross_entropy(logits, batch["shares"]).mean()}
        if self.people is not None:
            terms["identity"] = model.identity.loss(shared, batch["shares"].argmax(axis=1), batch["people"]).mean()
        return terms

    def validate(self, model: Any) -> dict[str, float]:
        labels, (right, losses) = self.validation[1], self._measured(model)
        recalls = [right[labels == label].mean() for label in np.unique(labels)]
        return {
            "score": float(right.mean() - _TIE_BREAK * losses.mean()),
            "accuracy": float(right.mean()),
            "mean_recall": float(np.mean(recalls)),
        }

    def errors(self, model: Any) -> np.ndarray:
        """What each validation photo takes from the score."""
        right, losses = self._measured(model)
        return ~right + _TIE_BREAK * losses

    def _measured(self, model: Any) -> tuple[np.ndarray, np.ndarray]:
        """For each validation photo: whether its class is right, and its loss."""
        images, labels = self.validation
        logits = class_logits(getattr(model, "exported", model), images)
        losses = ops.soft_cross_entropy(logits, jax.nn.one_hot(labels, logits.shape[1]))
        return logits.argmax(axis=1) == labels, np.asarray(losses)


def class_logits(network: Network, images: np.ndarray) -> Any:
    """From uint8 crops, or from one cached view of each."""
    return predict(network, images, _logits)


def cache_views(
    network: BackboneNet, crops: Arrays, views: int, near: Path, *, mirror: bool, seed: int
) -> list[tuple[np.ndarray, ...]]:
    """For each crop, the frozen stages' float16 output on it as it is and then distorted; on the disk of `near`."""
    rng = np.random.default_rng(seed)

    def outputs(view: int) -> Iterator[np.ndarray]:
        for start in range(0, len(crops), _CHUNK):
            images = [distort(rng, crop, mirror) if view else crop for crop in crops[start : start + _CHUNK]]
            yield from predict(network, images, _early)

    return list(zip(*(store_images(outputs(view), near, np.float16) for view in range(views)), strict=True))


def distort(rng: np.random.Generator, image: np.ndarray, mirror: bool) -> np.ndarray:
    """Shift, zoom, turn, cover, recolour and blur a crop; with `mirror`, flip it half of the time."""
    size = len(image)
    centre = (size - 1) / 2 + rng.normal(0, 1.8 * (size / CROP_SIZE), 2)
    side = size * np.exp(rng.normal(-0.02, 0.07))
    matrix = augment.view_matrix(centre, side, rng.normal(0, 0.14), size, mirror=rng.random() < 0.5 and mirror)
    image = augment.warp_crop(image, matrix)
    if rng.random() < 0.25:
        image = augment.cover(rng, image, image, largest=0.4)
    return augment.degrade(rng, augment.recolour(rng, image), max_blur=1.0)


def _forward(network: Network | CapsuleNet, images: jax.Array) -> tuple[jax.Array, jax.Array | None]:
    if isinstance(network, CapsuleNet):  # it shares no features
        return network(images / 255), None
    return network.late(network.early(images / 255) if images.dtype == jnp.uint8 else images.astype(jnp.float32))


_logits = jax.jit(lambda network, images: _forward(network, images)[0])
_early = jax.jit(lambda network, crops: network.early(crops / 255).astype(jnp.float16))
