"""The training loop of every task."""

import logging
import math
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any

import jax
import numpy as np
import optax
from flax import nnx
from jax.sharding import Mesh

from jaxface.models.storage import load_model
from jaxface.training import sharding
from jaxface.training.optimizer import make_optimizer
from jaxface.training.run_folder import RunFolder
from jaxface.training.task import Batch, Task, TrainConfig

_log = logging.getLogger(__name__)
_PREFETCH = 3

State = dict[str, Any]


def train(task: Task, config: TrainConfig, out: Path, *, mesh: Mesh | None = None) -> Path:
    """Train on all devices, or resume the run in `out`. Returns the path of the best weights."""
    mesh = mesh or sharding.make_mesh()
    if config.batch_size % mesh.size:
        raise ValueError(f"a batch of {config.batch_size} does not divide among {mesh.size} devices")
    model = task.build(nnx.Rngs(config.seed))
    if config.start_from:
        model = load_model(type(model), Path(config.start_from))
    model.train()
    graph, params, stats = nnx.split(model, nnx.Param, ...)
    optimizer = make_optimizer(config)
    step_once = _make_step(task, graph, optimizer, mesh)
    params, stats = nnx.to_pure_dict(params), nnx.to_pure_dict(stats)
    state = {"params": params, "stats": stats, "optimizer": optimizer.init(params), "best": np.float32(-np.inf)}

    with closing(RunFolder(out, model, config)) as run:
        done, state = run.restore(jax.device_put(state, sharding.replicated(mesh)))
        history, started = [], time.monotonic()
        for step, batch in _batches(task, config, done):
            state, terms = step_once(state, jax.device_put(batch, sharding.by_example(mesh)))
            history.append(jax.device_get(terms))
            if not math.isfinite(sum(history[-1].values())):
                raise FloatingPointError(f"the loss is not finite at step {step}; the last checkpoint is kept")
            if step % config.checkpoint_every and step < config.steps:
                continue
            trained = nnx.merge(graph, state["params"], state["stats"])
            trained.eval()
            figures = task.validate(trained)
            if figures["score"] > state["best"]:
                run.save_best(trained)
                state["best"] = jax.device_put(np.float32(figures["score"]), sharding.replicated(mesh))
            run.save(step, state)
            losses = {f"loss_{name}": float(np.mean([h[name] for h in history])) for name in history[0]}
            record = {"step": step, "seconds": time.monotonic() - started, **losses, **figures}
            run.log(record)
            _log.info("  ".join(f"{name} {value:.5g}" for name, value in record.items()))
            history, started = [], time.monotonic()
        return run.weights


def _make_step(
    task: Task, graph: nnx.GraphDef, optimizer: optax.GradientTransformation, mesh: Mesh
) -> Callable[[State, Batch], tuple[State, dict[str, jax.Array]]]:
    def total_loss(params: Any, stats: Any, batch: Batch) -> tuple[Any, Any]:
        model = nnx.merge(graph, params, stats)
        terms = task.loss(model, batch)
        return sum(terms.values()), (terms, nnx.to_pure_dict(nnx.state(model, nnx.Not(nnx.Param))))

    def step(state: State, batch: Batch) -> tuple[State, dict[str, jax.Array]]:
        grads, (terms, stats) = jax.grad(total_loss, has_aux=True)(state["params"], state["stats"], batch)
        updates, moments = optimizer.update(grads, state["optimizer"], state["params"])
        params = optax.apply_updates(state["params"], updates)
        return {**state, "params": params, "stats": stats, "optimizer": moments}, terms

    return jax.jit(step, out_shardings=sharding.replicated(mesh), donate_argnums=0)


def _batches(task: Task, config: TrainConfig, done: int) -> Iterator[tuple[int, Batch]]:
    """The batches after step `done`, made ahead in a thread. Each depends on the seed and its step alone."""

    def make(step: int) -> tuple[int, Batch]:
        return step, task.batch(np.random.default_rng([config.seed, step]), config.batch_size)

    with ThreadPoolExecutor(1) as pool:
        pending = deque()
        for step in range(done + 1, config.steps + 1):
            pending.append(pool.submit(make, step))
            if len(pending) > _PREFETCH:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
