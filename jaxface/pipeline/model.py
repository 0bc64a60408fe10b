"""The whole pipeline as one pure function."""

from dataclasses import dataclass, field, replace

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from jaxface import ops
from jaxface.io.photos import Photo
from jaxface.models.detector import DetectorNet
from jaxface.models.verifier import Verifier
from jaxface.ops.images import as_floats
from jaxface.pipeline.analyzer import get_analyzer
from jaxface.pipeline.canvas import place
from jaxface.pipeline.detection import MIN_DETECTOR_SCORE, Candidates, detect, to_photo
from jaxface.pipeline.face import MIN_SCORE, SAME_FACE_IOU, Measurement, face_score, measure
from jaxface.pipeline.faces import Faces, assemble
from jaxface.pipeline.frontal import personal_pose_model
from jaxface.pipeline.networks import FaceNetworks, ModelName, Run, load_detector, load_face_networks, load_verifier
from jaxface.pipeline.patch import PATCH_SIZE, cut_on_device
from jaxface.pipeline.verification import CANDIDATES_PER_SLOT, MIN_VERIFIED_SCORE, verify


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class Model:
    """A callable pytree of weights: `model(image) -> Faces`, to be jitted, vmapped, sharded or differentiated."""

    detector: DetectorNet = field(repr=False)
    networks: FaceNetworks = field(repr=False)
    max_faces: int = field(metadata={"static": True})
    verifier: Verifier | None = field(default=None, repr=False)

    def __call__(self, image: ArrayLike) -> Faces:
        """`max_faces` slots for one RGB image (H, W, 3), uint8 or floats from 0 to 1."""
        return _run(self, as_floats(image))


def load(
    model: ModelName = "fast",
    *,
    max_faces: int = 8,
    detector: Run = None,
    landmarks: Run = None,
    expression: Run = None,
    frontal: Photo | None = None,
) -> Model:
    """The shipped `fast` or `accurate` model, with any stage replaced by a run of `jaxface train`.

    `frontal` is a photo of one person, whose 3D shape every face's pose is then measured against.
    Every slot costs time, filled or not; `Faces.overflow` tells when there were too few.
    """
    if max_faces < 1:
        raise ValueError(f"max_faces must be at least 1, got {max_faces}")
    # Not the analyzer's cached weights: the caller may change these, or be inside a trace.
    networks = load_face_networks(landmarks, expression, model)
    if frontal is not None:
        analyzer = get_analyzer(model=model, detector=detector, landmarks=landmarks)
        networks = networks._replace(pose=personal_pose_model(analyzer, frontal))
    return Model(load_detector(detector), networks, max_faces, load_verifier(detector, model))


def _candidates(model: Model, image: jax.Array) -> tuple[Candidates, jax.Array]:
    """One for each slot, in the image's pixels; and whether there were more."""
    placement = place(*image.shape[:2])
    canvas = ops.resize_window(image, jnp.zeros(2), jnp.array(image.shape[1::-1]), placement.fitted)
    canvas = jnp.pad(
        canvas, [(0, side - used) for side, used in zip((*placement.canvas, 3), canvas.shape, strict=True)]
    )
    slots = model.max_faces + 1
    count, least = (
        (slots, MIN_DETECTOR_SCORE) if model.verifier is None else (CANDIDATES_PER_SLOT * slots, MIN_VERIFIED_SCORE)
    )
    views, proposed = detect(model.detector, canvas, count=count, min_score=least)
    found = Candidates(to_photo(views, placement), proposed)
    if model.verifier is not None:
        found = verify(model.verifier, image, found, slots)
    return jax.tree.map(lambda part: part[:-1], found), (proposed[-1] > 0) | (found.scores[-1] > 0)


@jax.jit
def _run(model: Model, image: jax.Array) -> Faces:
    def measure_slot(view: ops.View) -> Measurement:
        return measure(model.networks, *cut_on_device(image, view, PATCH_SIZE), view)

    (views, detector_scores), overflow = _candidates(model, image)
    measured = jax.vmap(measure_slot)(views)
    scores = jnp.where(detector_scores > 0, face_score(detector_scores, measured.face_logit), 0)
    order, scores = ops.suppress_boxes(
        measured.geometry.box, scores, count=model.max_faces, max_iou=SAME_FACE_IOU, min_score=MIN_SCORE
    )

    def arrange(slots: jax.Array) -> jax.Array:
        return jnp.where((scores > 0).reshape(-1, *[1] * (slots.ndim - 1)), slots[order], 0)

    classes = model.networks.expression.config.classes
    faces = assemble(jax.tree.map(arrange, measured), scores, classes, image.shape, jnp)
    return replace(faces, overflow=overflow)
