"""The training loop of every task."""

import logging
import math
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jax.experimental.multihost_utils import broadcast_one_to_all
from jax.sharding import Mesh

from jaxface.models.storage import Constants, load_model
from jaxface.training import sharding
from jaxface.training.batches import Batches
from jaxface.training.contest import Contest
from jaxface.training.optimizer import make_optimizer
from jaxface.training.run_folder import RunFolder
from jaxface.training.task import Batch, Placement, Task, TrainConfig

_log = logging.getLogger(__name__)

State = dict[str, Any]
Terms = dict[str, jax.Array]


def train(
    task: Task,
    config: TrainConfig,
    out: Path,
    placement: Placement | None = None,
    *,
    start: nnx.Module | None = None,
    constants: Constants | None = None,
    contest: Contest | None = None,
) -> Path:
    """Train `start` or a new model on all devices, or resume the run in `out`. Returns the best weights' path.

    `constants` are stored with the weights. With a `contest` against the start, that picks them instead of the score.
    """
    placement, mesh = placement or Placement(), sharding.make_mesh()
    model = task.build(nnx.Rngs(config.seed)) if start is None else nnx.clone(start)
    if config.start_from:
        model = load_model(type(model), Path(config.start_from))
    model.eval()
    for_validation = nnx.graphdef(model)
    step_once, state, layout = prepare(model, task.loss, config, placement, mesh)

    with closing(RunFolder(out, _exported(model), config)) as run:
        done, state = run.restore(state)
        if done >= config.steps or run.has_stalled(config.patience):
            _log.info(f"{out}: already finished")
            return run.weights
        if done:
            _log.info(f"{out}: resuming after step {done}")
        if contest:
            run.save_best(contest.leader(run.weights), constants)
        batches, history, started = Batches(task, config, done), [], time.monotonic()
        for step, batch in batches:
            state, terms = step_once(state, sharding.send_batch(batch, mesh))
            if history:  # one step behind, so that the devices never wait for this check
                history[-1] = _finite(history[-1], step - 1)
            history.append(terms)
            if step % config.checkpoint_every and step < config.steps:
                continue
            history[-1], seconds = _finite(terms, step), time.monotonic() - started
            trained = nnx.merge(for_validation, *sharding.collect((state["params"], state["stats"]), mesh))
            figures = task.validate(trained)
            _finite(figures, step)
            score = np.float32(broadcast_one_to_all(np.float32(figures["score"])))
            if contest:
                if step >= config.compare_from and (leader := contest.enter(_exported(trained))) is not None:
                    run.save_best(leader, constants)
            elif score > np.asarray(state["best"]):
                run.save_best(_exported(trained), constants)
                if step >= config.compare_from:
                    state["best"] = sharding.distribute(score, layout["best"])
            losses = {f"loss_{name}": float(np.mean([h[name] for h in history])) for name in terms}
            record = {"step": step, "seconds": seconds, "input_wait": batches.waited_s / seconds, **losses, **figures}
            record["score"] = float(score)  # the same in every process
            run.save(step, state, record)
            _log.info("  ".join(f"{name} {value:.5g}" for name, value in record.items()))
            if run.has_stalled(config.patience):
                break
            history, started, batches.waited_s = [], time.monotonic(), 0.0
        return run.weights


def _exported(model: nnx.Module) -> nnx.Module:
    """What the weights file holds: the model, or its part `exported` if the rest only serves training."""
    return getattr(model, "exported", model)


def _finite(terms: Any, step: int) -> dict[str, float]:
    values = {name: float(value) for name, value in jax.device_get(terms).items()}
    if not math.isfinite(sum(values.values())):
        raise FloatingPointError(f"the loss is not finite at step {step}; the last good checkpoint is kept")
    return values


def prepare(
    model: nnx.Module, loss: Callable[[Any, Any], Terms], config: TrainConfig, placement: Placement, mesh: Mesh
) -> tuple[Any, State, Any]:
    """The jitted `step(state, batch) -> state, terms`, the first state, and its layout. `model` is set to train."""
    model.train()
    if placement.mixed_precision or (placement.mixed_precision is None and jax.default_backend() != "cpu"):
        model.set_attributes(compute_dtype=jnp.bfloat16, raise_if_not_found=False)
    graph, params, stats = nnx.split(model, nnx.Param, ...)
    params, stats, optimizer = nnx.to_pure_dict(params), nnx.to_pure_dict(stats), make_optimizer(config)
    state = {"params": params, "stats": stats, "optimizer": optimizer.init(params), "best": np.float32(-np.inf)}
    layout = sharding.state_layout(state, mesh, split=placement.shard_parameters)

    def total_loss(params: Any, stats: Any, batch: Batch) -> tuple[Any, Any]:
        model = nnx.merge(graph, params, stats)
        terms = loss(model, batch)
        return sum(terms.values()), (terms, nnx.to_pure_dict(nnx.state(model, nnx.Not(nnx.Param))))

    def step(state: State, batch: Batch) -> tuple[State, Terms]:
        batch = sharding.without_padding(batch, config.batch_size, mesh)
        grads, (terms, stats) = jax.grad(total_loss, has_aux=True)(state["params"], state["stats"], batch)
        updates, moments = optimizer.update(grads, state["optimizer"], state["params"])
        params = optax.apply_updates(state["params"], updates)
        return {**state, "params": params, "stats": stats, "optimizer": moments}, terms

    jitted = jax.jit(step, out_shardings=(layout, layout["best"]), donate_argnums=0)
    return jitted, sharding.distribute(state, layout), layout
