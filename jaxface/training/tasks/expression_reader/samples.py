"""What the reader learns from: real faces, and resting faces that were given an actor's expression."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from scipy.special import softmax

from jaxface.data.ferplus import CLASSES
from jaxface.data.ict import MorphableShape
from jaxface.data.records import ClassedPhoto
from jaxface.io.columns import SHOWN_FROM
from jaxface.io.photos import read_photo
from jaxface.runtime.batching import predict
from jaxface.runtime.photos import analyze_many
from jaxface.training.tasks.expression.cropping import cropping_analyzer
from jaxface.training.tasks.expression_reader.transfers import Portrait, resting_face, transfer

Photo = Path | np.ndarray

_CLOSED_MOUTHS = {
    "neutral": {"mouthPress": (0, 0.2), "mouthSmile": (0, 0.1), "mouthFrown": (0, 0.1)},
    "sadness": {"mouthFrown": (0.3, 1.3), "mouthShrugLower": (0, 0.7)},
    "anger": {"mouthPress": (0, 1), "mouthShrugLower": (0, 0.4), "mouthFrown": (0, 0.3), "mouthPucker": (0, 0.2)},
}
"""The ranges of ICT's movements. The actors speak, and people who pose for a photo do not."""
_STRENGTHS = 0.85, 1.25
_SURE, _SHUT_BELOW, _FRONTAL_BELOW = 0.8, 0.06, 0.25

_late = jax.jit(lambda network, crops: network.late(crops / 255))


class Seen(NamedTuple):
    """The best face of each photo that has one, as the shipped `fast` model sees it."""

    photos: np.ndarray
    """Each face's place among the photos."""
    landmarks: np.ndarray
    logits: np.ndarray
    features: np.ndarray
    mouth_visible: np.ndarray

    def only(self, mask: np.ndarray) -> "Seen":
        return Seen(*(part[mask] for part in self))

    def with_clear_mouths(self) -> "Seen":
        return self.only(self.mouth_visible >= SHOWN_FROM)


def see(photos: Iterable[Photo]) -> Seen:
    model = cropping_analyzer().model
    found = [
        (index, faces.landmarks[0], faces.outputs["crop"][0], faces.outputs["mouth_visible"][0])
        for index, faces in enumerate(analyze_many(photos, model=model))
        if faces
    ]
    places, landmarks, crops, visible = map(np.array, zip(*found, strict=True))
    logits, features = predict(model.networks.expression, crops, _late)
    return Seen(places, landmarks, logits, features, visible)


def portraits(photos: Sequence[Photo], seen: Seen) -> Iterator[Portrait]:
    for place, points in zip(seen.photos, seen.landmarks, strict=True):
        photo = photos[place]
        yield Portrait.cut(read_photo(photo) if isinstance(photo, Path) else photo, points)


def resting_portraits(photos: Sequence[Photo], seen: Seen) -> list[Portrait]:
    """The frontal faces with closed lips that the network takes to be neutral."""
    neutral = (softmax(seen.logits, axis=1)[:, CLASSES.index("neutral")] > _SURE) & (seen.mouth_visible > _SURE)
    return [p for p in portraits(photos, seen.only(neutral)) if p.gap < _SHUT_BELOW and p.turn < _FRONTAL_BELOW]


class Actors:
    """Lends the expressions in actors' frames to other faces."""

    def __init__(self, frames: Sequence[ClassedPhoto], seen: Seen, ict: MorphableShape) -> None:
        cut = portraits([frame.path for frame in frames], seen)
        self._ict, self._frames = ict, list(zip((frames[place] for place in seen.photos), cut, strict=True))
        neutral = [(frame.subject, portrait) for frame, portrait in self._frames if frame.label == "neutral"]
        self._rest = {actor: resting_face([p for name, p in neutral if name == actor]) for actor in dict(neutral)}

    def lend(self, faces: Sequence[Portrait], times: int, *, closed: bool) -> tuple[list[np.ndarray], np.ndarray]:
        """Images and labels, `times` from each frame. With `closed`, only the brows and the eyes are the actor's.

        Neutral frames, of which there are half as many as of the others, are lent more often.
        """
        rng, images, labels = np.random.default_rng(closed), [], []
        for frame, acted in self._frames:
            if frame.subject not in self._rest or (closed and frame.label not in _CLOSED_MOUTHS):
                continue
            for _ in range(times * (2 if frame.label == "neutral" else 1)):
                face = _maybe_mirrored(rng, faces[int(rng.integers(len(faces)))])
                lower = self._closed_mouth(rng, frame.label) if closed else None
                made = transfer(acted, self._rest[frame.subject], face, rng.uniform(*_STRENGTHS), lower)
                images.append(_maybe_mirrored(rng, made).image)
                labels.append(CLASSES.index(frame.label))
        return images, np.array(labels)

    def _closed_mouth(self, rng: np.random.Generator, label: str) -> np.ndarray:
        """ICT's face at rest and with this expression's mouth, with y down."""
        drawn: dict[str, Any] = {name: rng.uniform(*limits) for name, limits in _CLOSED_MOUTHS[label].items()}
        weights = np.array([drawn.get(name.partition("_")[0], 0) for name in self._ict.expression_names])
        shapes = np.array([self._ict.neutral, self._ict.neutral + np.tensordot(weights, self._ict.expression, 1)])
        return shapes[..., :2] * [1, -1]


def _maybe_mirrored(rng: np.random.Generator, portrait: Portrait) -> Portrait:
    return portrait.mirrored() if rng.random() < 0.5 else portrait
