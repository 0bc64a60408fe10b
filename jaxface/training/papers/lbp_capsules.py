"""Huang et al.'s three capsule networks, and two controls that their paper lacks."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from flax import nnx

from jaxface.io import charts
from jaxface.models.backbones import describe_weights, load_backbone, weights_file
from jaxface.models.capsule_nets import CapsuleConfig, CapsuleNet
from jaxface.models.storage import load_model
from jaxface.training.capsules import CapsuleTask
from jaxface.training.class_figures import class_figures
from jaxface.training.loop import train
from jaxface.training.papers.capsule_protocols import Protocol
from jaxface.training.predict import predict
from jaxface.training.run_folder import read_log, read_results
from jaxface.training.task import TrainConfig

VARIANTS = {
    "capsnet": CapsuleConfig((), lbp=False),
    "lbp_capsnet": CapsuleConfig(()),
    "resnet_capsnet": CapsuleConfig((), resnet=True),
    "resnet_one_iteration": CapsuleConfig((), resnet=True, routing_iterations=1),
    "resnet_softmax": CapsuleConfig((), resnet=True, softmax=True),
}


def schedule(protocol: Protocol, epochs: int, batch_size: int, **settings: Any) -> TrainConfig:
    """A validation after each epoch. The last weights count, so nothing is chosen on the watched crops."""
    epoch = math.ceil(len(protocol.training[0]) / batch_size)
    return TrainConfig(epochs * epoch, batch_size, checkpoint_every=epoch, compare_from=epochs * epoch, **settings)


def paper_schedule(protocol: Protocol, epochs: int = 200) -> TrainConfig:
    """Batches of 30 at a rate of 0.01, then 0.005 after two fifths of the epochs and 0.001 after four."""
    config = schedule(protocol, epochs, 30, learning_rate=0.01, weight_decay=0.0, optimizer="adam")
    return replace(config, rate_steps=((2 * config.steps // 5, 0.5), (4 * config.steps // 5, 0.2)))


def compare_networks(
    protocol: Protocol, config: TrainConfig, names: Sequence[str], out: Path, *, resnet18: str | None, mirror: bool
) -> dict[str, Any]:
    """Train each named variant in `out/NAME`, score it, and draw all curves to `out/curves.png`.

    `resnet18` names the weights that the ResNets start from. Variants that `out` has already are kept.
    """
    (images, labels), results = protocol.test, read_results(out).get("networks", {})
    config = replace(config, data=hashlib.sha256(protocol.training[0].tobytes()).hexdigest()[:16])
    seen = {image.tobytes() for image in protocol.training[0]}
    unseen = np.array([image.tobytes() not in seen for image in images])
    for name in names:
        variant = replace(VARIANTS[name], classes=protocol.classes)
        task = CapsuleTask(variant, protocol.training, protocol.watched, not protocol.augmented, mirror)
        start, origin = None, "random weights"
        if variant.resnet and resnet18:
            file = weights_file(resnet18)
            start, origin = task.build(nnx.Rngs(config.seed)), describe_weights("resnet18", file)
            start.start_from(load_backbone("resnet18", file))
        weights = train(task, replace(config, origin=origin), out / name, start=start)
        found, log = predict(load_model(CapsuleNet, weights), images).argmax(axis=1), read_log(out / name)
        results[name] = {
            "start": origin,
            **class_figures(labels, found, protocol.classes),
            "curves": {
                "accuracy (%)": [100 * record["score"] for record in log],
                "loss": [record["loss_validation"] for record in log],
            },
        }
        if unseen.any() and not protocol.augmented:  # distorted copies are repeats that no comparison of bytes finds
            results[name]["accuracy_without_repeats_percent"] = 100 * np.mean((found == labels)[unseen])
    charts.epoch_curves({name: result["curves"] for name, result in results.items()}).savefig(out / "curves.png")
    counts = {
        "training_crops": len(protocol.training[0]),
        "test_crops": len(images),
        "split_after_augmenting": protocol.augmented,
    }
    return {"epochs": config.steps // config.checkpoint_every, **counts, "networks": results}
