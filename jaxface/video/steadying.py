"""One frame's landmarks, steadied by those of the frames around it.

Each pair of frames, one before and one after, says where the points would be if they moved evenly. That cancels
steady motion, so nothing lags. The points go toward that place if it is about as near as noise explains. The head's
shift, its turn and each part's own motion are judged apart: a shaking camera does not stop the shape from being
steadied, and a blink or a word does not shake the other parts. Points are complex here, so a turn is a product.
"""

import numpy as np

REACH_S, REACH_FRAMES = 0.21, 6
"""Frames further away than either are not used."""
_SPREAD_S = 0.1

_PART_SIZES = np.array([17, 10, 9, 6, 6, 20])
"""Jaw, brows, nose, each eye and mouth."""
_PART_OF = np.repeat(np.arange(len(_PART_SIZES)), _PART_SIZES)
_FIRMNESS = np.array([0.1, 1, 1, 1, 1, 0.1])[_PART_OF]
"""Each point's say in how the head has moved."""
_FIRMNESS /= _FIRMNESS.sum()
_KIND_OF = np.r_[_PART_OF, 6, np.full(68, 7)]
"""A frame's motion is a row of each point's own, the head's shift, and what its turn does to each point."""
_KIND_MEANS = np.eye(8)[_KIND_OF] * np.r_[1 / _PART_SIZES[_PART_OF], 1, _FIRMNESS][:, None]

_KNEES = np.array([0.015, 0.005, 0.009, 0.0026, 0.0026, 0.0045, 0.0026, 0.0026])
"""How far off a pair may be before it counts for half, as a share of the face's side: for each part, then for the
head's shift and turn. It is least for what really moves fast."""
_FAR_KNEE = 0.8
"""The share of that for all pairs but the nearest."""
_NOISE_KNEE, _MOST_GROWTH, _SHAKING = 1.2, 4.0, 8.0
"""In poor video a knee is this many times the noise, up to that many times its usual size. What seems noise of
even more times that size is a real shaking."""
_OPENING = slice(3, 6)
_UPPER, _LOWER = np.array([[37, 38], [43, 44], [61, 63]]), np.array([[41, 40], [47, 46], [67, 65]])
_GAP_KNEES = np.array([[0.004, 0.004, 0.008]])
"""For the gaps between the lids and between the lips. They never grow, so a blink or a word passes in any video."""


def steadied(shapes: np.ndarray, times_s: np.ndarray, now: int, sides: np.ndarray) -> np.ndarray:
    """`shapes[:, now]`, given each face's shapes (faces, frames, 68, 2) at rising times (faces, frames).

    Frames on one side only count singly.
    """
    if shapes.shape[1] < 2:
        return shapes[:, now]
    points, sides = shapes.astype(float).view(complex)[..., 0], np.maximum(sides, 1)[:, None, None]
    own, firmness = points[:, now, None], _FIRMNESS[:, None]
    changes, centred = points - own, own - own @ firmness
    factors = changes @ (centred.conj().mT * firmness) / np.maximum(np.abs(centred) ** 2 @ firmness, 1e-6)
    shift, turn = changes @ firmness, factors * centred
    motion = np.concatenate([changes - shift - turn, shift, turn], axis=2)
    growth = _NOISE_KNEE * np.sqrt(_noise(motion)) / (sides * _KNEES)
    knees = sides * _KNEES * np.where(growth < _SHAKING, growth.clip(1, _MOST_GROWTH), 1)

    mix, weights = _pairs(times_s - times_s[:, now, None], now)
    motion, knees = mix @ motion, knees * np.where(np.arange(mix.shape[1]), _FAR_KNEE, 1)[:, None]
    trust = weights * _trust(_sizes(motion) / knees**2)
    gaps = np.abs((motion[..., _UPPER] - motion[..., _LOWER]).mean(axis=3))
    trust[..., _OPENING] *= _trust((gaps / (sides * _GAP_KNEES)) ** 2)
    moves = (trust[..., _KIND_OF] * motion).sum(axis=1) / (1 + trust.sum(axis=1))[:, _KIND_OF]  # the frame weighs 1
    result = own[:, 0] + moves[:, :68] + moves[:, 68, None] + moves[:, 69:]
    return result[..., None].view(float).astype(np.float32)


def _sizes(motion: np.ndarray) -> np.ndarray:
    """The mean square of each kind of motion."""
    return (np.real(motion) ** 2 + np.imag(motion) ** 2) @ _KIND_MEANS


def _noise(motion: np.ndarray) -> np.ndarray:
    """For each kind, the usual square of the second difference, as far as it is like noise.

    For noise that square is four to six times the variance. For real motion, which is smoother, it is far less.
    """
    if (count := motion.shape[1]) < 6:
        return np.zeros(len(_KNEES))
    ripple = np.sort(_sizes(np.diff(motion, 2, axis=1)), axis=1)[:, count // 2 - 1, None]
    variance = _sizes(motion - motion.mean(axis=1, keepdims=True)).mean(axis=1, keepdims=True)
    return ripple * np.minimum(ripple / (4 * variance + 1e-12), 1) ** 2


def _pairs(times_s: np.ndarray, now: int) -> tuple[np.ndarray, np.ndarray]:
    """Each frame's share in each pair's estimate (faces, pairs, frames), and each pair's weight (faces, pairs, 1)."""
    faces, count = times_s.shape
    steps = np.arange(1, max(now, count - 1 - now) + 1)
    before, after = np.maximum(now - steps, 0), np.minimum(now + steps, count - 1)
    early, late = -times_s[:, before], times_s[:, after]
    share = np.where(early * late > 0, late / (early + late), late == 0)
    mix = np.zeros((faces, len(steps), count))
    mix[:, steps - 1, before], mix[:, steps - 1, after] = share, 1 - share
    frames = (steps <= now).astype(int) + (now + steps < count)
    return mix, (frames * np.exp(-0.5 * (np.maximum(early, late) / _SPREAD_S) ** 2))[..., None]


def _trust(squared_knees: np.ndarray) -> np.ndarray:
    return np.exp2(-(squared_knees**2))
