"""Things to paste before a mouth. Each is drawn on a square of one face's side, with the mouth at its centre."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike

from jaxface.training import augment

SIZE = 64
_CENTRE = np.full(2, (SIZE - 1) / 2)
_ROWS, _COLUMNS = (np.mgrid[:SIZE, :SIZE].astype(np.float32) - (SIZE - 1) / 2) / SIZE
_CLOTHS = np.array([[150, 195, 220], [230, 232, 235], [28, 28, 32], [110, 175, 165], [70, 110, 170]])


class Cover(NamedTuple):
    colours: np.ndarray
    """(SIZE, SIZE, 3) floats from 0 to 255."""
    outline: np.ndarray
    """(SIZE, SIZE) uint8: 255 inside."""


class Materials(NamedTuple):
    scrap: np.ndarray
    """A square of some photo, without a face."""
    skin: np.ndarray
    """The colour of the face."""
    thing: np.ndarray
    """Another face's real cover, at the centre of a square."""


def cut_scrap(rng: np.random.Generator, scraps: Sequence[np.ndarray]) -> np.ndarray:
    matrix = augment.view_matrix(_CENTRE, SIZE * rng.uniform(0.5, 1.3), rng.uniform(0, 2 * np.pi), SIZE)
    return augment.warp(scraps[int(rng.integers(len(scraps)))], matrix, SIZE, border=cv2.BORDER_REFLECT).astype(
        np.float32
    )


def mask(rng: np.random.Generator, materials: Materials) -> Cover:
    """A surgical or cloth mask, or a scarf, over the nose or below it."""
    outline, top, half = _blank(), rng.uniform(-0.42, -0.1), rng.uniform(0.3, 0.55)
    cheeks, chin = top + rng.uniform(0, 0.16), rng.uniform(0.2, 0.5)
    corners = [(0, top), (half, cheeks), (0.9 * half, 0.5 * chin), (0.4 * half, chin)]
    corners = np.array(corners + [(-x, y) for x, y in corners[:0:-1]]) + rng.normal(0, 0.02, (7, 2))
    cv2.fillPoly(outline, [np.round(_CENTRE + SIZE * corners).astype(np.int32)], (255,), cv2.LINE_AA)
    cloth = _CLOTHS[rng.integers(len(_CLOTHS))] * rng.uniform(0.7, 1.1) + rng.normal(0, 8, 3)
    colours = _paint(rng, materials, cloth if rng.random() < 0.7 else _any_colour(rng))
    wave = (_ROWS + rng.normal(0, 0.5) * _COLUMNS**2 + rng.normal(0, 0.1) * _COLUMNS) / rng.uniform(0.07, 0.25)
    pleats = 1 - rng.exponential(0.12) * ((wave + rng.random()) % 1) ** 3
    seam = 1 - rng.exponential(0.08) * np.tanh(30 * (_COLUMNS - rng.normal(0, 0.08)))
    return Cover(colours * (pleats * seam * _roundness(outline, 5))[..., None] + _shine(rng, 15), outline)


def hand(rng: np.random.Generator, materials: Materials) -> Cover:
    """Flat, spread or a fist, from below or from a side."""
    outline, shade = _blank(), np.full((SIZE, SIZE), 170, np.uint8)
    turn, width, crease = rng.normal(0, 1.1), rng.uniform(0.095, 0.15), rng.uniform(70, 200)
    reach = rng.uniform(0.12, 0.22) if rng.random() < 0.35 else rng.uniform(0.35, 0.6)
    knuckles, spread = _direction(turn) * -rng.uniform(-0.2, 0.9) * reach, rng.exponential(0.07)

    def limb(start: np.ndarray, end: np.ndarray, thickness: float) -> None:
        light, offset = rng.uniform(215, 255), rng.normal(0, 0.06 * thickness, 2)
        _stroke(outline, start, end, thickness, 255)
        for share, value in ((1, crease), (0.75, 0.3 * crease + 0.7 * light), (0.4, light)):
            _stroke(shade, start + offset * (1 - share), end + offset * (1 - share), share * thickness, value)

    limb(knuckles - 1.6 * width * _direction(turn), knuckles - _direction(turn + rng.normal(0, 0.3)), 4 * width)
    for place in rng.permutation([-1.5, -0.5, 0.5, 1.5]):
        angle, length = turn + spread * place + rng.normal(0, 0.05), reach * rng.uniform(0.75, 1.05)
        root = knuckles + 0.92 * place * width * _direction(turn + np.pi / 2)
        joint = root + 0.55 * length * _direction(angle)
        limb(joint, joint + 0.45 * length * _direction(angle + rng.normal(0, 0.25)), 0.9 * width)
        limb(root, joint, width)
    skin = materials.skin * rng.uniform(0.8, 1.3) * np.exp(rng.normal(0, 0.035, 3))
    grain = _grain(materials.scrap, rng.uniform(0.1, 0.6))
    return Cover(_tinted(grain * cv2.GaussianBlur(shade, (0, 0), 0.5) / np.float32(235), skin), outline)


