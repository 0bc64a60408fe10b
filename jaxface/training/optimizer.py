"""The optimiser and its schedule."""

from typing import Any

import jax
import optax

from jaxface.training.task import TrainConfig


def make_optimizer(config: TrainConfig) -> optax.GradientTransformation:
    """`muon` is Muon for the inner convolutions and Adam for the rest; `sgd` has a momentum of 0.9."""
    rate = make_schedule(config)
    if config.optimizer == "sgd":
        return optax.chain(optax.add_decayed_weights(config.weight_decay), optax.sgd(rate, momentum=0.9))
    if config.optimizer == "adam":
        return optax.adamw(rate, weight_decay=config.weight_decay)
    muon = optax.contrib.muon(
        rate,
        weight_decay=config.weight_decay,
        consistent_rms=0.2,  # updates of Adam's size, so that one rate serves both
        muon_weight_dimension_numbers=lambda params: jax.tree.map(_matrix_axes, params),
    )
    return optax.chain(optax.clip_by_global_norm(5.0), muon)


def make_schedule(config: TrainConfig) -> optax.Schedule:
    if config.rate_steps:
        return optax.piecewise_constant_schedule(config.learning_rate, dict(config.rate_steps))
    warmup = max(1, config.steps // 50)
    return optax.join_schedules(
        [
            optax.linear_schedule(config.learning_rate / warmup, config.learning_rate, warmup),
            optax.linear_schedule(config.learning_rate, 0.0, config.steps - warmup),
        ],
        [warmup],
    )


def _matrix_axes(weight: Any) -> optax.contrib.MuonDimensionNumbers | None:
    inner_convolution = weight.ndim == 4 and weight.shape[0] == weight.shape[1] > 1 and weight.shape[2] >= 8
    # Muon's cost grows with the square of the width; past 256 it outweighs the convolution's.
    return optax.contrib.MuonDimensionNumbers((0, 1, 2), 3) if inner_convolution and weight.shape[3] <= 256 else None
