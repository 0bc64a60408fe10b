"""A second look at an expression, from a network's features and the landmarks.

FER+'s voters call a mild frown neutral, and so does a network that learnt from them. This learnt from actors too.
"""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
from flax import nnx

from jaxface import ops
from jaxface.ops import safe

POINTS = slice(17, 68)
"""Not the jaw, which tells more about the picture's edge and the head's turn than about the expression."""
_POINT_COUNT = POINTS.stop - POINTS.start


@dataclass(frozen=True)
class ReaderConfig:
    classes: tuple[str, ...]
    features: int
    """How many the network gives."""
    shape_axes: int = 80
    feature_axes: int = 64
    hidden: int = 96


class Whitener(nnx.Module):
    """Vectors along their main axes, in standard deviations."""

    def __init__(self, inputs: int, outputs: int) -> None:
        self.mean, self.axes = nnx.Variable(jnp.zeros(inputs)), nnx.Variable(jnp.zeros((inputs, outputs)))

    def __call__(self, vector: jax.Array) -> jax.Array:
        return safe.matmul(vector - self.mean[...], self.axes[...])


class ExpressionReader(nnx.Module):
    """One face's logits and `evidence` in, better logits out."""

    def __init__(self, config: ReaderConfig, *, rngs: nnx.Rngs) -> None:
        self.config, inputs = config, config.shape_axes + config.feature_axes
        self.shape = Whitener(2 * _POINT_COUNT, config.shape_axes)
        self.features = Whitener(config.features, config.feature_axes)
        self.hidden = nnx.Linear(inputs, config.hidden, rngs=rngs)
        self.classify = nnx.Linear(
            inputs + config.hidden, len(config.classes), kernel_init=nnx.initializers.zeros, rngs=rngs
        )
        self.trust = nnx.Param(jnp.float32(0.6))
        """In the network's own logits."""

    def __call__(self, logits: jax.Array, evidence: jax.Array) -> jax.Array:
        hidden = jax.nn.gelu(self.hidden(evidence))
        return self.trust[...] * logits + self.classify(jnp.concatenate([evidence, hidden]))

    def evidence(self, landmarks: jax.Array, features: jax.Array) -> jax.Array:
        shape = laid_on(landmarks, self.shape.mean[...])
        return jnp.concatenate([self.shape(shape), self.features(features)])

    def scale_logits(self, factor: float) -> None:
        for parameter in (self.trust, *nnx.to_flat_state(nnx.state(self.classify)).leaves):
            parameter[...] *= factor


def laid_on(landmarks: jax.Array, usual: jax.Array) -> jax.Array:
    """A face's `POINTS`, moved, turned and scaled onto the `usual` ones. Those and the result are flat."""
    points = landmarks[POINTS]
    return ops.transform_points(ops.fit_similarity(points, usual.reshape(-1, 2)), points).ravel()
