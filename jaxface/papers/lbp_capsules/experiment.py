"""Training Huang et al.'s networks and their controls, and comparing them."""

import hashlib
import io
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax import nnx

from jaxface.io import charts
from jaxface.models.backbones import describe_weights, load_backbone, weights_file
from jaxface.models.storage import load_model, write_whole
from jaxface.papers.lbp_capsules.protocols import PROTOCOLS, Protocol
from jaxface.papers.lbp_capsules.scoring import answers, differences, score
from jaxface.papers.lbp_capsules.task import CapsuleTask
from jaxface.papers.lbp_capsules.variants import PAIRS, USUAL, VARIANTS
from jaxface.training.loop import train
from jaxface.training.run_folder import claim, read_log, read_results, write_results
from jaxface.training.task import TrainConfig

_ANSWERS = "answers.npy"


def run_experiment(
    data: Path,
    out: Path,
    *,
    quick: bool = False,
    protocol: str = "fer+",
    networks: Sequence[str] = USUAL,
    backbone_weights: str | None = None,
    epochs: int | None = None,
    rate: float | None = None,
    seeds: int = 1,
) -> dict[str, Any]:
    """Train and score `networks` from each of `seeds`, and write `results.json` and their curves into `out`.

    For `fer+`, `data` is the folder of data sets. For `ck+` and `raf-db` it is that set's own folder, and the run has
    the paper's Haar crops, split and 200 epochs, from random weights.
    """
    if seeds < 1 or (epochs is not None and epochs < 1):
        raise ValueError("seeds and epochs must be at least 1")
    if rate is not None and not (0 < rate < math.inf and protocol == "fer+"):
        raise ValueError("rate must be above 0, and is for fer+ only: the other protocols have the paper's rates")
    if unknown := set(networks) - VARIANTS.keys():
        raise ValueError(f"the networks are {', '.join(VARIANTS)}; got {', '.join(sorted(unknown))}")
    ours = protocol == "fer+"
    crops = PROTOCOLS[protocol](data / "fer2013" if ours else data)
    crops = crops.thinned(32) if quick else crops
    if ours:
        configs = {name: our_schedule(crops, name, epochs, rate, quick=quick) for name in networks}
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


def our_schedule(
    protocol: Protocol, name: str, epochs: int | None = None, rate: float | None = None, *, quick: bool = False
) -> TrainConfig:
    """For FER+. Without `epochs` or a `rate`, the variant has its own."""
    epochs, rate = epochs or (1 if quick else VARIANTS[name].epochs), rate or VARIANTS[name].rate
    return schedule(protocol, epochs, 16 if quick else 64, learning_rate=rate, weight_decay=0.1)


def paper_schedule(protocol: Protocol, epochs: int = 200) -> TrainConfig:
    """Batches of 30 at a rate of 0.01, then 0.005 after two fifths of the epochs and 0.001 after four."""
    config = schedule(protocol, epochs, 30, learning_rate=0.01, weight_decay=0.0, optimizer="adam")
    return replace(config, rate_steps=((2 * config.steps // 5, 0.5), (4 * config.steps // 5, 0.2)))


def train_network(
    protocol: Protocol, name: str, config: TrainConfig, out: Path, *, resnet18: str | None, mirror: bool
) -> tuple[Path, str]:
    """Train one variant in `out`. Returns its weights and their origin. `resnet18` names ImageNet's weights."""
    variant = VARIANTS[name]
    network = replace(variant.config, classes=protocol.classes)
    task = CapsuleTask(network, protocol.training, protocol.watched, not protocol.augmented, mirror)
    start, origin = variant.kind(network, rngs=nnx.Rngs(config.seed)), "random weights"
    if variant.from_imagenet and resnet18:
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
        found = answers([load_model(VARIANTS[name].kind, weights) for weights, _ in runs], protocol.test[0])
        if jax.process_index() == 0:
            np.save(stored := io.BytesIO(), found)
            write_whole(out / name / _ANSWERS, stored.getvalue())
        log = read_log(out / name)
        curves = {"accuracy (%)": [100 * row["score"] for row in log], "loss": [row["loss_validation"] for row in log]}
        settings = {"start": runs[0][1], "epochs": len(log), "rate": config.learning_rate}
        results[name] = {**settings, **score(found, protocol), "curves": curves}
    earlier = read_results(out)
    results = earlier.get("networks", {}) | results
    charts.epoch_curves({name: result["curves"] for name, result in results.items()}).savefig(out / "curves.png")
    kept = {pair: each for pair, each in earlier.get("differences", {}).items() if not configs.keys() & pair.split()}
    return {
        "training_crops": len(protocol.training[0]),
        "test_crops": len(protocol.test[0]),
        "split_after_augmenting": protocol.augmented,
        "networks": results,
        "differences": kept | _compare_answers(protocol, [out / name / _ANSWERS for name in results]),
    }


def _compare_answers(protocol: Protocol, files: Sequence[Path]) -> dict[str, Any]:
    right = {file.parent.name: np.load(file) == protocol.test[1] for file in files if file.exists()}
    pairs = [(a, b) for a, b in PAIRS if {a, b} <= right.keys()]
    return {f"{a} - {b}": differences(right[a], right[b], independent=not protocol.augmented) for a, b in pairs}
