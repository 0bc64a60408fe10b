"""New eyes from labelled ones: a lowered lid, a moved or a drawn iris, or another person's eye in the same face."""

from dataclasses import replace

import cv2
import numpy as np

from jaxface.models.eye_reader import IRIS, LIDS, USUAL_RADIUS
from jaxface.training.augment import move_points
from jaxface.training.tasks.eyes.framing import similarity
from jaxface.training.tasks.eyes.tiles import COLUMNS, ROWS, SIDE, TILE, Eye, lid_rows

_UPPER, _LOWER = [1, 2], [5, 4]


def shut_share(aspect: float) -> float:
    """1 for an eye whose height over width is clearly that of a shut one, 0 for an open one."""
    return float(np.clip((0.14 - aspect) / 0.07, 0, 1))


def lower_lid(eye: Eye, share: float) -> Eye:
    """Slide the upper lid `share` of the way down. It covers the iris, which stays as it is."""
    lids = eye.points[LIDS].copy()
    upper, lower = lid_rows(lids, COLUMNS[:1])
    drop = share * (lower - upper)
    reach = np.clip(0.7 * (lids[1:3, 1] - eye.points[2:4, 1]).mean(), 3, 9)
    stretch = np.clip((ROWS - upper + reach) / (reach + drop - 1), 0, 1)
    lid = cv2.remap(eye.tile, COLUMNS, (ROWS - drop * stretch).astype(np.float32), cv2.INTER_LINEAR)
    opacity = np.clip(upper + drop - ROWS + 1, 0, 1).astype(np.float32)
    lids[_UPPER] += share * (lids[_LOWER] - lids[_UPPER])
    eye = eye.with_points(LIDS, lids, eye.weights[LIDS])
    shut = shut_share(0.04 + 1.25 * eye.aspect)  # an exact gap needs no allowance for a label's error
    eye = eye.with_points(IRIS, eye.points[IRIS], eye.weights[IRIS] * (share < 0.6))
    tile = cv2.blendLinear(lid, eye.tile, opacity, 1 - opacity)
    kept = 1 if share < 0.4 else np.nan
    return replace(eye, tile=tile, shut=shut, radius=kept * eye.radius, gaze=eye.gaze * np.nan)


def turn_eyeball(eye: Eye, pixels: float, ball: float) -> Eye:
    """Slide the iris sideways between lids that stay. `ball` is the radius, in pixels, on which it turns."""
    lids, (x, y) = eye.points[LIDS], eye.points[IRIS]
    upper, lower = lid_rows(lids, COLUMNS[:1])
    half = 1.05 * USUAL_RADIUS * SIDE
    outer, inner = min(lids[0, 0], x + min(pixels, 0) - half - 1), max(lids[3, 0], x + max(pixels, 0) + half + 1)
    shift = np.interp(COLUMNS[0], [outer, x + pixels - half, x + pixels + half, inner], [0, pixels, pixels, 0])
    shift = shift[None] * np.clip(np.minimum(ROWS - upper + 1.5, lower - ROWS + 1.5) / 1.5, 0, 1)
    tile = cv2.remap(eye.tile, (COLUMNS - shift).astype(np.float32), ROWS, cv2.INTER_CUBIC)
    eye = eye.with_points(IRIS, np.array([x + pixels, y]), eye.weights[IRIS])
    return replace(eye, tile=tile, gaze=eye.gaze + np.array([pixels / ball, 0]))


