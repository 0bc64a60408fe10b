"""The whole pipeline as one pure function."""

from dataclasses import dataclass, field, replace

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from jaxface import ops
from jaxface.io.photos import Photo
from jaxface.models.detector import DetectorNet
from jaxface.ops.images import as_floats
from jaxface.pipeline.analyzer import get_analyzer
from jaxface.pipeline.canvas import place
from jaxface.pipeline.detection import MIN_DETECTOR_SCORES, detect, to_photo
from jaxface.pipeline.face import MIN_SCORE, SAME_FACE_IOU, Measurement, face_score, measure
from jaxface.pipeline.faces import Faces, assemble
from jaxface.pipeline.frontal import personal_pose_model
from jaxface.pipeline.networks import FaceNetworks, ModelName, Run, load_detector, load_face_networks
from jaxface.pipeline.patch import PATCH_SIZE, window_around


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class Model:
    """A callable pytree of weights: `model(image) -> Faces`, to be jitted, vmapped, sharded or differentiated."""

    detector: DetectorNet = field(repr=False)
    networks: FaceNetworks = field(repr=False)
    max_faces: int = field(metadata={"static": True})
    min_detector_score: float = field(default=MIN_DETECTOR_SCORES["fast"], repr=False, metadata={"static": True})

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
    return Model(load_detector(detector), networks, max_faces, MIN_DETECTOR_SCORES[model])


@jax.jit
def _run(model: Model, image: jax.Array) -> Faces:
    placement = place(*image.shape[:2])
    canvas = ops.resize_window(image, jnp.zeros(2), jnp.array(image.shape[1::-1]), placement.fitted)
    canvas = jnp.pad(
        canvas, [(0, side - used) for side, used in zip((*placement.canvas, 3), canvas.shape, strict=True)]
    )
    found = detect(model.detector, canvas, count=model.max_faces + 1, min_score=model.min_detector_score)
    views, detector_scores = jax.tree.map(lambda slots: slots[:-1], found)

    def measure_slot(view: ops.View) -> Measurement:
        window = window_around(jax.lax.stop_gradient(view), image.shape)
        patch = ops.resize_window(image, window.origin, jnp.full(2, window.side), (PATCH_SIZE, PATCH_SIZE))
        return measure(model.networks, patch, window, view)

    measured = jax.vmap(measure_slot)(to_photo(views, placement))
    scores = jnp.where(detector_scores > 0, face_score(detector_scores, measured.face_logit), 0)
    order, scores = ops.suppress_boxes(
        measured.geometry.box, scores, count=model.max_faces, max_iou=SAME_FACE_IOU, min_score=MIN_SCORE
    )

    def arrange(slots: jax.Array) -> jax.Array:
        return jnp.where((scores > 0).reshape(-1, *[1] * (slots.ndim - 1)), slots[order], 0)

    classes = model.networks.expression.config.classes
    faces = assemble(jax.tree.map(arrange, measured), scores, classes, image.shape, jnp)
    return replace(faces, overflow=found.scores[-1] > 0)
