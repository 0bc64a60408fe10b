"""From a caller's choices to a `Model`, and to the `Analyzer` that runs it."""

import functools
import os
import threading
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxface.forks import refuse_forked_process
from jaxface.io.photos import Photo, to_rgb
from jaxface.models.personal_shape import PersonalShape
from jaxface.models.storage import SHIPPED, load_model
from jaxface.runtime.analyzer import Analyzer
from jaxface.runtime.hardware import current_hardware
from jaxface.runtime.neutral import blendshape_head, is_auto, refuse_auto, with_resting_face
from jaxface.stages.faces import Faces
from jaxface.stages.fingerprint import fingerprint_of
from jaxface.stages.model import Model
from jaxface.stages.presets import PRESETS, Folder, Recipe, read_recipe
from jaxface.stages.pytrees import inside_jit, is_traced
from jaxface.stages.shipped import PoseHead

Run = Folder | None
"""The folder that `jaxface train` wrote, or None for the model's own stage."""
Names = str | Iterable[str]
"""Several names, or one text with commas between them."""

_MOST_TURN_DEG = {"frontal": (20, 15), "neutral": (30, 30)}
"""The yaw and the pitch."""
_KEPT = 6
_NOT_TRACED = "analyze runs on the host and cannot be traced; under jit or grad call the model itself"


def load(
    model: Folder = "fast",
    *,
    max_faces: int | None = None,
    min_face: float | None = None,
    detector: Run = None,
    landmarks: Run = None,
    expression: Run = None,
    frontal: Photo | None = None,
    neutral: Photo | None = None,
) -> Model:
    """The shipped `"fast"` or `"accurate"` model, or the one that `save` wrote into a folder.

    `max_faces` sets the slots of `model(image)`, 8 unless the model was saved with others. `min_face` is the smallest
    face to look for, in pixels. `detector`, `landmarks` and `expression` each name a run of `jaxface train` to use in
    place of that stage. `frontal` is a photo of one person, against whose 3D shape every face's pose is then measured.
    `neutral` is a photo of one person's resting face, from which every face's blendshapes are then measured.

    >>> jaxface.load(max_faces=1).max_faces
    1
    """
    if isinstance(model, Model):
        raise ValueError("load takes a name or a folder; change a Model with its with_ methods or dataclasses.replace")
    refuse_auto(neutral)
    # Not an analyzer's weights: the caller may change these, or be inside a trace.
    recipe = read_recipe(model, {"detector": detector, "landmarks": landmarks, "expression": expression})
    loaded = _model_from(recipe)
    loaded = loaded if max_faces is None else replace(loaded, max_faces=max_faces)
    loaded = loaded if min_face is None else replace(loaded, min_face=float(min_face))
    if frontal is None and neutral is None:
        return loaded
    return _for_person(loaded, get_analyzer(model, detector, landmarks, expression), frontal, neutral)


def get_analyzer(
    model: Folder | Model = "fast",
    detector: Run = None,
    landmarks: Run = None,
    expression: Run = None,
    frontal: Photo | None = None,
    neutral: Photo | None = None,
    *,
    outputs: Names | None = None,
    min_score: float | None = None,
    min_face: float | None = None,
) -> Analyzer:
    """The analyzer for these choices. It is kept for as long as their weights and their code stay the same."""
    refuse_forked_process()
    if inside_jit():
        raise ValueError(_NOT_TRACED)
    runs = {"detector": detector, "landmarks": landmarks, "expression": expression}
    if isinstance(model, str) and model in PRESETS and all(run is None for run in runs.values()):
        analyzer = _kept(model, lambda: Analyzer(load(model), from_files=True))  # shipped files do not change
    elif not isinstance(model, Model):
        analyzer = _from_files(read_recipe(model, runs))
    elif given := [task for task, run in runs.items() if run is not None]:
        raise ValueError(f"{given[0]}= goes with a model's name; for a Model, give it to jaxface.load")
    else:
        analyzer = _in_memory(model)
    varied = _varied(analyzer, outputs, min_score=min_score, min_face=min_face)
    if frontal is None and neutral is None:
        return varied
    if auto := is_auto(neutral):
        blendshape_head(varied.model)
    personal = varied.running(_for_person(varied.model, analyzer, frontal, None if auto else neutral))
    personal.neutral_from_tracks = auto
    return personal


def personal_shape(
    frontal: Photo, *, model: Folder | Model = "fast", detector: Run = None, landmarks: Run = None
) -> np.ndarray:
    """The 68 points in 3D (68, 3) of the one person in a frontal photo, with a neutral expression.

    x is to the image's right, y up and z toward the viewer, in the centimetres of an average head: a photo
    shows no true size. The depth is a statistical guess.

    >>> jaxface.personal_shape(image).shape
    (68, 3)
    """
    points = _one_face(get_analyzer(model, detector, landmarks), frontal, "frontal").landmarks[0]
    return np.asarray(_shape(load_personal_shape(), points))


