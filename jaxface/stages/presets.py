"""Models and stages as data: a JSON file that lists the stages, beside the weights files that it names.

In that file a stage is an object with its `kind` and its fields. A field that ends in `.safetensors` is a network,
and one that starts with `$` a fitted constant. Constants come from `constants.safetensors` and then from the networks'
own files, so a user's run brings along those that it was trained with.
"""

import dataclasses
import json
import os
import shutil
import tempfile
import typing
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from flax import nnx

from jaxface.forks import refuse_forked_process
from jaxface.models import storage
from jaxface.models.storage import FORMAT_VERSION, SHIPPED, WeightsError
from jaxface.stages import shipped
from jaxface.stages.calibration import Calibration
from jaxface.stages.model import Model

PRESETS = ("fast", "accurate")
LISTING, CONSTANTS = "model.json", "constants.safetensors"
AS_SHIPPED = "run.as_shipped"
"""A constant that marks a run's weights as the shipped ones, which training did not beat."""

Folder = str | os.PathLike[str]
Spec = dict[str, Any]

_KINDS: dict[str, Any] = {"Model": Model, "Calibration": Calibration}
_KINDS |= {name: getattr(shipped, name) for name in shipped.__all__}
_BEFORE_RUNS_HAD_CONSTANTS = SHIPPED / "constants-of-early-runs.safetensors"


@dataclasses.dataclass(frozen=True)
class Recipe:
    """A listing whose weights files are absolute paths, and the file of its constants."""

    spec: Spec
    constants: Path
    runs: tuple[tuple[str, Path], ...] = ()
    """The task and the first weights file of each run that was put in."""

    def files(self) -> list[Path]:
        return [self.constants, *_files(self.spec)]

    def build(self) -> Any:
        refuse_forked_process()
        constants = {name: value for file in self.files() for name, value in storage.read_constants(file).items()}
        for task, file in self.runs:
            own = storage.read_constants(file) or carried_by(task, _BEFORE_RUNS_HAD_CONSTANTS)
            constants |= (
                {"score.doubt_slope": 0.0} if "score.offset" in own else {}
            ) | own  # a score may lack this term
        return _build(self.spec, constants, ())


def read_recipe(model: Folder, runs: Mapping[str, Folder | None]) -> Recipe:
    """That of a preset or of a folder that `save` wrote, with the stages of `jaxface train`'s runs put in."""
    if not isinstance(model, str | os.PathLike) or not (model in PRESETS or Path(model, LISTING).is_file()):
        raise ValueError(
            f'model must be "fast" or "accurate", a Model, or a folder that jaxface.save wrote; got {model!r}'
        )
    listing = SHIPPED / f"{model}.json" if model in PRESETS else Path(model, LISTING).resolve()
    spec, used = _located(_read(listing)["content"], listing.parent), []
    for task, run in ((task, Path(run).resolve()) for task, run in runs.items() if run is not None):
        changes = _located(_read(SHIPPED / "runs.json")[task]["stages"], SHIPPED, run)
        fine = changes.get("refiners", {}).get("fine")
        if fine and "lids" in spec["refiners"] and _is_as_shipped(fine["network"]):
            changes["refiners"]["lids"] = spec["refiners"]["lids"]  # the eyes follow no other convention
        if dropped := [name for name in spec["refiners"] if name not in changes.get("refiners", [name])]:
            reason = "they would pull the points back toward the shipped ones"
            warnings.warn(
                f"with your own landmarks, {model} runs without its stages {', '.join(dropped)}: {reason}", stacklevel=4
            )
        spec = {**spec, **changes, "heads": {**spec["heads"], **changes.get("heads", {})}}
        used.append((task, next(file for file in _files(changes) if file.is_relative_to(run))))
    return Recipe(spec, listing.with_name(CONSTANTS), tuple(used))


def _is_as_shipped(file: Path) -> bool:
    return file.is_file() and AS_SHIPPED in storage.read_constants(file)


def carried_by(task: str, file: Path = SHIPPED / CONSTANTS) -> dict[str, float]:
    """The constants in `file` that a run of this task keeps with its weights."""
    groups = _read(SHIPPED / "runs.json")[task]["carries"]
    return {name: value for name, value in storage.read_constants(file).items() if name.partition(".")[0] in groups}


