"""Chen and Yao's comparison: what the three networks, the colour split and batch normalisation each bring."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from jaxface.data.records import LabelledFace, split
from jaxface.data.sun5 import read_sun5
from jaxface.evaluation.classes import spread
from jaxface.models.parallel_alexnet import AlexNetConfig, ParallelAlexNet
from jaxface.models.storage import load_model
from jaxface.papers.parallel_alexnet.task import FivePointTask, cut_faces, point_errors
from jaxface.training.loop import train
from jaxface.training.run_folder import write_results
from jaxface.training.task import TrainConfig

BASELINE = "sun_first_level"
VARIANTS = {
    "one_alexnet": AlexNetConfig(parallel=False, colour_split=False, normalisation="response"),
    "one_network": AlexNetConfig(parallel=False, colour_split=False, normalisation="none"),
    BASELINE: AlexNetConfig(colour_split=False, normalisation="none"),
    "colour_split": AlexNetConfig(normalisation="none"),
    "batch_norm": AlexNetConfig(colour_split=False),
    "both": AlexNetConfig(),
}


def run_experiment(data: Path, out: Path, *, quick: bool = False) -> dict[str, Any]:
    """Six variants, three seeds each, on Sun's faces in the folder of data sets `data`. Writes `out/results.json`."""
    every, steps, seeds = (20, 50, 1) if quick else (1, 3000, 3)
    faces, test = (read_sun5(data / "sun5", part)[::every] for part in ("train", "test"))
    config = TrainConfig(steps, batch_size=64, learning_rate=3e-3, weight_decay=0.01, optimizer="adam")
    return write_results(out, {"quick": quick, **compare_variants(faces, test, config, seeds, out)})


def compare_variants(
    faces: Sequence[LabelledFace], test: Sequence[LabelledFace], config: TrainConfig, seeds: int, out: Path
) -> dict[str, Any]:
    """Train each variant from each seed in `out/VARIANT/SEED`, on nine tenths of `faces`."""
    training, validation = map(cut_faces, split(faces, one_in=10))
    parts, results = {"training": training, "validation": validation, "test": cut_faces(test)}, {}
    for name, variant in VARIANTS.items():
        task, runs = FivePointTask(variant, training, validation), []
        for seed in range(seeds):
            model = load_model(ParallelAlexNet, train(task, replace(config, seed=seed), out / name / str(seed)))
            runs.append(_figures({part: point_errors(model, boxed) for part, boxed in parts.items()}))
        results[name] = {figure: spread([run[figure] for run in runs]) for figure in runs[0]}
    for figures in results.values():
        figures["fall_from_baseline_percent"] = {
            name: 100 * (1 - figures[name]["mean"] / results[BASELINE][name]["mean"])
            for name in ("test_error_percent", "test_squared_error", "training_squared_error")
        }
    return {"faces": {part: len(boxed.points) for part, boxed in parts.items()}, "variants": results}


def _figures(errors: Mapping[str, np.ndarray]) -> dict[str, float]:
    return {
        **{f"{part}_error_percent": 100 * error.mean() for part, error in errors.items()},
        **{f"{part}_squared_error": float(np.mean(error**2)) for part, error in errors.items()},
        "test_failures_percent": float(100 * np.mean(errors["test"] > 0.05)),
    }
