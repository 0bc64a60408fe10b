"""The weights that an expression model for new classes starts from."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import jax.numpy as jnp
import numpy as np
from flax import nnx
from scipy.optimize import linear_sum_assignment

from jaxface.models.backbone_net import BackboneConfig, BackboneNet
from jaxface.models.backbones import load_timm_weights
from jaxface.models.expression import ExpressionNet
from jaxface.models.storage import SHIPPED, load_model
from jaxface.runtime.batching import predict
from jaxface.runtime.loading import get_analyzer
from jaxface.training.tasks.expression.labelled_crops import LabelledCrops


def imagenet_start(config: BackboneConfig, weights: Path, seed: int) -> BackboneNet:
    """A backbone from a file of timm's, under a new classifier."""
    network = nnx.eval_shape(lambda: BackboneNet(config, rngs=nnx.Rngs(0)))
    load_timm_weights(network.backbone, weights)
    network.add_classifier(nnx.Rngs(seed))
    network.eval()
    return network


def are_shipped(classes: Sequence[str]) -> bool:
    """Whether the shipped network has all these classes, in any letter case."""
    return {name.casefold() for name in classes} <= set(get_analyzer().model.networks.expression.config.classes)


def shipped_start(faces: LabelledCrops, held: np.ndarray, seed: int) -> ExpressionNet:
    """The shipped trunk, with each new class starting from the shipped capsule that tells it apart best.

    The `held` photos have no part in that choice.
    """
    shipped, classes, labels = (
        load_model(ExpressionNet, SHIPPED / "expression.safetensors"),
        faces.classes,
        faces.labels,
    )
    samples = [np.flatnonzero((labels == label) & ~held)[:100] for label in range(len(classes))]
    logits = predict(shipped, np.stack([faces.crops[index] for index in np.concatenate(samples)]))
    means = np.stack([part.mean(axis=0) for part in np.split(logits, np.cumsum([len(s) for s in samples])[:-1])])
    new, old = linear_sum_assignment(means - means.mean(axis=0), maximize=True)
    model = ExpressionNet(replace(shipped.config, classes=classes), rngs=nnx.Rngs(seed))
    model.trunk, model.log_sharpness = shipped.trunk, shipped.log_sharpness
    shape = model.vote_weights.shape
    votes = model.vote_weights[...].reshape(*shape[:2], len(classes), -1)
    known = shipped.vote_weights[...].reshape(*shape[:2], len(shipped.config.classes), -1)
    # Routing shares each input among the classes, so fewer classes need weaker votes.
    votes = votes.at[:, :, new].set(known[:, :, old] * len(classes) / len(shipped.config.classes))
    model.vote_weights[...] = jnp.reshape(votes, shape)
    return model
