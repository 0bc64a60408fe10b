"""The three kinds of stage, and what each takes and gives. A plain function of the right signature is a stage."""

from collections.abc import Mapping, Sequence
from dataclasses import field
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np

from jaxface import ops
from jaxface.stages.patch import Patch, Window
from jaxface.stages.pytrees import pytree

Outputs = Mapping[str, jax.Array]


class Detections(NamedTuple):
    """Candidate faces in a fixed number of slots, best first.

    >>> found = model.detect(image)
    >>> found.boxes.shape, bool(found.valid[0])
    ((2, 4), True)
    """

    boxes: jax.Array
    """(N, 4): x0, y0, x1, y1, from the top of the forehead to the chin."""
    scores: jax.Array
    """(N,): from 0 to 1, and 0 in an empty slot."""
    down: jax.Array | None = None
    """(N, 2): the unit vector from the eyes toward the mouth, by which each box is turned. None for upright faces."""
    overflow: jax.Array | None = None
    """(): from `Model.detect`, whether there were more candidates than slots."""

    @property
    def valid(self) -> jax.Array:
        """(N,): which slots hold a candidate."""
        return self.scores > 0


class Detector(Protocol):
    """Finds candidates in an image.

    The image is the resized photo in the top left corner of a black canvas, or one tile of a large photo, as floats
    from 0 to 1. A detector may also have a `verifier`, with a `size` and `verifier(patch, score) -> score`. That is
    shown each candidate's surroundings at `size` pixels, cut from the photo itself and turned roughly upright, and
    drops it by answering 0. A plain function has none, so the example would run `accurate`'s detector without it.

    >>> def only_sure(image, *, count):
    ...     found = model.detector(image, count=count)
    ...     return found._replace(scores=jnp.where(found.scores > 0.8, found.scores, 0))
    >>> strict = model.with_detector(only_sure)
    """

    def __call__(self, image: jax.Array, /, *, count: int) -> Detections:
        """Candidates in the image's pixels, in any order. Of more than `count`, the best are taken."""
        ...


class Fit(NamedTuple):
    """What the refiners know of a face so far, in the pixels of its `Patch`. Change it with `fit._replace(...)`."""

    view: ops.View
    """The levelled square around the face: the detector's at first, then that of the landmarks."""
    landmarks: jax.Array
    """(68, 2). Before the first refiner, all lie at the view's centre."""
    variance: jax.Array
    """(68,): how unsure each point is, as a squared share of the view's side. It becomes the point's confidence."""
    face_logits: tuple[jax.Array, ...]
    """One from each refiner that judged whether this is a face. Their mean is part of the score. If there are
    several, so is the points' confidence: a refiner that adds one should also give the `variance`."""
    mouth_logits: jax.Array | None
    """(3,): closed, parted, open. If a refiner gives them, the inner lips are then moved to fit the likeliest state."""
    extras: Mapping[str, jax.Array]
    """Anything else that refiners leave for the heads."""

    @classmethod
    def at(cls, view: ops.View) -> "Fit":
        """What the first refiner starts from."""
        return cls(view, jnp.tile(view.centre, (68, 1)), jnp.ones(68), (), None, {})


class Refiner(Protocol):
    """Improves the fit of one face.

    >>> def higher_brows(patch, fit):
    ...     return fit._replace(landmarks=fit.landmarks.at[17:27].add(-0.02 * fit.view.side * fit.view.down[None]))
    >>> raised = model.with_refiner("brows", higher_brows)
    """

    def __call__(self, patch: Patch, fit: Fit, /) -> Fit:
        """A better fit."""
        ...


class NoPixelsError(Exception):
    """A head asked for pixels while it was being run on the landmarks alone."""


@pytree
class Face:
    """One fitted face, as a head sees it. Coordinates are the image's pixels."""

    landmarks: jax.Array
    """(68, 2): x and y."""
    landmark_confidence: jax.Array
    """(68,): from 0 to 1."""
    view: ops.View
    """The smallest levelled square around the landmarks: `centre`, `side` and the unit vector `down`."""
    extras: Outputs
    """What the refiners left in `Fit.extras`."""
    outputs: Outputs
    """What the heads before this one gave."""
    _pixels: tuple[Patch, Window] | None = field(repr=False)

    def crop(
        self,
        size: int = 64,
        *,
        margin: float = 1.25,
        around: Sequence[int] | slice | np.ndarray | None = None,
        rise: float = 0.0,
    ) -> jax.Array:
        """A levelled square (size, size, 3) of floats from 0 to 1, `margin` times as wide as `view`.

        It is centred on the view, or on the mean of the landmarks `around`, and then moved up by `rise` sides. Beyond
        the image's edge, the edge is repeated. It is cut from the face's `Patch`, so it holds about 120 pixels of
        detail across the face at most, and margins up to 1.5 are safe at any roll. `jaxface.align` has neither limit.

        >>> def lip_colour(face):
        ...     return {"lip_colour": face.crop(16, margin=0.3, around=slice(48, 68)).mean(axis=(0, 1))}
        >>> jax.eval_shape(model.only().with_head("lips", lip_colour), image).outputs["lip_colour"].shape
        (2, 3)
        """
        if self._pixels is None:
            raise NoPixelsError
        (patch, window), view = self._pixels, self.view
        centre = view.centre
        if around is not None:
            centre = self.landmarks[around if isinstance(around, slice) else np.ravel(around)].mean(axis=0)
        frame = window.to_patch(view._replace(centre=centre - rise * view.side * view.down))
        return patch.crop(frame, margin, size, window.photo_bounds())[0]


class Head(Protocol):
    """Gives named arrays for one fitted face.

    It may have the attributes `columns`, `smoothing` and `needs`, which `Model.with_head` explains.

    >>> def span(face):
    ...     return {"eye_span": jnp.linalg.norm(face.landmarks[45] - face.landmarks[36])}
    >>> extended = model.with_head("span", span)
    """

    def __call__(self, face: Face, /) -> Mapping[str, Any]:
        """Arrays of any fixed shape, under names that no other head uses."""
        ...
