"""Model-labelled targets: what a first network, a circle fit and the eye's geometry add to the sets' own labels."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from jaxface.models.eye_reader import BROW, IRIS, LIDS, EyeReader
from jaxface.runtime.batching import predict
from jaxface.training.tasks.eyes.edits import iris_radius
from jaxface.training.tasks.eyes.samples import plain_sample
from jaxface.training.tasks.eyes.tiles import TILE, TILE_MARGIN, Eye

_SURE = 0.93
_MIRROR = np.array([-1, 1])
_PROFILE = np.sin(np.radians(50))
"""Beyond this yaw the far iris is lost, and an eye that looks away is taken to follow the head."""


def readings(network: EyeReader, eyes: Sequence[Eye]) -> list[Eye]:
    """Each eye as the network sees it, with `shut` and `visible` as probabilities."""
    config = network.config
    read = predict(network, np.stack([plain_sample(eye, config)["image"] for eye in eyes]))
    scale = TILE * config.margin / TILE_MARGIN / config.size
    points = (read.points - (config.size - 1) / 2) * scale + (TILE - 1) / 2
    shut, visible = (0.5 + 0.5 * np.tanh(logit / 2) for logit in (read.shut_logit, read.visible_logit))
    rows = zip(eyes, points, scale * read.radius, shut, visible, read.gaze, strict=True)
    return [replace(eye, points=p, radius=r, shut=s, visible=v, gaze=g) for eye, p, r, s, v, g in rows]


def completed(eye: Eye, read: Eye) -> Eye:
    """A labelled eye, with what the network is sure of where the labels are silent."""
    if np.isnan(eye.visible) and not 1 - _SURE < read.visible < _SURE:
        eye = replace(eye, visible=round(read.visible))
    if eye.shut == 1 and not eye.weights[LIDS].any():
        return eye.with_points(LIDS, read.points[LIDS], 0)
    if eye.shut != 0 or eye.visible != 1:
        return eye
    if read.shut > 0.5 and eye.weights[LIDS].max() < 0.35:  # a blink in a set of open eyes
        return replace(eye, weights=0 * eye.weights, shut=np.nan, radius=np.nan, gaze=np.nan * eye.gaze)
    if eye.weights[IRIS]:  # a pupil is labelled to the nearest pixel at best
        return eye.with_points(IRIS, (eye.points[IRIS] + read.points[IRIS]) / 2, eye.weights[IRIS])
    radius = iris_radius(read)
    agreed = abs(radius / read.radius - 1) < 0.15
    eye = eye.with_points(IRIS, read.points[IRIS], 0.3 if agreed else 0.1)
    return replace(eye, radius=radius if agreed and np.hypot(*read.gaze) < 0.3 else np.nan)


def by_reading(eye: Eye, read: Eye) -> Eye | None:
    """An eye without any label, if the network is sure that it is shut or that it is open."""
    eye = replace(eye.with_points(BROW, eye.points[BROW], 0.3), shut=round(read.shut), visible=1.0)
    if read.shut > _SURE:
        return eye.with_points(LIDS, read.points[LIDS], 0)
    return eye.with_points(LIDS, read.points[LIDS], 0.2) if read.shut < 1 - _SURE else None


def same_irises(eyes: Sequence[Eye], people: Sequence[str]) -> list[Eye]:
    """Each radius, drawn toward the median of its person's."""
    radii, names = np.array([eye.radius for eye in eyes]), np.array(people)
    for person in set(names[np.isfinite(radii)]):
        usual = np.nanmedian(radii[names == person])
        radii[names == person] = (usual + radii[names == person].clip(0.92 * usual, 1.08 * usual)) / 2
    return [replace(eye, radius=radius) for eye, radius in zip(eyes, radii, strict=True)]


def iris_offset(pair: Sequence[Eye]) -> np.ndarray:
    """How far a face's irises lie from the middle of their corners, in the right eye's tile."""
    right, left = (eye.points[IRIS] - eye.points[LIDS][[0, 3]].mean(axis=0) for eye in pair)
    return (right + left * _MIRROR) / 2


def fit_eyeball(offsets: np.ndarray, gazes: np.ndarray, heads: np.ndarray) -> np.ndarray:
    """(3, 2): a, b and c of `offset = a gaze + b head + c`, for x and for y."""
    columns = [np.column_stack([gazes[:, axis], heads[:, axis], np.ones(len(gazes))]) for axis in range(2)]
    return np.stack([np.linalg.lstsq(known, offsets[:, axis])[0] for axis, known in enumerate(columns)], axis=1)


def with_gaze(pair: Sequence[Eye], read: Sequence[Eye], head: np.ndarray, eyeball: np.ndarray) -> list[Eye]:
    """A face's eyes with the gaze that their geometry gives, which reaches further than the sets' labels do.

    Half of all portraits look into the lens, so an angle within the geometry's own error is drawn toward 0.
    """
    seen = (read[0].gaze + read[1].gaze * _MIRROR) / 2
    gaze = (iris_offset(read) - eyeball[1] * head - eyeball[2]) / eyeball[0]
    gaze[1] = (gaze[1] + seen[1]) / 2  # the lids hide most of an iris's vertical place
    gaze = np.clip(gaze * np.clip((np.hypot(*gaze) - 0.08) / 0.2, 0, 1), -0.85, 0.85)
    if abs(head[0]) > _PROFILE:
        gaze = head if seen[0] * np.sign(head[0]) > 0.15 else np.nan * head
    elif not all(eye.shut == 0 and eye.visible == 1 for eye in pair):
        gaze = np.nan * head
    sides = zip(pair, (gaze, gaze * _MIRROR), strict=True)
    return [replace(eye, gaze=gaze) if np.isnan(eye.gaze[0]) and eye.shut != 1 else eye for eye, gaze in sides]
