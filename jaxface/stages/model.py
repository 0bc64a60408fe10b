"""The pipeline as a pytree of stages."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import field, replace
from types import SimpleNamespace
from typing import Any, Literal

import jax
import numpy as np
from flax import nnx

from jaxface.io.columns import Column
from jaxface.stages import pipeline
from jaxface.stages.calibration import Calibration
from jaxface.stages.canvas import LEAST_MIN_FACE
from jaxface.stages.faces import Faces, assemble, columns_of
from jaxface.stages.inputs import checked_boxes, checked_image
from jaxface.stages.protocols import Detections, Detector, Face, Head, Refiner
from jaxface.stages.pytrees import STATIC, pytree
from jaxface.stages.slots import Slots, run_in_slots
from jaxface.stages.steps import FROM_LANDMARKS, FaceStages

Smoothing = Literal["landmarks"] | float | None


@pytree
class Model:
    """A detector, refiners and heads as one callable pytree, to be jitted, vmapped, sharded or differentiated.

    Its methods take one RGB image (H, W, 3), uint8 or floats from 0 to 1; use `jax.vmap` for a batch. Outside a trace
    they refuse floats up to 255 and NaN. The `with_` methods and `only` give a new model, which shares these weights.

    >>> model
    Model(detector=NetworkDetector, refiners=[coarse, fine, ...], heads=[pose, ...], max_faces=2)
    """

    detector: Detector
    """Finds the candidates."""
    refiners: Mapping[str, Refiner]
    """By name, in the order in which they run."""
    heads: Mapping[str, Head]
    """By name, in the order in which they run."""
    calibration: Calibration = field(metadata=STATIC)
    """The fitted numbers behind `scores` and `landmark_confidence`."""
    max_faces: int = field(default=8, metadata=STATIC)
    """The slots of `model(image)` and `detect`. `analyze` has no such limit."""
    min_score: float = field(default=0.5, metadata=STATIC)
    """A face is reported above this score."""
    min_face: float | None = field(default=None, metadata=STATIC)
    """The smallest face to look for, in pixels, from 8. By default 20 in an image of up to 1,024, and at most 29."""

    def __post_init__(self) -> None:
        if self.max_faces < 1:
            raise ValueError(f"max_faces must be at least 1, got {self.max_faces}")
        if not 0 <= self.min_score < 1:
            raise ValueError(f"min_score must be from 0 to below 1, got {self.min_score}")
        if self.min_face is not None and not LEAST_MIN_FACE <= self.min_face < np.inf:
            raise ValueError(f"min_face must be at least {LEAST_MIN_FACE} pixels, got {self.min_face}")
        if not self.refiners:
            raise ValueError("a model needs at least one refiner")
        for name, stage in [("detector", self.detector), *self.refiners.items(), *self.heads.items()]:
            if not callable(stage):
                raise ValueError(f"the stage {name!r} must be callable, got {type(stage).__name__}")

    def __call__(self, image: Any) -> Faces:
        """Every face, best first, in `max_faces` slots. Empty slots hold zeros and pass no gradient.

        So do not use it as a loss, which an image without a face would satisfy; use `measure`.

        >>> model(image).valid.tolist()
        [True, False]
        """
        return run_in_slots(_find_faces, self, checked_image(image))

    def detect(self, image: Any) -> Detections:
        """The detector's candidates, in `max_faces` slots. The refiners would still reject some of them.

        >>> model.detect(image).boxes.shape
        (2, 4)
        """
        alone = copy.copy(self)
        vars(alone).update(refiners={}, heads={})  # or looking through them would take longer than detecting
        return run_in_slots(_detect, alone, checked_image(image))

    def measure(self, image: Any, boxes: Any) -> Faces:
        """A face for each of `boxes` (N, 4), in their order, without the detector. None is dropped or masked.

        A box is x0, y0, x1, y1, from any detector; the whole of an aligned image will do. `scores` then tell only how
        much the refiners believe in each face: below 0.5, they see none.

        >>> model.measure(image, [[170, 60, 280, 180]]).landmarks.shape
        (1, 68, 2)
        """
        image = checked_image(image)
        if not len(boxes := checked_boxes(boxes, image.shape)):  # one face shows what the heads give
            return run_in_slots(_measure, self, image, np.zeros((1, 4), np.float32))[:0]
        return run_in_slots(_measure, self, image, boxes)

    def with_detector(self, detector: Detector) -> "Model":
        """The model with another `Detector`."""
        return replace(self, detector=detector)

    def with_refiner(self, name: str, refiner: Refiner | None) -> "Model":
        """The model with a `Refiner` in place of the one of that name, or after the others. None takes that one out.

        >>> "lips" in model.with_refiner("lips", None).refiners
        False
        """
        if refiner is None:
            _require(self.refiners, [name], "refiner")
        return replace(self, refiners={n: r for n, r in {**self.refiners, name: refiner}.items() if r is not None})

    def with_head(
        self,
        name: str,
        head: Head,
        *,
        columns: Sequence[Column] = (),
        smoothing: Smoothing = FROM_LANDMARKS,
        needs: Sequence[str] = (),
    ) -> "Model":
        """The model with a `Head` in place of the one of that name, or after the others.

        `columns` say how its outputs stand in a table; by default each value gets a column. `needs` names the earlier
        heads whose outputs it reads, so that `only` keeps them. `smoothing` says what happens in video:

        - `"landmarks"`, the default: the head runs on the smoothed points. If it cuts a crop, it gets a low-pass
          filter of 2.5 Hz instead.
        - A number: its float outputs pass through a low-pass filter with that cutoff in Hz.
        - None: each frame keeps its own values.

        A head may have attributes of these three names instead.

        >>> extended = model.only().with_head("size", lambda face: {"side": face.view.side})
        >>> list(extended(image).outputs)
        ['side']
        """
        if not (smoothing in (FROM_LANDMARKS, None) or (isinstance(smoothing, int | float) and smoothing > 0)):
            raise ValueError(f'smoothing must be "landmarks", a cutoff in Hz above 0, or None; got {smoothing!r}')
        needs = [needs] if isinstance(needs, str) else needs
        columns = [columns] if isinstance(columns, Column) else columns
        _require(self.heads, needs, "head")
        if columns or needs or smoothing != FROM_LANDMARKS:
            smoothing = getattr(head, "smoothing", smoothing) if smoothing == FROM_LANDMARKS else smoothing
            columns, needs = columns or getattr(head, "columns", ()), needs or getattr(head, "needs", ())
            head = DeclaredHead(head, tuple(columns), smoothing, tuple(needs))
        return replace(self, heads={**self.heads, name: head})

    def only(self, *heads: str) -> "Model":
        """The model with the landmarks, these heads and those that they need. The others then cost nothing.

        >>> list(model.only("pose").heads)
        ['pose']
        """
        _require(self.heads, heads, "head")
        kept = set(heads)
        for name, head in reversed(list(self.heads.items())):
            kept.update(getattr(head, "needs", ()) if name in kept else ())
        return replace(self, heads={name: head for name, head in self.heads.items() if name in kept})

    @property
    def networks(self) -> Any:
        """The Flax module inside each stage that has one, as an attribute of the stage's name.

        >>> model.networks.expression.config.classes[:2]
        ('neutral', 'happiness')
        """
        verifier = getattr(self.detector, "verifier", None)
        stages = {"detector": self.detector, "verifier": verifier, **self.refiners, **self.heads}
        return SimpleNamespace(**{n: found for n, stage in stages.items() if (found := _network(stage)) is not None})

    @property
    def face_stages(self) -> FaceStages:
        return FaceStages(dict(self.refiners), dict(self.heads), self.calibration)

    def __repr__(self) -> str:
        detector = getattr(self.detector, "__name__", type(self.detector).__name__)
        refiners, heads = ", ".join(self.refiners), ", ".join(self.heads)
        return f"Model(detector={detector}, refiners=[{refiners}], heads=[{heads}], max_faces={self.max_faces})"


@pytree
class DeclaredHead:
    head: Head
    columns: tuple[Column, ...] = field(metadata=STATIC)
    smoothing: Smoothing = field(metadata=STATIC)
    needs: tuple[str, ...] = field(metadata=STATIC)

    def __call__(self, face: Face) -> Mapping[str, Any]:
        return self.head(face)


def _require(stages: Mapping[str, Any], names: Iterable[str], kind: str) -> None:
    if unknown := [name for name in names if not isinstance(name, str) or name not in stages]:
        raise ValueError(f"the model has no {kind} {unknown[0]!r}; it has {', '.join(stages) or 'none'}")


def _network(stage: Any) -> Any:
    modules = jax.tree.leaves(stage, is_leaf=lambda node: isinstance(node, nnx.Module))
    return getattr(stage, "network", next((module for module in modules if isinstance(module, nnx.Module)), None))


def _find_faces(model: Model, run: Slots) -> Faces:
    found = pipeline.find_faces(model, run)
    faces = assemble(found, columns_of(model.heads, found.outputs), run.image.shape, run.xp)
    return replace(faces, valid=found.score > 0, overflow=run.overflow)


def _detect(model: Model, run: Slots) -> Detections:
    views, scores, boxes = pipeline.detect(model, run)
    found = Detections(boxes, run.xp.minimum(scores, 1), views.down)
    return run.masked(found, found.valid)._replace(overflow=run.overflow)


def _measure(model: Model, run: Slots, boxes: Any) -> Faces:
    found = pipeline.measure(
        model, run, pipeline.locate(model, run, pipeline.candidates_in(model, boxes, run.image.shape, run.xp))
    )
    return assemble(found, columns_of(model.heads, found.outputs), run.image.shape, run.xp)
