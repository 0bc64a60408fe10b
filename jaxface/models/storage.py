"""Weights files: safetensors that carry a format version, the kind of model, its config and fitted constants."""

import dataclasses
import hashlib
import json
import typing
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import jax
import numpy as np
from flax import nnx
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from jaxface.models.layers import NoRandomness

FORMAT_VERSION = 1
SHIPPED = Path(__file__).parent.parent / "weights"
BEST = "best.safetensors"
"""The weights file in a run's folder."""

M = TypeVar("M", bound=nnx.Module)
Constants = Mapping[str, float]


class WeightsError(ValueError):
    """A weights file is missing, damaged or not of the kind asked for."""


def save_model(model: nnx.Module, path: Path, constants: Constants | None = None, dtype: type = np.float16) -> None:
    """Write a model that has a `config` dataclass, and any numbers that belong with it.

    `path` is replaced only by a whole file.
    """
    tensors = {name: np.asarray(v[...], dtype, order="C") for name, v in _variables(model).items()}
    if broken := [name for name, tensor in tensors.items() if not np.isfinite(tensor).all()]:
        raise WeightsError(f"cannot write {path}: {broken[0]} is not finite in {dtype.__name__}")
    _write(path, type(model).__name__, dataclasses.asdict(typing.cast(Any, model).config), tensors, constants)


def save_constants(constants: Constants, path: Path) -> None:
    """Write a weights file that holds nothing but named numbers."""
    _write(path, "Constants", {}, {}, constants)


def read_constants(path: Path) -> dict[str, float]:
    """The named numbers in any weights file, if it has some."""
    metadata = read_tensors(path, with_tensors=False)[0]
    _require_version(path, metadata)
    if "constants" in metadata and metadata.get("constants_sha256") != _digest(metadata["constants"], {}):
        raise WeightsError(f"the weights file {path} is damaged: its checksum does not match")
    return json.loads(metadata.get("constants", "{}"))


def _write(path: Path, kind: str, fields: Any, tensors: dict[str, np.ndarray], constants: Constants | None) -> None:
    config = json.dumps(fields)
    metadata = {"format_version": str(FORMAT_VERSION), "kind": kind, "config": config}
    metadata["sha256"] = _digest(config, tensors)
    if constants:
        text = json.dumps({name: float(value) for name, value in constants.items()}, allow_nan=False)
        metadata |= {"constants": text, "constants_sha256": _digest(text, {})}
    write_whole(path, save(tensors, metadata))


def write_whole(path: Path, content: bytes) -> None:
    """Whenever the process dies, `path` holds either its old or its new content."""
    partial = path.with_suffix(".partial")
    partial.write_bytes(content)
    partial.replace(path)


def load_model(kind: type[M] | tuple[type[M], ...], path: Path) -> M:
    """Read a model of class `kind`, or of one of several, as float32, ready for inference."""
    kind, fields, tensors = _read(path, kind if isinstance(kind, tuple) else (kind,))
    config = typing.get_type_hints(kind.__init__)["config"](**{k: _frozen(v) for k, v in fields.items()})
    model = jax.eval_shape(lambda: typing.cast(Any, kind)(config, rngs=NoRandomness(jax.random.key(0))))
    variables = _variables(model)
    if {n: v.shape for n, v in variables.items()} != {n: t.shape for n, t in tensors.items()}:
        raise WeightsError(f"the weights file {path} is damaged: its tensors do not fit its config")
    for name, variable in variables.items():
        variable.set_value(jax.device_put(tensors[name].astype(np.float32)))
    model.eval()
    return model


def read_tensors(path: Path, *, with_tensors: bool = True) -> tuple[dict[str, str], dict[str, np.ndarray]]:
    """The metadata and the tensors of any safetensors file."""
    try:
        with safe_open(path, "numpy") as file:
            names = file.keys() if with_tensors else ()
            return file.metadata() or {}, {name: file.get_tensor(name) for name in names}
    except FileNotFoundError:
        raise WeightsError(f"the weights file {path} does not exist") from None
    except (SafetensorError, OSError) as error:
        raise WeightsError(f"the weights file {path} is damaged: {error}") from error


def _require_version(path: Path, metadata: dict[str, str]) -> None:
    if metadata.get("format_version") != str(FORMAT_VERSION):
        raise WeightsError(
            f"the weights file {path} has format version {metadata.get('format_version')}; "
            f"this jaxface reads version {FORMAT_VERSION}"
        )


def _read(path: Path, kinds: tuple[type[M], ...]) -> tuple[type[M], dict[str, Any], dict[str, np.ndarray]]:
    metadata, tensors = read_tensors(path)
    _require_version(path, metadata)
    kind = next((kind for kind in kinds if kind.__name__ == metadata.get("kind")), None)
    if kind is None:
        raise WeightsError(f"the weights file {path} holds a {metadata.get('kind')}, not a {kinds[0].__name__}")
    if metadata.get("sha256") != _digest(metadata.get("config", ""), tensors):
        raise WeightsError(f"the weights file {path} is damaged: its checksum does not match")
    return kind, json.loads(metadata["config"]), tensors


def _variables(model: nnx.Module) -> dict[str, nnx.Variable]:
    nodes = nnx.iter_graph(model)
    return {".".join(map(str, path)): node for path, node in nodes if isinstance(node, nnx.Variable)}


def _digest(config: str, tensors: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256(config.encode())
    for name in sorted(tensors):
        digest.update(tensors[name].tobytes())
    return digest.hexdigest()


def _frozen(value: Any) -> Any:
    """JSON's lists as tuples: a config is static under `jit`, so it must be hashable."""
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
