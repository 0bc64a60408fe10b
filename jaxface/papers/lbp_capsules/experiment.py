"""Huang et al.'s three capsule networks, and controls that their paper lacks."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from flax import nnx

from jaxface.io import charts
from jaxface.models.backbones import describe_weights, load_backbone, weights_file
from jaxface.models.capsule_nets import CapsuleConfig, CapsuleNet
from jaxface.models.storage import load_model
from jaxface.papers.lbp_capsules.protocols import PROTOCOLS, Protocol
from jaxface.papers.lbp_capsules.scoring import differences, score
from jaxface.papers.lbp_capsules.task import CapsuleTask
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
FROM_RANDOM = {"resnet_capsnet_random": "resnet_capsnet", "resnet_softmax_random": "resnet_softmax"}
"""These never start from ImageNet."""
_PAIRS = (
    ("lbp_capsnet", "capsnet"),
    ("resnet_capsnet_random", "lbp_capsnet"),
    ("resnet_capsnet_random", "resnet_softmax_random"),
    ("resnet_capsnet", "resnet_softmax"),
    ("resnet_capsnet", "resnet_one_iteration"),
)


def run_experiment(
    data: Path,
    out: Path,
    *,
    quick: bool = False,
    protocol: str = "fer+",
    networks: Sequence[str] = tuple(VARIANTS),
    backbone_weights: str | None = None,
    epochs: int | None = None,
    seeds: int = 1,
) -> dict[str, Any]:
    """Train and score `networks` from each of `seeds`, and write `results.json` and their curves into `out`.

    For `fer+`, `data` is the folder of data sets. For `ck+` and `raf-db` it is that set's own folder, and the run has
    the paper's Haar crops, split and 200 epochs, from random weights.
    """
    if seeds < 1 or (epochs is not None and epochs < 1):
        raise ValueError("seeds and epochs must be at least 1")
    ours = protocol == "fer+"
    crops = PROTOCOLS[protocol](data / "fer2013" if ours else data)
    crops = crops.thinned(32) if quick else crops
    if ours:
        config = schedule(
            crops, epochs or (1 if quick else 6), 16 if quick else 64, learning_rate=1.5e-3, weight_decay=0.1
        )
        backbone_weights = backbone_weights or ("timm/resnet18.a1_in1k" if quick else "timm/resnet18.tv_in1k")
    else:
        config = paper_schedule(crops, epochs or (2 if quick else 200))
    claim(out, settings := {"protocol": protocol, "quick": quick})
    compared = compare_networks(crops, config, networks, out, resnet18=backbone_weights, mirror=ours, seeds=seeds)
    return write_results(out, settings | compared)


def schedule(protocol: Protocol, epochs: int, batch_size: int, **settings: Any) -> TrainConfig:
    """A validation after each epoch. The last weights count, so nothing is chosen on the watched crops."""
    epoch = math.ceil(len(protocol.training[0]) / batch_size)
    return TrainConfig(epochs * epoch, batch_size, checkpoint_every=epoch, compare_from=epochs * epoch, **settings)


def paper_schedule(protocol: Protocol, epochs: int = 200) -> TrainConfig:
    """Batches of 30 at a rate of 0.01, then 0.005 after two fifths of the epochs and 0.001 after four."""
    config = schedule(protocol, epochs, 30, learning_rate=0.01, weight_decay=0.0, optimizer="adam")
    return replace(config, rate_steps=((2 * config.steps // 5, 0.5), (4 * config.steps // 5, 0.2)))


def compare_networks(
    protocol: Protocol,
    config: TrainConfig,
    names: Sequence[str],
    out: Path,
    *,
    resnet18: str | None,
    mirror: bool,
    seeds: int = 1,
) -> dict[str, Any]:
    """Train each named variant from each of `seeds`, score it, and draw the first seed's curves to `out/curves.png`.

    `resnet18` names the weights that the ResNets start from. Variants that `out` has already are kept.
    """
    config = replace(config, data=hashlib.sha256(protocol.training[0].tobytes()).hexdigest()[:16])
    results = read_results(out).get("networks", {})
    for name in names:
        variant = replace(VARIANTS[FROM_RANDOM.get(name, name)], classes=protocol.classes)
        task = CapsuleTask(variant, protocol.training, protocol.watched, not protocol.augmented, mirror)
        backbone, origin, networks = None, "random weights", []
        if variant.resnet and resnet18 and name not in FROM_RANDOM:
            file = weights_file(resnet18)
            backbone, origin = load_backbone("resnet18", file), describe_weights("resnet18", file)
        for seed in range(seeds):
            start = task.build(nnx.Rngs(seed))
            if backbone is not None:
                start.start_from(backbone)
            folder = out / (f"{name}-seed-{seed}" if seed else name)
            weights = train(task, replace(config, origin=origin, seed=seed), folder, start=start)
            networks.append(load_model(CapsuleNet, weights))
        log = read_log(out / name)
        curves = {"accuracy (%)": [100 * row["score"] for row in log], "loss": [row["loss_validation"] for row in log]}
        results[name] = {"start": origin, "epochs": len(log), **score(networks, protocol), "curves": curves}
    charts.epoch_curves({name: result["curves"] for name, result in results.items()}).savefig(out / "curves.png")
    return {
        "epochs": config.steps // config.checkpoint_every,
        "training_crops": len(protocol.training[0]),
        "test_crops": len(protocol.test[0]),
        "split_after_augmenting": protocol.augmented,
        "networks": results,
        "differences": {
            f"{a} - {b}": differences(results[a], results[b]) for a, b in _PAIRS if {a, b} <= results.keys()
        },
    }
