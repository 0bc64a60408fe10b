"""Huang et al.'s three capsule networks, and two controls that their paper lacks."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from flax import nnx

from jaxface.evaluation.classes import class_figures
from jaxface.io import charts
from jaxface.models.backbones import describe_weights, load_backbone, weights_file
from jaxface.models.capsule_nets import CapsuleConfig, CapsuleNet
from jaxface.models.storage import load_model
from jaxface.papers.lbp_capsules.protocols import PROTOCOLS, Protocol
from jaxface.papers.lbp_capsules.task import CapsuleTask
from jaxface.runtime.batching import predict
from jaxface.training.loop import train
from jaxface.training.run_folder import claim, read_log, read_results, write_results
from jaxface.training.task import TrainConfig

VARIANTS = {
    "capsnet": CapsuleConfig((), lbp=False),
    "lbp_capsnet": CapsuleConfig(()),
    "resnet_capsnet": CapsuleConfig((), resnet=True),
    "resnet_one_iteration": CapsuleConfig((), resnet=True, routing_iterations=1),
    "resnet_softmax": CapsuleConfig((), resnet=True, softmax=True),
}


def run_experiment(
    data: Path,
    out: Path,
    *,
    quick: bool = False,
    protocol: str = "fer+",
    networks: Sequence[str] = tuple(VARIANTS),
    backbone_weights: str | None = None,
) -> dict[str, Any]:
    """Train and score `networks`, and write `results.json` and their curves into `out`.

    For `fer+`, `data` is the folder of data sets. For `ck+` and `raf-db` it is that set's own folder, and the run has
    the paper's Haar crops, split and 200 epochs, from random weights.
    """
    ours = protocol == "fer+"
    crops = PROTOCOLS[protocol](data / "fer2013" if ours else data)
    crops = crops.thinned(32) if quick else crops
    if ours:
        config = schedule(crops, *((1, 16) if quick else (6, 64)), learning_rate=1.5e-3, weight_decay=0.1)
        backbone_weights = backbone_weights or ("timm/resnet18.a1_in1k" if quick else "timm/resnet18.tv_in1k")
    else:
        config = paper_schedule(crops, 2 if quick else 200)
    claim(out, settings := {"protocol": protocol, "quick": quick})
    return write_results(
        out, settings | compare_networks(crops, config, networks, out, resnet18=backbone_weights, mirror=ours)
    )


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
