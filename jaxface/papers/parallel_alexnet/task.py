"""Training the parallel AlexNets, with mirroring, PCA colour jitter and shifts."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from jaxface.data.records import LabelledFace
from jaxface.io.photos import read_photo
from jaxface.models.parallel_alexnet import BORDER, BOX_PIXELS, CROP_SIZE, AlexNetConfig, ParallelAlexNet, cut_crop
from jaxface.ops.shapes import MIRROR_FIVE
from jaxface.runtime.batching import predict
from jaxface.training.task import Batch

_SHIFT = 3
"""The most that a training crop moves, in its own pixels."""
_COLOUR_SIGMA, _BUCKET = 0.1, 128
_LOSS_SCALE = 100


class BoxedFaces(NamedTuple):
    images: np.ndarray
    """uint8 crops with room to shift."""
    points: np.ndarray
    """(N, 5, 2), from 0 to 1 across the box."""

    def crops(self) -> np.ndarray:
        return self.images[:, _SHIFT:-_SHIFT, _SHIFT:-_SHIFT]


def cut_faces(faces: Sequence[LabelledFace]) -> BoxedFaces:
    cut, images = jax.jit(lambda photo, box: cut_crop(photo / 255, box, BORDER + _SHIFT)), []
    for face in faces:
        photo = read_photo(face.path)
        photo = np.pad(photo, [(0, -side % _BUCKET) for side in photo.shape[:2]] + [(0, 0)])  # so that few compile
        images.append(np.round(255 * np.asarray(cut(photo, face.box))).astype(np.uint8))
    boxes, points = np.array([face.box for face in faces])[:, None], np.stack([face.points for face in faces])
    return BoxedFaces(np.stack(images), (points - boxes[..., :2]) / (boxes[..., 2:] - boxes[..., :2]))


def point_errors(model: ParallelAlexNet, faces: BoxedFaces) -> np.ndarray:
    """(N, 5), as shares of the box's width."""
    return np.linalg.norm(predict(model, faces.crops()) - faces.points, axis=-1)


@dataclass(frozen=True)
class FivePointTask:
    config: AlexNetConfig
    training: BoxedFaces
    validation: BoxedFaces

    def build(self, rngs: nnx.Rngs) -> ParallelAlexNet:
        return ParallelAlexNet(self.config, rngs=rngs)

    @functools.cached_property
    def colour_axes(self) -> np.ndarray:
        """The principal axes of the training pixels' colours, as rows, each times its eigenvalue."""
        values, vectors = np.linalg.eigh(np.cov(self.training.images[:, ::8, ::8].reshape(-1, 3).T / 255))
        return (vectors * values).T

    def batch(self, rng: np.random.Generator, size: int) -> Batch:
        chosen, corners = (
            rng.integers(len(self.training.images), size=size),
            rng.integers(2 * _SHIFT + 1, size=(size, 2)),
        )
        windows = zip(self.training.images[chosen], corners, strict=True)
        crops = np.stack([image[y : y + CROP_SIZE, x : x + CROP_SIZE] for image, (x, y) in windows])
        points = self.training.points[chosen] - (corners[:, None] - _SHIFT) / BOX_PIXELS
        mirrored = rng.random(size) < 0.5
        crops[mirrored], points[mirrored] = (
            crops[mirrored, :, ::-1],
            points[mirrored][:, MIRROR_FIVE] * [-1, 1] + [1, 0],
        )
        return {
            "crops": crops,
            "tints": (rng.normal(0, _COLOUR_SIGMA, (size, 3)) @ self.colour_axes).astype(np.float32),
            "points": points.astype(np.float32),
            "seeds": rng.integers(2**31, size=size, dtype=np.int32),
        }

    def loss(self, model: ParallelAlexNet, batch: Batch) -> dict[str, jax.Array]:
        """Each network learns alone, from its squared error. The joined error fits only the mean's weights."""
        crops, true = batch["crops"] / 255 + batch["tints"][:, None, None], batch["points"]
        opinions = model.opinions(crops, jax.random.key(batch["seeds"][0]))
        errors = {
            name: points - true[:, region.points]
            for name, points, region in zip(("face", "upper", "lower"), opinions, model.regions, strict=False)
        }
        errors["joined"] = model.join(jax.lax.stop_gradient(opinions)) - true
        return {name: _LOSS_SCALE * jnp.mean(error**2) for name, error in errors.items()}

    def validate(self, model: ParallelAlexNet) -> dict[str, float]:
        errors = point_errors(model, self.validation)
        return {"score": -float(100 * errors.mean()), "within_5_percent": float(np.mean(errors < 0.05))}