def draw_iris(rng: np.random.Generator, eye: Eye) -> Eye:
    """Paint the opening white, and an iris of known place and radius on it."""
    lids = eye.points[LIDS]
    upper, lower = lid_rows(lids, COLUMNS[:1])
    width, radius = lids[3, 0] - lids[0, 0], USUAL_RADIUS * SIDE * np.exp(rng.normal(0, 0.12))
    aside = np.clip(rng.normal(0, 0.15), -0.3, 0.3)
    column = (lids[0, 0] + lids[3, 0]) / 2 + aside * width
    top, bottom = (float(row[0]) for row in lid_rows(lids, np.array([column])))
    centre = np.array([column, min(bottom - radius * rng.normal(0.85, 0.22), bottom - 0.3 * (bottom - top))])
    centre[1] = max(centre[1], top - 0.1 * radius)
    distance = np.hypot((COLUMNS - centre[0]) / np.sqrt(1 - rng.uniform(0, 2) * aside**2), ROWS - centre[1])

    def disc(distance: np.ndarray, radius: float, softness: float = 1.0) -> np.ndarray:
        return np.clip(0.5 + (radius - distance) / softness, 0, 1)

    inside = np.clip(np.minimum(ROWS - upper + 0.3, lower - ROWS + 0.1), 0, 1) * np.clip(lower - upper, 0, 1)
    cheek = cv2.getRectSubPix(eye.tile, (15, 5), (float(column), bottom + 7)).mean()
    white = min(255, (np.percentile(eye.tile[inside > 0.3], 92) + cheek) / 2 * rng.uniform(0.85, 1.3))
    white = white * (1 - rng.uniform(0.3, 1.6) * ((COLUMNS - lids[:, 0].mean()) / width - rng.normal(0, 0.1)) ** 2)
    tone = white.max() * (rng.uniform(0.08, 0.35) if rng.random() < 0.6 else rng.uniform(0.35, 0.7))
    iris = tone * (1 - rng.uniform(0, 0.5) * (distance / radius) ** 4) * (1 + rng.normal(0, 0.07, distance.shape))
    iris *= 1 - rng.uniform(0.4, 0.9) * disc(distance, radius * rng.uniform(0.25, 0.55))
    ball = white + disc(distance, radius, rng.uniform(1, 1.8)) * (iris - white)
    ball *= 1 - rng.uniform(0.3, 0.8) * np.exp(-np.maximum(ROWS - upper, 0) / rng.uniform(0.8, 2.5))
    for x, y in centre + radius * rng.normal([0, -0.15], 0.3, (rng.integers(3), 2)):
        ball += rng.uniform(0.2, 1) * disc(np.hypot(COLUMNS - x, ROWS - y), rng.uniform(0.3, 1.1)) * (255 - ball)
    ball = cv2.GaussianBlur(ball.clip(0, 255), (0, 0), rng.uniform(0.35, 0.7))
    tile = (eye.tile + inside * (ball - eye.tile) + 0.5).astype(np.uint8)
    return replace(eye.with_points(IRIS, centre, 1), tile=tile, radius=radius, gaze=eye.gaze * np.nan)


def paste_eye(rng: np.random.Generator, host: Eye, donor: Eye) -> Eye:
    """The donor's eye between the host's corners, in the host's light, with the donor's labels."""
    corners = host.points[LIDS][[0, 3]]
    matrix = similarity(donor.points[LIDS][[0, 3]], corners)
    moved = cv2.warpAffine(donor.tile, matrix, (TILE, TILE), borderMode=cv2.BORDER_REPLICATE).astype(np.float32) + 8
    (x, y), width = corners.mean(axis=0), np.ptp(corners[:, 0]) + 1
    distance = np.hypot((COLUMNS - x) / rng.uniform(0.8, 0.95), (ROWS - y + 1) / rng.uniform(0.46, 0.56)) / width
    opacity, rim = np.clip((1 - distance) / 0.3, 0, 1), np.exp(-(((distance - 0.95) / 0.15) ** 2))
    ours, theirs = (cv2.GaussianBlur(rim * tile, (0, 0), 6) + 1e-3 for tile in (host.tile + 8.0, moved))
    tile = np.clip(host.tile + opacity * (moved * ours / theirs - 8 - host.tile), 0, 255).astype(np.uint8)
    given = slice(LIDS.start, None)
    eye = host.with_points(given, move_points(matrix, donor.points[given]), 0.5 * donor.weights[given])
    return replace(eye, tile=tile, shut=donor.shut, radius=np.nan, gaze=eye.gaze * np.nan)


def iris_radius(eye: Eye) -> float:
    """The radius at which the grey rises most on both sides of the iris's centre (Daugman); NaN if it is unclear."""
    radii, shifts = np.linspace(0.7, 1.35, 40) * USUAL_RADIUS * SIDE, np.linspace(-0.8, 0.8, 7)
    angles = np.radians(np.linspace(-5, 35, 6))
    arcs = np.array([np.cos(angles), -np.cos(angles)]) + 1j * np.sin(angles)[None]
    rings = radii[:, None] + np.array([[-0.8, 0.8]])
    places = eye.points[IRIS] @ [1, 1j] + np.add.outer(shifts, np.multiply.outer(rings, arcs))
    x, y = (part.reshape(len(shifts), -1).astype(np.float32) for part in (places.real, places.imag))
    grey = cv2.remap(eye.tile.astype(np.float32), x, y, cv2.INTER_CUBIC).reshape(places.shape).mean(axis=-1)
    strength = np.sqrt(np.maximum(grey[:, :, 1] - grey[:, :, 0], 0).prod(axis=-1))
    shift, best = np.unravel_index(strength.argmax(), strength.shape)
    clear = 0 < best < len(radii) - 1 and strength[shift, best] > 0.12 * grey[shift, best, 1].mean()
    return float(radii[best]) if clear else np.nan
