"""The stages of the landmark cascade, and wrappers for any refiner."""

from dataclasses import field
from typing import cast

import jax
import jax.numpy as jnp
import numpy as np

from jaxface import ops
from jaxface.models.eyes import EYE, OTHER_EYE, EyeConfig, EyeStage
from jaxface.models.landmarks import STRIDE, LandmarkStage, ResNetStage
from jaxface.ops.meshes import on_any_mesh
from jaxface.stages.patch import PATCH_SIZE, Patch
from jaxface.stages.protocols import Fit, Refiner
from jaxface.stages.pytrees import STATIC, pytree


@pytree
class NetworkRefiner:
    """A network that looks at the levelled face, or at its mouth, and places those points anew."""

    network: LandmarkStage | ResNetStage

    @on_any_mesh
    def __call__(self, patch: Patch, fit: Fit) -> Fit:
        config = self.network.config
        view = fit.view if config.whole_face else config.view(fit.landmarks)
        crop, to_patch = patch.crop(view, config.margin, config.size)
        points, face_logit, mouth_logits, maps = (part[0] for part in self.network(crop[None]))
        landmarks = fit.landmarks.at[config.points].set(ops.transform_points(to_patch, points))
        fit = fit._replace(landmarks=landmarks, mouth_logits=mouth_logits)
        if not config.whole_face:
            return fit
        variance = ops.heatmap_variance(maps) * (STRIDE * config.margin / config.size) ** 2
        return fit._replace(variance=variance, face_logits=(*fit.face_logits, face_logit))


@pytree
class BothEyes:
    """A close look at each eye and its brow. The network knows one side, and sees the other in a mirror."""

    network: EyeStage

    @on_any_mesh
    def __call__(self, patch: Patch, fit: Fit) -> Fit:
        config = cast(EyeConfig, self.network.config)
        (one, from_one), (other, from_other) = (
            patch.crop(config.view(fit.landmarks, eye), config.margin, config.size) for eye in (EYE, OTHER_EYE)
        )
        plain, mirrored = self.network(jnp.stack([one, other[:, ::-1]])).points
        found = ops.transform_points(from_one, plain), ops.transform_points(from_other, _flipped(mirrored, len(other)))
        return fit._replace(landmarks=fit.landmarks.at[np.r_[EYE, OTHER_EYE]].set(jnp.concatenate(found)))


@pytree
class Mirrored:
    """The mean of what a refiner makes of the face and of its mirror image. `extras` come from the face as it is.

    >>> steadier = model.with_refiner("fine", jaxface.stages.Mirrored(model.refiners["fine"]))
    """

    refiner: Refiner

    @on_any_mesh
    def __call__(self, patch: Patch, fit: Fit) -> Fit:
        starts = jax.tree.map(lambda *pair: jnp.stack(pair), fit, _in_mirror(fit))
        ends = jax.vmap(lambda flag, start: self.refiner(patch.in_mirror(flag), start))(np.array([False, True]), starts)
        plain, other = jax.tree.map(lambda pair: pair[0], ends), _in_mirror(jax.tree.map(lambda pair: pair[1], ends))
        mean = jax.tree.map(lambda a, b: (a + b) / 2, plain, other)._replace(extras=plain.extras)
        if len(mean.face_logits) == len(fit.face_logits):  # only those that judge the face have a say in confidence
            return mean
        apart = jnp.sum((plain.landmarks - other.landmarks) ** 2, axis=1) / fit.view.side**2
        return mean._replace(variance=mean.variance + apart / 4)


@pytree
class Blended:
    """Moves the landmarks, and their variance, only `trust` of the way to what a refiner makes of them.

    >>> gentler = model.with_refiner("lips", jaxface.stages.Blended(model.refiners["lips"], trust=0.5))
    """

    refiner: Refiner
    trust: float = field(metadata=STATIC)

    @on_any_mesh
    def __call__(self, patch: Patch, fit: Fit) -> Fit:
        new = self.refiner(patch, fit)
        return new._replace(
            landmarks=fit.landmarks + self.trust * (new.landmarks - fit.landmarks),
            variance=fit.variance + self.trust * (new.variance - fit.variance),
        )


def _in_mirror(fit: Fit) -> Fit:
    centre, side, down = fit.view
    view = ops.View(_flipped(centre[None], PATCH_SIZE)[0], side, down * jnp.array([-1, 1]))
    landmarks = _flipped(fit.landmarks[ops.MIRROR], PATCH_SIZE)
    return fit._replace(view=view, landmarks=landmarks, variance=fit.variance[ops.MIRROR])


def _flipped(points: jax.Array, size: int) -> jax.Array:
    return points * jnp.array([[-1, 1]]) + jnp.array([[size - 1, 0]])
