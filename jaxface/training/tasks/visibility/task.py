"""Crops of real mouths, covered and clear, and of clear ones with something pasted on them or beside them."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import jax
import numpy as np
import optax
from flax import nnx

from jaxface.models.visibility import MouthVisibility, VisibilityConfig
from jaxface.runtime.batching import predict
from jaxface.training import augment
from jaxface.training.batches import Mixture, draw
from jaxface.training.constants import Constants, regress
from jaxface.training.task import Batch
from jaxface.training.tasks.visibility import covers
from jaxface.training.tasks.visibility.covers import SIZE
from jaxface.training.tasks.visibility.samples import Mouth

_CENTRE = np.full(2, (SIZE - 1) / 2)
_PASTED = 0.5
"""The share of clear faces that get a cover. Half of the covers are aimed at the mouth."""
_TONGUES, _GREYED = 0.08, 0.08
_SHRUNK = 0.15
"""The share of large faces that are made small after the pasting, since small ones get no cover."""
_STILL_VISIBLE, _HIDDEN = 0.15, 0.5
"""Shares of the lips behind a cover. Between them the target falls from 1 to 0."""
_FALSE_ALARMS = 0.015
"""The share of visible mouths, bearded and partly covered ones among them, that may be called hidden."""
_SHARP_FROM = 40
"""A smaller face would be more blurred than anything pasted on it."""


@dataclass(frozen=True)
class VisibilityTask:
    config: VisibilityConfig
    training: Mixture[Mouth]
    validation: Sequence[Mouth]
    scraps: Sequence[np.ndarray]
    lenders: Sequence[Mouth]
    """Really covered mouths of the training set, whose covers are pasted on others."""

    def build(self, rngs: nnx.Rngs) -> MouthVisibility:
        return MouthVisibility(self.config, rngs=rngs)

    def batch(self, rng: np.random.Generator, size: int) -> Batch:
        images, targets = zip(*(self._sample(rng, mouth) for mouth in draw(rng, self.training, size)), strict=True)
        return {"image": np.stack(images), "visible": np.array(targets, np.float32)}

    def loss(self, model: MouthVisibility, batch: Batch) -> dict[str, jax.Array]:
        logits = model(batch["image"] / 255)
        return {"visible": optax.sigmoid_binary_cross_entropy(logits, batch["visible"]).mean()}

    def validate(self, model: MouthVisibility) -> dict[str, float]:
        """The score is the share of real covered mouths that are found when 2% of clear ones are called hidden."""
        logits = self.validation_logits(model)
        visible = np.array([mouth.visible for mouth in self.validation])
        return {
            "score": float(np.mean(logits[~visible] < np.quantile(logits[visible], 0.02))),
            "covered_hidden": float(np.mean(logits[~visible] < 0)),
            "clear_hidden": float(np.mean(logits[visible] < 0)),
        }

    def calibrate(self, model: MouthVisibility) -> Constants:
        """How much the refiners' doubt adds to the network's logit, and where to cut the sum."""
        visible, doubt = np.array([(mouth.visible, mouth.doubt) for mouth in self.validation]).T
        logits = self.validation_logits(model)
        seen, doubted, _ = regress(np.column_stack([logits, doubt]), visible > 0)
        sharp = (visible > 0) & np.array([mouth.face_side >= _SHARP_FROM for mouth in self.validation])
        cut = np.quantile((logits + doubted / seen * doubt)[sharp], _FALSE_ALARMS)
        return {"visibility.doubt_slope": float(-doubted / seen), "visibility.offset": float(-cut)}

    def validation_logits(self, model: MouthVisibility) -> np.ndarray:
        matrix = augment.view_matrix(_CENTRE, SIZE * self.config.margin, 0, self.config.size)
        return predict(model, np.stack([augment.warp(m.image, matrix, self.config.size) for m in self.validation]))

    def _sample(self, rng: np.random.Generator, mouth: Mouth) -> tuple[np.ndarray, float]:
        image, target, shift = mouth.image, float(mouth.visible), 0.025
        if mouth.visible and mouth.face_side >= _SHARP_FROM and rng.random() < _PASTED:
            image, target = with_cover(rng, mouth, self._materials(rng, mouth))
            shift = 0.04  # the cascade would have framed it less well
        wild = 1 if mouth.visible else 1.5  # real covers are few
        centre = _CENTRE + SIZE * rng.normal(0, wild * shift, 2)
        side, angle = SIZE * self.config.margin * np.exp(rng.normal(0, wild * 0.09)), rng.normal(0, wild * 0.12)
        matrix = augment.view_matrix(centre, side, angle, self.config.size, mirror=rng.random() < 0.5)
        image = augment.warp(image, matrix, self.config.size, border=cv2.BORDER_REFLECT)
        if mouth.face_side >= _SHARP_FROM and rng.random() < _SHRUNK:
            small = round(self.config.margin * rng.uniform(20, _SHARP_FROM))
            image = cv2.resize(cv2.resize(image, (small, small), interpolation=cv2.INTER_AREA), image.shape[:2])
        image = augment.spoil(rng, augment.recolour(rng, image), max_blur=1.3)
        if mouth.grey or rng.random() < _GREYED:  # or colour would give a pasted cover away
            image = cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
        if (ends := rng.random()) < 0.01:  # the photo ends above the mouth
            _end_at(image, rng.uniform(0.2, 0.4))
            target = 0.0
        elif ends < 0.2:  # or below it or beside it
            _end_at(np.rot90(image, int(rng.choice([0, 0, 1, 3]))), rng.uniform(0.66, 0.95))
        return image, target

    def _materials(self, rng: np.random.Generator, mouth: Mouth) -> covers.Materials:
        lender, skin = self.lenders[int(rng.integers(len(self.lenders)))], mouth.skin
        thing = cv2.transform(lender.image, np.diag(np.clip(skin / lender.skin, 0.4, 2.5)))
        return covers.Materials(covers.cut_scrap(rng, self.scraps), skin, thing)


def with_cover(rng: np.random.Generator, mouth: Mouth, materials: covers.Materials) -> tuple[np.ndarray, float]:
    """The mouth's image with something pasted on the lips or near them, and how visible they then are."""
    if mouth.gap > 0.02 and rng.random() < _TONGUES:
        root = (mouth.points[[62, 66]].mean(axis=0) - _CENTRE) / SIZE
        return covers.paste(rng, mouth.image, covers.tongue(rng, materials), root)[0], 1.0
    kind = covers.KINDS[rng.choice(len(covers.KINDS), p=covers.SHARES)]
    cover, shift = kind(rng, materials), rng.normal(0, 0.06, 2)
    if rng.random() < 0.5:  # moved down or aside, until its edge is about clear of the lips
        turn = rng.normal(0, 0.2 if kind is covers.mask else 1.0)
        away = np.array([np.sin(turn), np.cos(turn)])
        rows, columns = np.nonzero(cover.outline[::4, ::4])
        near_edge = np.quantile((4 * np.column_stack([columns, rows]) - _CENTRE) @ away, 0.03)
        shift += away * (np.max((mouth.points[48:60] - _CENTRE) @ away) - near_edge) / SIZE
    image, opacity = covers.paste(rng, mouth.image, cover, shift)
    covered = opacity[mouth.places][48:].mean()
    return image, float(np.interp(covered, [_STILL_VISIBLE, _HIDDEN], [1, 0]))


def _end_at(image: np.ndarray, share: float) -> None:
    """Repeat one row down to the bottom, as `Face.crop` does beyond a photo's edge."""
    row = int(share * len(image))
    image[row:] = image[row : row + 1]