def pacifier(rng: np.random.Generator, materials: Materials) -> Cover:
    """A shield with a knob and a ring."""
    outline, axes = _blank(), rng.uniform([0.3, 0.2], [0.52, 0.34])
    _oval(outline, (0, 0), axes, (255,))
    colours = _tinted(_grain(materials.scrap, 0.3) * _roundness(outline, 2), _any_colour(rng))
    for side in (-1, 1):
        hole = (materials.skin * rng.uniform(0.4, 1)).tolist()
        _oval(colours, (side * 0.33 * axes[0], 0), rng.uniform(0.01, 0.08, 2), hole)
    knob, colour = rng.normal(0, 0.025, 2), _any_colour(rng)
    _oval(colours, knob + 0.012, np.full(2, side := rng.uniform(0.12, 0.22)), (0.5 * colour).tolist())
    _oval(colours, knob, np.full(2, 0.85 * side), colour.tolist())
    if rng.random() < 0.6:
        ring = knob + np.array([0, rng.uniform(0.03, 0.12)]), rng.uniform(0.15, 0.27, 2)
        _oval(colours, *ring, _any_colour(rng).tolist(), thickness=2)
        _oval(outline, *ring, (255,), thickness=2)
    return Cover(colours, outline)


def held(rng: np.random.Generator, materials: Materials) -> Cover:
    """A microphone, a bottle or a cup: a round end at the mouth, and a shaft that leaves it."""
    outline, width, away = _blank(), rng.uniform(0.2, 0.5), -_direction(rng.normal(0, 0.8))
    _stroke(outline, 0.4 * width * away, away, width * rng.uniform(0.4, 1), 255)
    _oval(outline, (0, 0), (width, width * rng.uniform(0.6, 1.1)), (255,))
    colour = np.full(3, rng.uniform(10, 110)) if rng.random() < 0.4 else _any_colour(rng)
    return Cover(_paint(rng, materials, colour) * _roundness(outline, 3)[..., None] + _shine(rng, 35), outline)


def anything(rng: np.random.Generator, materials: Materials) -> Cover:
    """A scrap of another picture with a ragged or straight edge, in its own colours or the face's."""
    outline, count = _blank(), rng.integers(4, 12)
    turns = 2 * np.pi * (np.arange(count) + rng.uniform(0, 0.6, count) + rng.random()) / count
    radii = rng.uniform(0.16, 0.5) * rng.uniform(0.75, 1.25, count)
    corners = radii[:, None] * np.column_stack([np.cos(turns), np.sin(turns)])
    corners[:, 1] = np.maximum(corners[:, 1], rng.uniform(-0.3, -0.1))
    cv2.fillPoly(outline, [np.round(_CENTRE + SIZE * corners).astype(np.int32)], (255,), cv2.LINE_AA)
    like_skin = _tinted(_grain(materials.scrap, rng.uniform(0.3, 1)), materials.skin * rng.uniform(0.7, 1.2))
    return Cover(like_skin if rng.random() < 0.4 else materials.scrap, outline)


def borrowed(rng: np.random.Generator, materials: Materials) -> Cover:
    """What covers another mouth, turned and scaled, so that the few real hands come before many faces."""
    outline = _blank()
    _oval(outline, (0, 0.05), rng.uniform([0.35, 0.3], [0.7, 0.5]), (255,))
    matrix = augment.view_matrix(
        _CENTRE, SIZE * rng.uniform(0.7, 1.2), rng.normal(0, 0.8), SIZE, mirror=rng.random() < 0.5
    )
    thing = augment.warp(materials.thing, matrix, SIZE, border=cv2.BORDER_REFLECT)
    return Cover(thing.astype(np.float32), cv2.blur(outline, (4, 4)).astype(np.uint8))


KINDS: list[Callable[[np.random.Generator, Materials], Cover]] = [mask, hand, pacifier, held, anything, borrowed]
SHARES = [0.13, 0.27, 0.06, 0.14, 0.2, 0.2]