def save(model: Any, folder: Folder) -> None:
    """Write a `Model`, or one stage, into a folder that is new or holds an earlier one. Weights are kept in float32.

    `load`, `analyze` and the command's `--model` take a saved model's folder; `load_stage` takes a stage's. A file
    holds no code, so only jaxface's own kinds of stage can be saved: add a function of your own again after loading.

    >>> jaxface.save(model.only("pose"), "pose-only")
    >>> list(jaxface.load("pose-only").heads)
    ['pose']
    """
    folder, networks, constants = Path(folder), {}, {}
    content = describe(model, "", networks, constants)
    if not isinstance(content, dict) or "kind" not in content:
        raise ValueError(f"expected a Model or a stage, such as model.refiners['fine']; got {type(model).__name__}")
    if folder.exists() and not (folder / LISTING).exists() and any(folder.iterdir()):
        raise ValueError(f"{folder} holds other files; save into a new or empty folder")
    folder.absolute().parent.mkdir(parents=True, exist_ok=True)
    # Whatever goes wrong while writing, an earlier save stays whole.
    with tempfile.TemporaryDirectory(dir=folder.absolute().parent, prefix=".jaxface-") as temporary:
        for name, network in networks.items():
            storage.save_model(network, Path(temporary, name), dtype=np.float32)
        storage.save_constants(constants, Path(temporary, CONSTANTS))
        Path(temporary, LISTING).write_text(
            json.dumps({"format_version": FORMAT_VERSION, "content": content}, indent=2)
        )
        folder.mkdir(exist_ok=True)
        for name in (*networks, CONSTANTS, LISTING):
            shutil.move(Path(temporary, name), folder / name)


def load_stage(folder: Folder) -> Any:
    """The stage that `save` wrote, for `Model.with_detector`, `with_refiner` or `with_head`.

    >>> jaxface.save(model.refiners["lips"], "my-lips")
    >>> again = model.with_refiner("lips", jaxface.load_stage("my-lips"))
    """
    return read_recipe(Path(folder), {}).build()


def describe(part: Any, name: str, networks: dict[str, Any], constants: dict[str, float]) -> Any:
    """A part's entry in a listing. `networks` and `constants` receive what that entry refers to."""
    if isinstance(part, nnx.Module) and type(part).__module__.startswith("jaxface."):
        networks[file := f"{len(networks)}-{type(part).__name__}.safetensors"] = part
        return file
    if isinstance(part, float):
        constants[name] = part
        return f"${name}"
    if part is None or isinstance(part, int | str):
        return part
    if isinstance(part, Mapping):
        return {key: describe(value, f"{name}.{key}".lstrip("."), networks, constants) for key, value in part.items()}
    if _KINDS.get(type(part).__name__) is not type(part):
        advice = "leave it out, and add it again after loading"
        raise ValueError(f"{name or 'the stage'} is your own code or declaration, which a file cannot hold: {advice}")
    entry = {"kind": type(part).__name__}
    for field in dataclasses.fields(typing.cast(Any, part)):
        # A constant that runs carry keeps its name, so that a run's replaces a saved model's too.
        inner = field.metadata.get("stored_as", f"{name}.{field.name}".lstrip("."))
        entry[field.name] = describe(getattr(part, field.name), inner, networks, constants)
    return entry


def _read(listing: Path) -> Spec:
    try:
        content = json.loads(listing.read_bytes())
    except ValueError as error:
        raise WeightsError(f"{listing} is damaged: {error}") from error
    if (version := content.get("format_version")) != FORMAT_VERSION:
        raise WeightsError(f"{listing} has format version {version}; this jaxface reads version {FORMAT_VERSION}")
    return content


def _located(entry: Any, folder: Path, run: Path | None = None) -> Any:
    if isinstance(entry, dict):
        return {name: _located(value, folder, run) for name, value in entry.items()}
    if not (isinstance(entry, str) and entry.endswith(".safetensors")):
        return entry
    return run / entry.removeprefix("RUN/") if run and entry.startswith("RUN/") else folder / entry


def _files(entry: Any) -> Iterator[Path]:
    if isinstance(entry, Path):
        yield entry
    for value in entry.values() if isinstance(entry, dict) else ():
        yield from _files(value)


def _build(entry: Any, constants: Mapping[str, float], annotation: Any) -> Any:
    """A field's annotation tells which kinds of network its file may hold."""
    if isinstance(entry, Path):
        kinds = typing.get_args(annotation) or (annotation,)
        return storage.load_model(tuple(kind for kind in kinds if issubclass(kind, nnx.Module)), entry)
    if isinstance(entry, str) and entry.startswith("$"):
        if entry[1:] not in constants:
            raise WeightsError(f"none of the model's weights files holds the constant {entry[1:]}")
        return constants[entry[1:]]
    if not isinstance(entry, dict):
        return entry
    if not isinstance(entry.get("kind"), str):
        return {name: _build(value, constants, ()) for name, value in entry.items()}
    if (kind := _KINDS.get(entry["kind"])) is None:
        raise WeightsError(f"this jaxface has no stage of the kind {entry['kind']!r}")
    types = {field.name: field.type for field in dataclasses.fields(kind)}
    return kind(**{name: _build(entry[name], constants, types[name]) for name in types if name in entry})
