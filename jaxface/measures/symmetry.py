"""Each side of a face, measured in millimetres."""

import math
import os
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from jaxface import ops
from jaxface.io.inputs import refuse_overwriting
from jaxface.io.photos import Photo, to_rgb
from jaxface.measures.facial_metrics import HEIGHTS, SIDED, SIDES, Levelled, level, movement, spans
from jaxface.measures.portraits import Portrait, Refusal, find_portrait
from jaxface.runtime.loading import Run
from jaxface.stages.model import Model
from jaxface.stages.presets import Folder

IRIS_MM = 11.77
"""The mean width of an adult's iris that Emotrics uses."""

_STEADY = [27, 28, 29, 36, 39, 42, 45]
"""The bridge of the nose and the eyes' corners, which move least with an expression."""

Cells = dict[str, float | None]


@dataclass(frozen=True)
class Scale:
    """At most one way to get millimetres. With none, the iris is 11.77 mm wide."""

    iris_mm: float | None = None
    pupil_distance_mm: float | None = None
    mm_per_pixel: float | None = None

    def __post_init__(self) -> None:
        given = {each.name: value for each in fields(self) if (value := getattr(self, each.name)) is not None}
        if len(given) > 1:
            raise ValueError(f"state one scale, got {' and '.join(given)}")
        limits = {"iris_mm": (5, 20), "pupil_distance_mm": (25, 100), "mm_per_pixel": (0.001, 5)}
        for name, value in given.items():
            if not limits[name][0] <= value <= limits[name][1]:
                raise ValueError(f"{name} must be from {limits[name][0]} to {limits[name][1]}, got {value}")


class Measured(NamedTuple):
    portrait: Portrait
    face: Levelled
    mm_per_pixel: float
    rest: "Measured | None"


def symmetry(
    photo: Photo,
    *,
    rest: Photo | None = None,
    iris_mm: float | None = None,
    pupil_distance_mm: float | None = None,
    mm_per_pixel: float | None = None,
    draw: str | os.PathLike[str] | None = None,
    model: Folder | Model = "fast",
    landmarks: Run = None,
) -> Cells:
    """Emotrics' measures (Guarin et al.) for each side of the one face in a frontal photo, by column name.

    Millimetres come from an iris 11.77 mm wide, unless one of `iris_mm`, `pupil_distance_mm` and `mm_per_pixel` is
    given. With a photo of the same person at `rest`, the change of each measure is added. `draw` names a file for a
    picture of each measure. A photo that cannot be measured raises `ValueError` with the reason. This grades nothing
    and diagnoses nothing.

    >>> measures = jaxface.symmetry(image.repeat(2, axis=0).repeat(2, axis=1), pupil_distance_mm=62)
    >>> abs(measures["commissure_excursion_left_mm"] - measures["commissure_excursion_right_mm"]) < 5
    True
    """
    scale, choices = Scale(iris_mm, pupil_distance_mm, mm_per_pixel), {"model": model, "landmarks": landmarks}
    if draw is not None:
        refuse_overwriting([Path(each) for each in (photo, rest) if isinstance(each, str | os.PathLike)], [Path(draw)])
    at_rest = None if rest is None else measure_named("the rest photo", rest, scale, None, choices)
    measured = measure_named("the photo", photo, scale, at_rest, choices)
    if draw is not None:
        from jaxface.measures.symmetry_picture import picture

        picture(_path_of(photo), measured).savefig(draw)
    return cells(measured)


def measure_named(role: str, photo: Photo, scale: Scale, rest: Measured | None, choices: Any) -> Measured:
    """`measure`, with a refusal that says which photo it is about."""
    pixels = to_rgb(photo)
    try:
        return measure(find_portrait(pixels, choices), scale, rest)
    except Refusal as error:
        raise Refusal(f"{role} {_path_of(photo)}".strip() + f" is refused: {error}") from None


