"""An expression model for a user's own classes."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import compress
from pathlib import Path

import jax.numpy as jnp
import numpy as np
from flax import nnx
from scipy.optimize import linear_sum_assignment

from jaxface.data.holdout import hold_out
from jaxface.data.own import DataSet, expression_data
from jaxface.data.records import ClassedPhoto
from jaxface.io.errors import MediaError
from jaxface.models.expression import ExpressionConfig, ExpressionNet
from jaxface.pipeline.analyzer import Found, get_analyzer
from jaxface.pipeline.networks import load_expression
from jaxface.pipeline.photos import map_photos
from jaxface.training.expression import ExpressionTask
from jaxface.training.image_store import store_images
from jaxface.training.loop import train
from jaxface.training.own.recipe import Options, log
from jaxface.training.predict import predict
from jaxface.training.run_folder import refuse_other_run

_MOST_CLASSES = 100
_SMOOTHING = 0.1


def train_expression(root: Path, out: Path, options: Options) -> None:
    data = expression_data(root, "train")
    classes = tuple(sorted({photo.label for photo in data.records}, key=str.casefold))
    if not 2 <= len(classes) <= _MOST_CLASSES:
        raise ValueError(
            f"{root} must hold from 2 to {_MOST_CLASSES} classes; it has {len(classes)}: {classes[0]}, ..."
        )
    _require_each(classes, data.records, "photo")
    config = options.config(data.fingerprint(), len(data.records), rate=5e-4, epochs=15)
    refuse_other_run(out, {"kind": ExpressionNet.__name__, **vars(config)})

    photos: list[ClassedPhoto] = []
    crops = store_images(_crops(data, photos), out)
    _require_each(classes, photos, "usable photo")
    labels, held = np.array([classes.index(photo.label) for photo in photos]), _validation_mask(photos, options.seed)
    training, shares = list(compress(crops, ~held)), (1 - _SMOOTHING) * np.eye(len(classes)) + _SMOOTHING / len(classes)
    start = (
        None if options.from_scratch else _adapted(load_expression(), classes, training, labels[~held], options.seed)
    )
    rarity = 1 / np.bincount(labels[~held])[labels[~held]]
    task = ExpressionTask(
        ExpressionConfig(classes),
        training=(training, shares[labels[~held]].astype(np.float32)),
        validation=(np.stack(list(compress(crops, held))), labels[held]),
        chances=np.sqrt(rarity) / np.sqrt(rarity).sum(),
    )
    train(task, config, out, options.placement, start=start)


def only_faces(data: DataSet[ClassedPhoto], run: Path | None = None) -> Iterator[tuple[ClassedPhoto, Found]]:
    """The photos with exactly one face, and that face. The others are reported."""
    paths = [photo.path for photo in data.records]
    results = map_photos(get_analyzer(expression=run), paths, data.read, lambda _, pixels, found: found)
    for photo, found in zip(data.records, results, strict=True):
        if isinstance(found, MediaError):
            log.warning(f"left out {photo.path}: {found.reason}")
        elif len(found) != 1:
            log.warning(f"left out {photo.path}: " + (f"{len(found)} faces" if found else "no face"))
        else:
            yield photo, found[0]


def crop_of(face: Found) -> np.ndarray:
    return np.round(255 * np.asarray(face.measurement.expression_crop)).astype(np.uint8)


def _crops(data: DataSet[ClassedPhoto], used: list[ClassedPhoto]) -> Iterator[np.ndarray]:
    log.info(f"finding the faces in {len(data.records)} photos")
    for photo, face in only_faces(data):
        used.append(photo)
        yield crop_of(face)


def _require_each(classes: Sequence[str], photos: Sequence[ClassedPhoto], noun: str) -> None:
    for name in classes:
        if len(own := [photo for photo in photos if photo.label == name]) < 2:
            has = f"only one {noun}, {own[0].where or own[0].path}" if own else f"no {noun}"
            raise ValueError(f"the class {name!r} has {has}; each needs at least two. Is it misspelt?")


def _validation_mask(photos: Sequence[ClassedPhoto], seed: int) -> np.ndarray:
    labels, subjects = [photo.label for photo in photos], [photo.subject for photo in photos]
    held = hold_out(subjects, labels, seed)
    who = f"of the subjects {', '.join(sorted(set(compress(subjects, held)))[:20])}"
    if not held.any():
        held = hold_out([str(index) for index in range(len(photos))], labels, seed)
        who = "chosen at random, since " + ("no subject can be spared" if any(subjects) else "there are no subjects")
    if unchecked := set(labels) - set(compress(labels, held)):
        log.warning(f"too few subjects to validate the classes {', '.join(sorted(unchecked))}")
    counts = ", ".join(f"{name} {count}" for name, count in sorted(Counter(compress(labels, ~held)).items()))
    log.info(f"training on {np.sum(~held)} photos ({counts}); validating on {np.sum(held)} {who}")
    return held


def _adapted(
    shipped: ExpressionNet, classes: tuple[str, ...], crops: Sequence[np.ndarray], labels: np.ndarray, seed: int
) -> ExpressionNet:
    """The shipped trunk, with each new class starting from the shipped capsule that tells it apart best."""
    sample = np.concatenate([np.flatnonzero(labels == label)[:100] for label in range(len(classes))])
    logits = predict(shipped, np.stack([crops[index] for index in sample]))
    means = np.stack([logits[labels[sample] == label].mean(axis=0) for label in range(len(classes))])
    new, old = linear_sum_assignment(means - means.mean(axis=0), maximize=True)
    model = ExpressionNet(ExpressionConfig(classes, shipped.config.widths), rngs=nnx.Rngs(seed))
    model.trunk, model.log_sharpness = shipped.trunk, shipped.log_sharpness
    shape = model.vote_weights.shape
    votes = model.vote_weights[...].reshape(*shape[:2], len(classes), -1)
    known = shipped.vote_weights[...].reshape(*shape[:2], len(shipped.config.classes), -1)
    # Routing shares each input among the classes, so fewer classes need weaker votes.
    votes = votes.at[:, :, new].set(known[:, :, old] * len(classes) / len(shipped.config.classes))
    model.vote_weights[...] = jnp.reshape(votes, shape)
    return model
