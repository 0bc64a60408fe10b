"""Huang et al.'s three capsule networks, and controls that their paper lacks."""

import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from flax import nnx

from jaxface.io import charts
from jaxface.models.backbones import describe_weights, load_backbone, weights_file
from jaxface.models.capsule_nets import CapsuleConfig, CapsuleNet
from jaxface.models.storage import load_model
from jaxface.papers.lbp_capsules.protocols import PROTOCOLS, Protocol
from jaxface.papers.lbp_capsules.scoring import answers, differences, score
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
_ANSWERS = "answers.npy"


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
        configs = {name: our_schedule(crops, name, epochs or (1 if quick else None), quick) for name in networks}
        backbone_weights = backbone_weights or ("timm/resnet18.a1_in1k" if quick else "timm/resnet18.tv_in1k")
    else:
        configs = dict.fromkeys(networks, paper_schedule(crops, epochs or (2 if quick else 200)))
    claim(out, settings := {"protocol": protocol, "quick": quick})
    compared = compare_networks(crops, configs, out, resnet18=backbone_weights, mirror=ours, seeds=seeds)
    return write_results(out, settings | compared)


def schedule(protocol: Protocol, epochs: int, batch_size: int, **settings: Any) -> TrainConfig:
    """A validation after each epoch. The last weights count, so nothing is chosen on the watched crops."""
    epoch = math.ceil(len(protocol.training[0]) / batch_size)
    return TrainConfig(epochs * epoch, batch_size, checkpoint_every=epoch, compare_from=epochs * epoch, **settings)


def our_schedule(protocol: Protocol, name: str, epochs: int | None = None, quick: bool = False) -> TrainConfig:
    """For FER+. The small networks need a high rate: most of their weights are votes, which are stored enlarged."""
    usual, rate = (4, 3e-3) if name in FROM_RANDOM else (6, 1.5e-3) if VARIANTS[name].resnet else (20, 0.02)
    return schedule(protocol, epochs or usual, 16 if quick else 64, learning_rate=rate, weight_decay=0.1)


def paper_schedule(protocol: Protocol, epochs: int = 200) -> TrainConfig:
    """Batches of 30 at a rate of 0.01, then 0.005 after two fifths of the epochs and 0.001 after four."""
    config = schedule(protocol, epochs, 30, learning_rate=0.01, weight_decay=0.0, optimizer="adam")
    return replace(config, rate_steps=((2 * config.steps // 5, 0.5), (4 * config.steps // 5, 0.2)))


def train_network(
    protocol: Protocol, name: str, config: TrainConfig, out: Path, *, resnet18: str | None, mirror: bool
) -> tuple[Path, str]:
    """Train one variant in `out`. Returns its weights, and what it started from: `resnet18`, if it is a ResNet."""
    variant = replace(VARIANTS[FROM_RANDOM.get(name, name)], classes=protocol.classes)
    task = CapsuleTask(variant, protocol.training, protocol.watched, not protocol.augmented, mirror)
    start, origin = task.build(nnx.Rngs(config.seed)), "random weights"
    if variant.resnet and resnet18 and name not in FROM_RANDOM:
        file = weights_file(resnet18)
        start.start_from(load_backbone("resnet18", file))
        origin = describe_weights("resnet18", file)
    data = hashlib.sha256(protocol.training[0].tobytes()).hexdigest()[:16]
    return train(task, replace(config, data=data, origin=origin), out, start=start), origin


def compare_networks(
    protocol: Protocol, configs: Mapping[str, TrainConfig], out: Path, *, resnet18: str | None, mirror: bool, seeds: int
) -> dict[str, Any]:
    """Train each variant from each of `seeds`, score it, and draw the first seed's curves to `out/curves.png`.

    Variants that `out` has already are kept, and compared with the new ones.
    """
    results = {}
    for name, config in configs.items():
        folders = [out / (f"{name}-seed-{seed}" if seed else name) for seed in range(seeds)]
        runs = [
            train_network(protocol, name, replace(config, seed=seed), folder, resnet18=resnet18, mirror=mirror)
            for seed, folder in enumerate(folders)
        ]
        found = answers([load_model(CapsuleNet, weights) for weights, _ in runs], protocol.test[0])
        np.save(out / name / _ANSWERS, found)
        log = read_log(out / name)
        curves = {"accuracy (%)": [100 * row["score"] for row in log], "loss": [row["loss_validation"] for row in log]}
        results[name] = {"start": runs[0][1], "epochs": len(log), **score(found, protocol), "curves": curves}
    earlier = read_results(out)
    results = earlier.get("networks", {}) | results
    charts.epoch_curves({name: result["curves"] for name, result in results.items()}).savefig(out / "curves.png")
    right = {file.parent.name: np.load(file) == protocol.test[1] for file in out.glob(f"*/{_ANSWERS}")}
    compared = {f"{a} - {b}": differences(right[a], right[b]) for a, b in _PAIRS if {a, b} <= right.keys()}
    return {
        "training_crops": len(protocol.training[0]),
        "test_crops": len(protocol.test[0]),
        "split_after_augmenting": protocol.augmented,
        "networks": results,
        "differences": earlier.get("differences", {}) | compared,
    }
