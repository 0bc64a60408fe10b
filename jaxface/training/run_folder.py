"""A run's folder: its config, logs, checkpoints and best weights. Of several processes, the first writes."""

import dataclasses
import json
import platform
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jax
import orbax.checkpoint as ocp
from flax import nnx
from jax.experimental.multihost_utils import sync_global_devices
from tensorboardX import SummaryWriter

from jaxface.models.storage import BEST, FORMAT_VERSION, Constants, save_model, write_whole
from jaxface.training.task import TrainConfig

_PACKAGES = ("jaxface", "jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "numpy")


def read_config(path: Path) -> dict[str, Any]:
    """The settings of the run in `path`, or nothing."""
    return json.loads(file.read_text()) if (file := path / "config.json").is_file() else {}


def refuse_other_run(path: Path, settings: dict[str, Any]) -> None:
    """Raise `ValueError` unless `path` is new, empty, or a run that agrees with `settings`."""
    if not (path / "config.json").exists():
        if path.exists() and any(entry.suffix != ".partial" for entry in path.iterdir()):
            raise ValueError(f"{path} holds other files; a run needs a new or empty folder")
        return
    # A setting that a run does not record had its default.
    defaults = vars(TrainConfig(steps=0, batch_size=0))
    stored, settings = json.loads(json.dumps([defaults | read_config(path), settings]))
    if changed := [key for key, value in settings.items() if stored.get(key) != value]:
        was = f" (its variant is {stored['variant'] or 'the default'})" if "variant" in changed else ""
        raise ValueError(f"{path} holds a run with another {', '.join(changed)}{was}; choose a new folder")


def claim(path: Path, settings: dict[str, Any]) -> None:
    """Start a run with these settings in `path`, or check that the one there has them."""
    settings = {"format_version": FORMAT_VERSION, **settings}
    refuse_other_run(path, settings)
    sync_global_devices("folder checked")
    if jax.process_index() == 0 and not (path / "config.json").exists():
        path.mkdir(parents=True, exist_ok=True)
        versions = {"python": platform.python_version(), **{name: version(name) for name in _PACKAGES}}
        write_whole(path / "config.json", json.dumps({**settings, "versions": versions}, indent=2).encode())
    sync_global_devices("folder claimed")


def write_results(path: Path, results: dict[str, Any]) -> dict[str, Any]:
    """Write `results.json` in the folder `path`, and give the results back."""
    text = json.dumps({"format_version": FORMAT_VERSION, **results}, indent=2, default=lambda value: value.tolist())
    path.mkdir(parents=True, exist_ok=True)
    write_whole(path / "results.json", f"{text}\n".encode())
    return results


def read_results(path: Path) -> dict[str, Any]:
    """What `write_results` wrote, or nothing."""
    return json.loads(file.read_text()) if (file := path / "results.json").exists() else {}


def read_log(path: Path) -> list[dict[str, float]]:
    """A record for each validation of the run in `path`."""
    return [json.loads(line) for line in (path / "log.jsonl").read_text().splitlines()]


class RunFolder:
    def __init__(self, path: Path, model: Any, config: TrainConfig) -> None:
        claim(path, {"kind": type(model).__name__, "model": dataclasses.asdict(model.config), **vars(config)})
        self.weights, self._path = path / BEST, path.resolve()
        self._writes, self._records, self._board = jax.process_index() == 0, [], None
        options = ocp.CheckpointManagerOptions(
            max_to_keep=2, enable_async_checkpointing=False, cleanup_tmp_directories=True
        )
        self._checkpoints = ocp.CheckpointManager(self._path / "checkpoints", options=options)

    def restore(self, state: Any) -> tuple[int, Any]:
        """The last checkpoint's step and state, laid out like `state`; or 0 and `state` in a new run."""
        step = self._checkpoints.latest_step()
        if step is None:
            return 0, state
        if (self._path / "log.jsonl").exists():
            self._records = [record for record in read_log(self._path) if record["step"] <= step]
        return step, self._checkpoints.restore(step, args=ocp.args.StandardRestore(state))

    def has_stalled(self, patience: int) -> bool:
        """Whether `patience` validations, if that is not 0, have come since the best one."""
        scores = [record["score"] for record in self._records]
        return bool(scores) and 0 < patience < len(scores) - scores.index(max(scores))

    def save(self, step: int, state: Any, record: dict[str, float]) -> None:
        """The checkpoint comes last: a run that is killed before it repeats these steps and writes the rest again."""
        self._records.append(record)
        if self._writes:
            write_whole(self._path / "log.jsonl", "".join(json.dumps(line) + "\n" for line in self._records).encode())
            self._board = self._board or SummaryWriter(str(self._path / "tensorboard"), purge_step=step)
            for name in record.keys() - {"step"}:
                self._board.add_scalar(name, record[name], step)
            self._board.flush()
        self._checkpoints.save(step, args=ocp.args.StandardSave(state))

    def save_best(self, model: nnx.Module, constants: Constants | None) -> None:
        if self._writes:
            save_model(model, self.weights, constants)

    def close(self) -> None:
        self._checkpoints.close()
        if self._board:
            self._board.close()