def measure(portrait: Portrait, scale: Scale, rest: Measured | None = None) -> Measured:
    """With a rest photo, the scale comes from that, so that an error of the iris does not pass for a movement."""
    pupils = portrait.pupils
    if portrait.shut:
        if rest is None:
            eyes = f"the {portrait.shut[0]} eye is" if len(portrait.shut) == 1 else "both eyes are"
            raise Refusal(f"{eyes} shut, so a pupil is missing; a rest photo with both eyes open can stand in")
        pupils = _carried(rest.portrait, portrait)
    distance = float(np.linalg.norm(pupils[1] - pupils[0]))
    if scale.mm_per_pixel:
        mm_per_pixel = scale.mm_per_pixel
    elif rest:
        mm_per_pixel = float(np.ptp(rest.face.pupils[:, 0])) / distance
    elif scale.pupil_distance_mm:
        mm_per_pixel = scale.pupil_distance_mm / distance
    else:
        mm_per_pixel = (scale.iris_mm or IRIS_MM) / float(portrait.iris_radii.sum())
    return Measured(portrait, level(portrait.points, pupils, mm_per_pixel), mm_per_pixel, rest)


def columns(*, rest: bool) -> list[str]:
    """The keys of `cells`, in order."""
    names = [f"{name}_{side}_{unit}" for name, unit in SIDED.items() for side in (*SIDES, "diff")]
    names += [f"{name}_diff_mm" for name in HEIGHTS]
    moves = [*(f"commissure_movement_{side}_mm" for side in (*SIDES, "diff")), *map(change_of, names)]
    return ["yaw_deg", "pitch_deg", "mm_per_pixel", "pupil_distance_mm", *names, *(moves if rest else ())]


def change_of(column: str) -> str:
    name, unit = column.rsplit("_", 1)
    return f"{name}_change_{unit}"


def cells(measured: Measured) -> Cells:
    """A difference is left minus right, and a change is this photo minus the one at rest."""
    portrait, face, mm_per_pixel, rest = measured
    values = _values(measured)
    if rest:
        values |= {change_of(name): values[name] - value for name, value in _values(rest).items()}
        values |= _sided("commissure_movement", "mm", *(movement(face, rest.face, side).value for side in SIDES))
    values |= {"yaw_deg": portrait.yaw_deg, "pitch_deg": portrait.pitch_deg}
    values["pupil_distance_mm"] = float(np.ptp(face.pupils[:, 0]))
    rounded = {name: None if math.isnan(value) else round(float(value), 2) + 0.0 for name, value in values.items()}
    rounded["mm_per_pixel"] = round(mm_per_pixel, 5)
    return {name: rounded[name] for name in columns(rest=rest is not None)}


def _values(measured: Measured) -> dict[str, float]:
    right, left = sides = [{name: span.value for name, span in spans(measured.face, side).items()} for side in SIDES]
    for side in measured.portrait.shut:
        sides[SIDES.index(side)] |= {"mrd1": math.nan, "mrd2": math.nan}
    values = {f"{name}_diff_mm": left[name] - right[name] for name in HEIGHTS}
    for name, unit in SIDED.items():
        values |= _sided(name, unit, right[name], left[name])
    return values


def _sided(name: str, unit: str, right: float, left: float) -> dict[str, float]:
    return {f"{name}_right_{unit}": right, f"{name}_left_{unit}": left, f"{name}_diff_{unit}": left - right}


def _carried(rest: Portrait, portrait: Portrait) -> np.ndarray:
    """Where the pupils of the rest photo lie in the other."""
    motion = ops.fit_similarity(jnp.asarray(rest.points[_STEADY]), jnp.asarray(portrait.points[_STEADY]))
    return np.asarray(ops.transform_points(motion, jnp.asarray(rest.pupils)), float)


def _path_of(photo: Photo) -> str:
    return os.fspath(photo) if isinstance(photo, str | os.PathLike) else ""
