"""What the recipes share: the user's options, the schedule, and the split."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from jaxface.data.holdout import hold_out
from jaxface.training.task import Placement, TrainConfig

log = logging.getLogger("jaxface.training")

_SCRATCH_RATE, _SCRATCH_LONGER = 5e-3, 10
_FEW = 500
_ENOUGH_VIEWS, _MOST_VIEWS = 100, 8


@dataclass(frozen=True)
class Options:
    """None leaves the choice to the recipe."""

    steps: int | None = None
    batch_size: int = 32
    learning_rate: float | None = None
    seed: int = 0
    from_scratch: bool = False
    placement: Placement = field(default_factory=Placement)

    def config(self, fingerprint: str, examples: int, *, rate: float, epochs: int) -> TrainConfig:
        """The schedule, given the rate and the passes over the data that suit a start from the shipped weights."""
        steps = int(np.clip(epochs * examples / self.batch_size, 200, 20_000))
        steps = self.steps or steps * (_SCRATCH_LONGER if self.from_scratch else 1)
        return TrainConfig(
            steps=steps,
            batch_size=self.batch_size,
            learning_rate=self.learning_rate or (_SCRATCH_RATE if self.from_scratch else rate),
            checkpoint_every=int(np.clip(steps // 8, 5, 1000)),
            # A few validation photos often favour weights that have hardly begun to learn.
            compare_from=steps // 2 if examples < _FEW else 0,
            seed=self.seed,
            origin="random weights" if self.from_scratch else "the shipped weights",
            data=fingerprint,
        )


def hold_out_photos(groups: Sequence[str], seed: int) -> np.ndarray:
    """The validation mask for examples without classes."""
    held = hold_out(groups, [""] * len(groups), seed)
    if not held.any():
        held = hold_out([str(index) for index in range(len(groups))], [""] * len(groups), seed)
    if not held.any():
        raise ValueError("at least two photos are needed: one to train on and one to validate")
    log.info(f"training on {np.sum(~held)}, validating on {np.sum(held)}")
    return held


def rounds_of(views: int) -> range:
    """Seeds for drawing so many random validation views again, until chance in the views matters little."""
    return range(int(np.clip(_ENOUGH_VIEWS // views, 1, _MOST_VIEWS)))
