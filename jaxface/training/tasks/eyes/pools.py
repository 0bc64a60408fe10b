"""The pools of eyes that batches are drawn from."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from jaxface.models.eye_reader import IRIS, LIDS, EyeReader
from jaxface.training.tasks.eyes import edits, labels, taught
from jaxface.training.tasks.eyes.labels import Found
from jaxface.training.tasks.eyes.tiles import SIDE, Eye

Pools = dict[str, list[Eye]]


def labelled(sets: Mapping[str, Found]) -> Pools:
    """Two eyes for each face of each set, the right one first."""
    rules = {
        "300w": labels.by_points,
        "300w_lp": lambda found: labels.by_points(found, 0.3),
        "wflw98": labels.by_other_points,
        "merl_rav": labels.by_other_points,
        "cew": labels.as_shut,
        "cew_open": labels.as_open,
        "muct": labels.as_open,
        "columbia": labels.as_open,
    }
    return {name: rule(sets[name]) for name, rule in rules.items() if name in sets}


def taught_by(network: EyeReader, sets: Mapping[str, Found]) -> Pools:
    """`labelled`, completed by a first network. Every face must have a pose."""
    pools = labelled(sets)
    read = {name: taught.readings(network, [eye for _, pair in found for eye in pair]) for name, found in sets.items()}
    pools = {name: list(map(taught.completed, eyes, read[name])) for name, eyes in pools.items()}
    studios = [name for name in ("columbia", "muct") if name in sets]
    for name in studios:
        pools[name] = taught.same_irises(pools[name], [face.group for face, pair in sets[name] for _ in pair])
    unlabelled = [eye for _, pair in sets["ravdess"] for eye in pair]
    pools["ravdess"] = [eye for eye in map(taught.by_reading, unlabelled, read["ravdess"]) if eye]

    def heads(name: str) -> np.ndarray:
        return np.array([pair[0].turn(labels.direction(*np.asarray(face.pose_deg)[:2])) for face, pair in sets[name]])

    known = (*studios, "300w")
    offsets = np.array([taught.iris_offset(pair) for name in known for pair in _pairs(read[name])])
    gazes = np.array([eye.gaze for name in known for eye in pools[name][::2]])
    rows = np.isfinite(gazes[:, 0])
    eyeball = taught.fit_eyeball(offsets[rows], gazes[rows], np.concatenate([heads(name) for name in known])[rows])
    for name in ("300w", "merl_rav"):
        faces = zip(_pairs(pools[name]), _pairs(read[name]), heads(name), strict=True)
        pools[name] = [eye for face in faces for eye in taught.with_gaze(*face, eyeball)]
    # Without these, the network learns that a portrait looks into the lens wherever its irises are.
    rng = np.random.default_rng(0)
    ahead = [eye for eye in pools["300w"] * 4 + pools["merl_rav"] if np.hypot(*eye.gaze) < 0.05 and eye.weights[IRIS]]
    pools["turned"] = [edits.turn_eyeball(eye, rng.uniform(-2.6, 2.6), eyeball[0, 0]) for eye in ahead]
    return pools


def with_edits(pools: Pools, count: int, seed: int) -> Pools:
    """Adds the rare kinds of eye as pools of their own, and `count` eyes of each kind of edit."""
    rng, pools = np.random.default_rng(seed), dict(pools)

    def some(eyes: Sequence[Eye], share: float) -> list[Eye]:
        return [eyes[index] for index in rng.integers(len(eyes), size=round(share * count))]

    def clear(name: str) -> list[Eye]:
        wide = (eye for eye in pools.get(name, ()) if np.ptp(eye.points[LIDS, 0]) > 0.13 * SIDE)
        return [eye for eye in wide if eye.aspect > 0.22 and eye.shut == 0 and eye.visible != 0]

    sharp, rough, studio = clear("300w"), clear("merl_rav"), clear("muct") + clear("columbia")
    placed = [eye for name in ("300w", "wflw98", "merl_rav") for eye in pools[name] if eye.weights[LIDS].min() > 0.5]
    pools["narrow"] = [eye for eye in placed if eye.aspect < 0.18 and eye.visible != 0]
    pools["narrow"] += [eye for eye in pools.get("ravdess", ()) if eye.shut == 1]
    pools["hidden"] = [eye for eye in pools["merl_rav"] + pools["300w"] if eye.visible == 0 and eye.weights[LIDS].any()]
    pools["looking"] = [eye for eye in pools["300w"] if np.hypot(*eye.gaze) > 0.25 or not eye.gaze.any()]
    shut = [eye for eye in pools["narrow"] + pools["cew"] if eye.shut == 1 and eye.visible != 0]
    hosts, donors = (
        some(sharp + rough + studio, 0.7) + some(pools["cew"], 0.3),
        some(shut, 0.7) + some(sharp + rough, 0.3),
    )
    pools["pasted"] = [edits.paste_eye(rng, host, donor) for host, donor in zip(hosts, donors, strict=True)]
    opened = some(sharp, 0.5) + some(rough, 0.2) + some(studio, 0.3)
    pools["lowered"] = [edits.lower_lid(eye, min(1, rng.uniform(0.1, 1.15))) for eye in opened]
    pools["drawn"] = [edits.draw_iris(rng, eye) for eye in opened]
    # The circle fit reads a blurred edge a little short, as the drawn irises show.
    short = np.nanmedian([edits.iris_radius(eye) / eye.radius for eye in pools["drawn"][:1000]])
    fitted = pools.keys() - {"drawn"}
    return pools | {name: [replace(eye, radius=eye.radius / short) for eye in pools[name]] for name in fitted}


def _pairs(eyes: Sequence[Eye]) -> list[tuple[Eye, Eye]]:
    return list(zip(eyes[::2], eyes[1::2], strict=True))
