"""Shi et al.'s method as a refiner: ferns, a classifier of the mouth, and the ferns again under its constraint."""

from dataclasses import field

import jax
import jax.numpy as jnp

from jaxface import ops
from jaxface.models.ferns import FernCascade, FernJudge, load_ferns
from jaxface.models.mouth import MouthClassifier, cut_mouth, load_mouth_classifier
from jaxface.models.storage import SHIPPED, load_model, read_constants
from jaxface.ops.meshes import on_any_mesh
from jaxface.stages.patch import Patch
from jaxface.stages.protocols import Fit
from jaxface.stages.pytrees import STATIC, pytree


@pytree
class FernRefiner:
    """Places all 68 points from the fit's view alone, so it can be a model's only refiner.

    A first pass of the ferns frames the mouth for the classifier, and each update of a second pass obeys its answer.
    The ferns compare pixels, so their points pass next to no gradient to the image.
    """

    network: FernCascade
    classifier: MouthClassifier
    judge: FernJudge
    closed_below: float = field(metadata=STATIC)
    open_above: float = field(metadata=STATIC)
    hold_parted: bool = field(metadata=STATIC)
    sure_from: float = field(metadata=STATIC)
    """With the three above, the fields of the `MouthConstraint`."""

    @on_any_mesh
    def __call__(self, patch: Patch, fit: Fit) -> Fit:
        image = patch.full if patch.mirrored is None else jnp.where(patch.mirrored, patch.full[:, ::-1], patch.full)
        grey = ops.to_grey(image)
        rough = self.network.from_view(grey, fit.view)
        probs = jax.nn.softmax(self.classifier(cut_mouth(image, ops.mouth_view(rough))[None])[0])
        constraint = ops.MouthConstraint(self.closed_below, self.open_above, self.hold_parted, self.sure_from)
        shape = self.network.from_view(grey, ops.face_view(rough), probs, constraint)
        face_logit, variance = self.judge(self.network.inspect(grey, rough, shape))
        return fit._replace(landmarks=shape, variance=variance, face_logits=(*fit.face_logits, face_logit))


def load_fern_refiner() -> FernRefiner:
    """The refiner, with the shipped weights and the constraint that was chosen for them.

    >>> import dataclasses
    >>> from jaxface.papers.mouth_constraint import load_fern_refiner
    >>> dataclasses.replace(model.only("pose", "mouth"), refiners={"ferns": load_fern_refiner()})
    Model(detector=NetworkDetector, refiners=[ferns], heads=[pose, mouth, visibility], max_faces=2)
    """
    file = SHIPPED / "fern-judge.safetensors"
    bounds = read_constants(file)
    hold_parted = bool(bounds.pop("hold_parted"))
    networks = load_ferns(), load_mouth_classifier(), load_model(FernJudge, file)
    return FernRefiner(*networks, hold_parted=hold_parted, **bounds)
