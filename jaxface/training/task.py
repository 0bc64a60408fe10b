"""What the loop needs to know about a task, and how long and how hard to train."""

from dataclasses import dataclass
from typing import Any, Literal, Protocol

import jax
import numpy as np
from flax import nnx

Batch = dict[str, Any]
"""A pytree of arrays whose first axis is the example."""


@dataclass(frozen=True)
class TrainConfig:
    steps: int
    batch_size: int
    learning_rate: float = 5e-3
    weight_decay: float = 0.05
    checkpoint_every: int = 500
    """Steps between validations, each followed by a checkpoint."""
    compare_from: int = 0
    """Before this step scores do not count: the latest weights are kept or, in a contest, the starting ones."""
    seed: int = 0
    start_from: str | None = None
    """A weights file to start from, instead of random weights."""
    origin: str = ""
    data: str = ""
    """Where the starting weights and the data came from. Only recorded, so that no other run is mixed in."""
    optimizer: Literal["muon", "adam", "sgd"] = "muon"
    rate_steps: tuple[tuple[int, float], ...] = ()
    """Pairs of a step and a factor on the rate from then on, instead of a warm-up and a linear decay."""
    patience: int = 0
    """Stop after this many validations in a row without a better score; never if 0."""
    variant: str = ""
    """The task's own choices. Only recorded, likewise."""


@dataclass(frozen=True)
class Placement:
    """How a run uses the hardware. It may change when the run is resumed."""

    shard_parameters: bool = False
    """Split the weights and the optimiser's state over the devices, instead of copying them to each."""
    mixed_precision: bool | None = None
    """Convolutions in bfloat16; by default on anything but a CPU."""


class Task(Protocol):
    def build(self, rngs: nnx.Rngs) -> nnx.Module:
        """A new model with random weights."""
        ...

    def batch(self, rng: np.random.Generator, size: int) -> Batch:
        """Draw a batch. All randomness comes from `rng`, so that a resumed run sees the same data."""
        ...

    def loss(self, model: Any, batch: Batch) -> dict[str, jax.Array]:
        """Named scalar terms; their sum is minimised."""
        ...

    def validate(self, model: Any) -> dict[str, float]:
        """Figures on held-out data. The one named `score` picks the best weights; higher is better."""
        ...
