"""The optimiser and its schedule."""

from typing import Any

import jax
import optax

from jaxface.training.task import TrainConfig


def make_optimizer(config: TrainConfig) -> optax.GradientTransformation:
    """Muon for the inner convolutions and Adam for the rest, with a short warm-up and a linear decay."""
    warmup = max(1, config.steps // 50)
    rate = optax.join_schedules(
        [
            optax.linear_schedule(config.learning_rate / warmup, config.learning_rate, warmup),
            optax.linear_schedule(config.learning_rate, 0.0, config.steps - warmup),
        ],
        [warmup],
    )
    muon = optax.contrib.muon(
        rate,
        weight_decay=config.weight_decay,
        consistent_rms=0.2,  # updates of Adam's size, so that one rate serves both
        muon_weight_dimension_numbers=lambda params: jax.tree.map(_matrix_axes, params),
    )
    return optax.chain(optax.clip_by_global_norm(5.0), muon)


def _matrix_axes(weight: Any) -> optax.contrib.MuonDimensionNumbers | None:
    inner_convolution = weight.ndim == 4 and weight.shape[0] == 3 and weight.shape[2] >= 8
    return optax.contrib.MuonDimensionNumbers((0, 1, 2), 3) if inner_convolution else None
