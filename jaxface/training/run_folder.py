"""A run's folder: its config, log, checkpoints and best weights."""

import dataclasses
import json
from pathlib import Path
from typing import Any

import orbax.checkpoint as ocp
from flax import nnx

from jaxface.models.storage import FORMAT_VERSION, save_model
from jaxface.training.task import TrainConfig


class RunFolder:
    """Opens or creates a run. An existing one must have been started with the same settings."""

    def __init__(self, path: Path, model: Any, config: TrainConfig) -> None:
        self.path = path.resolve()
        self.weights = self.path / "best.safetensors"
        self._claim(
            {
                "format_version": FORMAT_VERSION,
                "kind": type(model).__name__,
                "model": dataclasses.asdict(model.config),
                **dataclasses.asdict(config),
            }
        )
        options = ocp.CheckpointManagerOptions(max_to_keep=2, enable_async_checkpointing=False)
        self._checkpoints = ocp.CheckpointManager(self.path / "checkpoints", options=options)

    def _claim(self, settings: dict[str, Any]) -> None:
        file, text = self.path / "config.json", json.dumps(settings, indent=2)
        if not file.exists():
            self.path.mkdir(parents=True, exist_ok=True)
            file.write_text(text + "\n")
        stored = json.loads(file.read_text())
        if changed := [key for key, value in json.loads(text).items() if stored.get(key) != value]:
            raise ValueError(f"{self.path} holds a run with another {', '.join(changed)}; choose a new folder")

    def restore(self, state: Any) -> tuple[int, Any]:
        """The last checkpoint's step and state, laid out like `state`; or 0 and `state` in a new run."""
        step = self._checkpoints.latest_step()
        if step is None:
            return 0, state
        return step, self._checkpoints.restore(step, args=ocp.args.StandardRestore(state))

    def save(self, step: int, state: Any) -> None:
        self._checkpoints.save(step, args=ocp.args.StandardSave(state))

    def save_best(self, model: nnx.Module) -> None:
        save_model(model, self.weights)

    def log(self, record: dict[str, float]) -> None:
        with (self.path / "log.jsonl").open("a") as file:
            file.write(json.dumps(record) + "\n")

    def close(self) -> None:
        self._checkpoints.close()
