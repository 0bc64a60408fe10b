"""Everything that is measured on one face, from its patch."""

from types import ModuleType
from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxface import ops
from jaxface.models.pose import PoseModel
from jaxface.pipeline.cascade import fit_shape
from jaxface.pipeline.networks import FaceNetworks
from jaxface.pipeline.patch import Patch, Window

MIN_SCORE = 0.5
SAME_FACE_IOU = 0.45
"""Two candidates whose final boxes overlap by more than this have settled on one face."""

NEAR = 0.04
"""As a share of the face's side."""
CONFIDENCE_SLOPE, EVEN_SPREAD = 11.4, 0.0673
"""The means of what `train/confidence.py` finds for the two models."""

EXPRESSION_MARGIN, EXPRESSION_RISE = 1.2, 0.16
"""FER2013's frame against the face's view: its side, and how far its centre lies above. The medians over
FER2013's training images, which `benchmarks/expression_crop.py` measures."""


class Geometry(NamedTuple):
    """A shape and all that follows from it, in the photo's pixels."""

    landmarks: jax.Array
    box: jax.Array
    view: ops.View
    pose: ops.Pose
    mouth_ratio: jax.Array
    mouth_state: jax.Array


class Measurement(NamedTuple):
    geometry: Geometry
    landmark_confidence: jax.Array
    face_logit: jax.Array
    expression_probs: jax.Array
    expression_crop: jax.Array
    """What the expression network saw, from 0 to 1."""


def measure(networks: FaceNetworks, pixels: jax.Array, window: Window, view: ops.View) -> Measurement:
    """Measure the face expected at `view` of a photo, given that photo's `window` as a patch of floats."""
    patch = Patch(pixels)
    shape, face_logit, spread = fit_shape(networks.cascade, patch, window.to_patch(view))
    crop = cut_expression(patch, window, ops.face_view(shape), networks.expression.crop_shape)
    expression = jax.nn.softmax(networks.expression(crop[None])[0])
    geometry = describe(networks.pose, window.to_photo(shape))
    return Measurement(geometry, landmark_confidence(spread), face_logit, expression, crop)


def cut_expression(patch: Patch, window: Window, view: ops.View, shape: tuple[int, ...]) -> jax.Array:
    """An expression network's crop of the face at `view` in the patch: grey if `shape` has two axes."""
    frame = view._replace(centre=view.centre - EXPRESSION_RISE * view.side * view.down)
    crop, _ = patch.crop(frame, EXPRESSION_MARGIN, shape[0], window.photo_bounds())
    return crop if len(shape) == 3 else ops.to_grey(crop)


def describe(pose_model: PoseModel, shape: jax.Array) -> Geometry:
    """The geometry of a shape. A mouth ratio at the very edge of its state is first moved clear of it."""
    state = ops.mouth_state(shape)
    shape = ops.constrain_mouth(shape, state)
    return Geometry(shape, ops.face_box(shape), ops.face_view(shape), pose_model(shape), ops.mouth_ratio(shape), state)


def landmark_confidence(spread: jax.Array) -> jax.Array:
    """The chance that a point lies within `NEAR` of its place: a logistic regression on held-out faces."""
    return jax.nn.sigmoid(-CONFIDENCE_SLOPE * jnp.log(spread / EVEN_SPREAD))


def face_score(detector_score: jax.Array | float, face_logit: jax.Array, xp: ModuleType = jnp) -> jax.Array:
    """The detector's and the cascade's evidence as one confidence from 0 to 1. `xp` is `numpy` on the host.

    The slopes are in the ratio that `train/confidence.py` finds on held-out photos. The offset puts 0.5 at
    about one false box in twenty of them.
    """
    return 0.5 + 0.5 * xp.tanh((5.27 * detector_score + 0.578 * face_logit - 4.27) / 2)
