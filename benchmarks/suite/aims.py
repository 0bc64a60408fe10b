"""What jaxface aims at, beside what was measured: ratios to other tools on a CPU, and rates on a GPU."""

from typing import Any, NamedTuple

import numpy as np

from suite.results import Results


class Ratio(NamedTuple):
    work: str
    against: str
    """A tool of that race."""
    at_most: float


RATIOS = {
    "command/photos": Ratio("photos of 450x450 to a CSV, each", "MediaPipe", 0.5),
    "command/video": Ratio("a 640x360 clip with one face, each frame", "MediaPipe", 0.5),
    "command/video-1080p": Ratio("a 1080p clip with five faces, each frame", "MediaPipe", 0.6),
    "command/photos-12mp": Ratio("JPEGs of 12 megapixels to a CSV, each", "MediaPipe", 1.0),
    "call/update": Ratio("`Tracker.update` on one frame", "MediaPipe", 1.0),
    "call/analyze": Ratio("`analyze` on one array", "MediaPipe", 1.0),
    "call/detect": Ratio("`model.detect`", "YuNet", 0.7),
    "call/detect-jit": Ratio("`jax.jit(model.detect)`", "YuNet", 0.7),
    "command/one-photo": Ratio("the command on one photo, second run", "import jax", 1.6),
    "first/run": Ratio("the first run ever", "released", 0.5),
    "first/gradient": Ratio("the first `jit(grad)` of `model.measure`", "released", 0.5),
    "rival/resnet18-step": Ratio("a training step of ResNet-18", "PyTorch", 1.3),
    "rival/capsule_layer-gradient": Ratio("the capsule layer with its gradient", "PyTorch's best run", 1 / 3),
}
RATES = {
    "pipeline/measure-fast": ("faces a second through `measure`", 100_000),
    "pipeline/photo-fast": ("photos a second through the model", 5_000),
    "command/photos": ("JPEGs a second from disk to CSV", 1_500),
}


def ratios(results: Results) -> list[dict[str, Any]]:
    """For each aim whose race was run with its other tool."""
    rows = []
    for name, aim in RATIOS.items():
        race = [row for row in results["races"].values() if row["name"] == name]
        if not (other := next((row for row in race if aim.against.startswith(row["tool"])), None)):
            continue
        ours, theirs = np.array(race[0]["seconds"]), np.array(other["seconds"])
        if aim.against.endswith("best run"):
            theirs = np.full(len(ours), min(other["best_seconds"]))
        ratio = np.median(ours) / np.median(theirs)
        rows.append(
            {"work": aim.work, "against": aim.against, "jaxface": _time(ours), "the other": _time(theirs)}
            | {"ratio": ratio, "aim": aim.at_most, "met": "yes" if 0 < ratio <= aim.at_most else "no"}
            | {"each round": ", ".join(f"{each:.2f}" for each in ours / theirs)}
        )
    return rows


def rates(results: Results) -> list[dict[str, Any]]:
    """Each aim for a GPU, beside the best rate of `fast` in float32 on one device."""
    measured = [
        (f"{row['group']}/{row['name']}", row["batch"] / np.median(row["seconds"]))
        for row in results["cases"].values()
        if (row["dtype"], row["devices"]) == ("float32", 1)
    ]
    measured += [(r["name"], 1 / np.median(r["seconds"])) for r in results["races"].values() if r["tool"] == "fast"]
    return [
        {"rate": text, "device": results["machine"]["device"], "aim on an H100": aim}
        | {"measured": max((rate for each, rate in measured if each == name and rate > 0), default="not measured")}
        for name, (text, aim) in RATES.items()
    ]


def _time(rounds: np.ndarray) -> str:
    seconds = np.median(rounds)
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1e3 * seconds:.3g} ms"