def tongue(rng: np.random.Generator, materials: Materials) -> Cover:
    """Not a cover but a part of the mouth, which few photos show. It hangs from the centre."""
    outline, (width, length) = _blank(), rng.uniform([0.16, 0.09], [0.27, 0.27])
    _oval(outline, (0, 0.1 * length), (width, 1.8 * length), (255,))
    outline[: SIZE // 2] = 0
    root = 1 - rng.uniform(0.3, 0.8) * np.exp(-np.abs(_ROWS) / 0.035)
    groove = 1 - rng.uniform(0, 0.2) * np.exp(-np.abs(_COLUMNS) / 0.02)
    colour = materials.skin * (1 - rng.uniform(0.1, 0.35) * np.array([0, 1, 0.5])) * rng.uniform(0.85, 1.25)
    return Cover(_tinted(_grain(materials.scrap, 0.15) * root * groove * _roundness(outline, 1), colour), outline)


def paste(
    rng: np.random.Generator, image: np.ndarray, cover: Cover, shift: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """`image` behind the cover and its shadow, and how opaque each pixel's cover is. `shift` is in faces' sides."""
    matrix = augment.view_matrix(_CENTRE - SIZE * shift, SIZE, rng.normal(0, 0.12), SIZE)
    layers = cv2.merge([cover.colours.astype(np.float32), cover.outline / np.float32(255)])
    layers = augment.warp(layers, matrix, SIZE, border=cv2.BORDER_REPLICATE)
    layers = cv2.GaussianBlur(layers, (5, 5), rng.uniform(0.2, 0.8))
    opacity = np.ascontiguousarray(layers[..., 3])
    shadow = 1 - rng.uniform(0, 0.6) * cv2.blur(opacity, (7, 7))
    pasted = cv2.blendLinear(layers[..., :3].copy(), image * shadow[..., None], opacity, 1 - opacity)
    return np.clip(pasted, 0, 255).astype(np.uint8), opacity


def _blank() -> np.ndarray:
    return np.zeros((SIZE, SIZE), np.uint8)


def _direction(turn: float) -> np.ndarray:
    """Upward at zero."""
    return np.array([np.sin(turn), -np.cos(turn)])


def _stroke(image: np.ndarray, start: np.ndarray, end: np.ndarray, width: float, value: float) -> None:
    ends = ((4 * (_CENTRE + SIZE * point)).astype(int).tolist() for point in (start, end))
    cv2.line(image, next(ends), next(ends), (value,), max(1, round(SIZE * width)), cv2.LINE_AA, 2)


def _oval(image: np.ndarray, centre: ArrayLike, axes: ArrayLike, colour: Sequence[float], thickness: int = -1) -> None:
    (x, y), (width, height) = _CENTRE + SIZE * np.asarray(centre), SIZE * np.asarray(axes)
    cv2.ellipse(image, ((x, y), (width, height), 0), colour, thickness, cv2.LINE_AA)


def _any_colour(rng: np.random.Generator) -> np.ndarray:
    return np.clip(rng.uniform(30, 240) + rng.normal(0, 45, 3), 5, 255)


def _roundness(outline: np.ndarray, radius: int) -> np.ndarray:
    """Darker toward the edge, as a solid is."""
    return 0.4 + 0.6 / 255 * cv2.blur(outline, (2 * radius + 1,) * 2).astype(np.float32)


def _shine(rng: np.random.Generator, strength: float) -> np.ndarray:
    """A highlight near the centre."""
    (x, y), (wide, high) = rng.normal(0, 0.06, 2).tolist(), rng.uniform(0.03, [0.18, 0.1]).tolist()
    return rng.exponential(strength) * np.exp(-(((_COLUMNS - x) / wide) ** 2) - ((_ROWS - y) / high) ** 2)[..., None]


def _grain(scrap: np.ndarray, strength: float) -> np.ndarray:
    """A real picture's light and shade, around 1."""
    grey = cv2.cvtColor(scrap, cv2.COLOR_RGB2GRAY) + 30
    return 1 + strength * (grey / grey.mean() - 1)


def _tinted(shade: np.ndarray, colour: np.ndarray) -> np.ndarray:
    return cv2.merge([shade * value for value in colour.tolist()])


def _paint(rng: np.random.Generator, materials: Materials, colour: np.ndarray) -> np.ndarray:
    """Plain, or printed with the scrap."""
    return materials.scrap if rng.random() < 0.25 else _tinted(_grain(materials.scrap, rng.uniform(0.05, 0.5)), colour)
