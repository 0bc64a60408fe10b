"""Frames of RAVDESS (Livingstone and Russo): an actor and an acted expression for each."""

import csv
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class ActedFrame:
    path: Path
    subject: str
    label: str


def read_ravdess(root: Path) -> list[ActedFrame]:
    with (root / "labels.csv").open(newline="") as file:
        return [ActedFrame(root / row["path"], row["subject"], row["label"]) for row in csv.DictReader(file)]