@functools.cache
def load_personal_shape() -> PersonalShape:
    return load_model(PersonalShape, SHIPPED / "personal-shape.safetensors")


_shape, _fitted = jax.jit(PersonalShape.__call__), jax.jit(PersonalShape.fitted)


def _for_person(model: Model, analyzer: Analyzer, frontal: Photo | None, neutral: Photo | None) -> Model:
    if frontal is not None:
        model = _with_own_shape(model, analyzer, frontal)
    if neutral is not None:
        if frontal is not None:  # the resting face must be seen under the same pose as the others
            analyzer = analyzer.running(_with_own_shape(analyzer.model, analyzer, frontal))
        model = with_resting_face(model, analyzer, _one_face(analyzer, neutral, "neutral"))
    return model


def _with_own_shape(model: Model, analyzer: Analyzer, frontal: Photo) -> Model:
    if not isinstance(head := model.heads.get("pose"), PoseHead):
        raise ValueError("a frontal photo needs a model with the shipped pose head")
    return model.with_head(
        "pose",
        PoseHead(_fitted(load_personal_shape(), head.network, _one_face(analyzer, frontal, "frontal").landmarks[0])),
    )


def _one_face(analyzer: Analyzer, photo: Photo, purpose: str) -> Faces:
    most_yaw, most_pitch = _MOST_TURN_DEG[purpose]
    name = f"the {purpose} photo" + (f" {photo}" if isinstance(photo, str | os.PathLike) else "")
    [faces] = analyzer([to_rgb(photo)])
    if len(faces) != 1:
        raise ValueError(f"{name} must show exactly one face; it shows {len(faces)}")
    yaw, pitch, _ = faces[0].pose
    if abs(yaw) > most_yaw or abs(pitch) > most_pitch:
        raise ValueError(
            f"{name} is not frontal: its yaw is {yaw:.0f} and its pitch {pitch:.0f} degrees, "
            f"and they must be within {most_yaw} and {most_pitch}"
        )
    return faces


def _model_from(recipe: Recipe) -> Model:
    if not isinstance(model := recipe.build(), Model):
        raise ValueError(f"{recipe.constants.parent} holds one stage, not a model; jaxface.load_stage reads it")
    return model


_analyzers: dict[Any, Analyzer] = {}
_lock = threading.RLock()


def _from_files(recipe: Recipe) -> Analyzer:
    """The files' times are part of the key, so that a model that is still training is not served stale."""
    key = repr(recipe), tuple(_written(file) for file in recipe.files())
    return _kept(key, lambda: Analyzer(_model_from(recipe), from_files=True))


def _in_memory(model: Model) -> Analyzer:
    """It runs a copy, which later edits do not reach. JAX's arrays cannot change, so their identity tells them."""
    leaves, structure = jax.tree.flatten(model)
    if (version := fingerprint_of(leaves, structure)) is None or is_traced(leaves):
        raise ValueError(_NOT_TRACED)
    key = (
        structure,
        version,
        tuple(id(x) if isinstance(x, jax.Array) else (np.shape(x), np.asarray(x).tobytes()) for x in leaves),
    )

    def copy() -> Model:
        return jax.tree.unflatten(structure, [x if isinstance(x, jax.Array) else jnp.array(x) for x in leaves])

    return _kept(key, lambda: Analyzer(copy(), version))


def _varied(analyzer: Analyzer, outputs: Names | None, **limits: float | None) -> Analyzer:
    """The limits are no part of the compiled code, so others compile nothing."""
    model = analyzer.model if outputs is None else analyzer.model.only(*_heads_named(outputs, analyzer.model))
    model = replace(model, **{name: float(value) for name, value in limits.items() if value is not None})
    key, own = ((tuple(each.heads), each.min_score, each.min_face) for each in (model, analyzer.model))
    return analyzer if key == own else _kept((analyzer, key), lambda: analyzer.running(model))


def _heads_named(outputs: Names, model: Model) -> list[str]:
    """In any letter case. Boxes and landmarks are always measured, and may be named."""
    names = [name.strip() for name in (outputs.split(",") if isinstance(outputs, str) else outputs)]
    known = {"boxes": None, "landmarks": None} | {head.casefold(): head for head in model.heads}
    if unknown := [name for name in names if name and name.casefold() not in known]:
        raise ValueError(f"there is no output {unknown[0]!r}; the model has {', '.join(known)}")
    return [head for name in names if (head := name if name in model.heads else known.get(name.casefold()))]


def _kept(key: Any, make: Callable[[], Analyzer]) -> Analyzer:
    key = key, current_hardware().devices
    with _lock:
        known = _analyzers.pop(key, None)
        _analyzers[key] = analyzer = make() if known is None or known.outdated else known
        if len(_analyzers) > _KEPT:
            del _analyzers[next(iter(_analyzers))]
        return analyzer


def _written(file: Path) -> int | None:
    return file.stat().st_mtime_ns if file.exists() else None
