"""The convolutional blocks that every network here is built from. Arrays are (batch, H, W, channels)."""

import math
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx

from jaxface.models.convolution import Padding, convolve
from jaxface.models.mixed_convolution import convolve_mixed


class Conv(nnx.Module):
    """Convolution and a bias, by default without padding."""

    def __init__(
        self, inputs: int, outputs: int, *, kernel: int, stride: int = 1, padding: Padding = (0, 0), rngs: nnx.Rngs
    ) -> None:
        self.kernel = nnx.Param(random_kernel(rngs, (kernel, kernel, inputs, outputs)) * 2**0.5)
        self.bias = nnx.Param(jnp.zeros(outputs))
        self.stride, self.padding = stride, padding
        self.compute_dtype = jnp.float32

    def __call__(self, x: jax.Array) -> jax.Array:
        return _convolve(self, x) + self.bias[...][None, None, None]


class ConvNorm(nnx.Module):
    """Convolution, batch normalisation and, unless `linear`, ReLU."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        *,
        kernel: int | tuple[int, int] = 3,
        stride: int = 1,
        padding: Padding = None,
        linear: bool = False,
        epsilon: float = 1e-5,
        rngs: nnx.Rngs,
    ) -> None:
        window = (kernel, kernel) if isinstance(kernel, int) else kernel
        self.kernel = nnx.Param(random_kernel(rngs, (*window, inputs, outputs)))
        self.norm = nnx.BatchNorm(outputs, momentum=0.95, epsilon=epsilon, rngs=rngs)
        self.stride, self.padding = stride, padding
        self.linear = linear
        self.compute_dtype = jnp.float32
        """Of the convolution alone. Mixed-precision training sets bfloat16."""

    @property
    def training(self) -> bool:
        return not self.norm.use_running_average

    def __call__(self, x: jax.Array) -> jax.Array:
        x = _convolve(self, x, training=self.training)
        x = self.norm(x) if self.training else _normalise_as_stored(self.norm, x)
        return x if self.linear else jax.nn.relu(x)


def _normalise_as_stored(norm: Any, x: jax.Array) -> jax.Array:
    """The statistics get no gradient, so that a loop over all of a pytree's leaves does not train them."""
    mean, variance = jax.lax.stop_gradient((norm.mean[...], norm.var[...]))
    factor = jax.lax.rsqrt(variance + norm.epsilon) * norm.scale[...]
    return (x - mean[None, None, None]) * factor[None, None, None] + norm.bias[...][None, None, None]


def _convolve(layer: Conv | ConvNorm, x: jax.Array, *, training: bool = False) -> jax.Array:
    convolution = convolve_mixed if layer.compute_dtype == jnp.bfloat16 else partial(convolve, training=training)
    return convolution(x.astype(jnp.float32), jnp.asarray(layer.kernel[...], jnp.float32), layer.stride, layer.padding)


class Residual(nnx.Module):
    """Two 3x3 convolutions around a shortcut (He et al., on residual learning)."""

    def __init__(self, width: int, *, rngs: nnx.Rngs) -> None:
        self.first = ConvNorm(width, width, rngs=rngs)
        self.second = ConvNorm(width, width, linear=True, rngs=rngs)

    def __call__(self, x: jax.Array) -> jax.Array:
        return jax.nn.relu(x + self.second(self.first(x)))


class Down(nnx.Module):
    """Halve the resolution, then `depth` more convolutions: residual pairs, and a plain one if it is odd."""

    def __init__(self, inputs: int, outputs: int, depth: int, *, rngs: nnx.Rngs) -> None:
        self.layers = nnx.List(
            [
                ConvNorm(inputs, outputs, stride=2, rngs=rngs),
                *(ConvNorm(outputs, outputs, rngs=rngs) for _ in range(depth % 2)),
                *(Residual(outputs, rngs=rngs) for _ in range(depth // 2)),
            ]
        )

    def __call__(self, x: jax.Array) -> jax.Array:
        for layer in self.layers:
            x = layer(x)
        return x


class Up(nnx.Module):
    """Double the resolution of coarse features and merge them into finer ones."""

    def __init__(self, coarse: int, fine: int, outputs: int | None = None, *, rngs: nnx.Rngs) -> None:
        self.project = ConvNorm(coarse, fine, kernel=1, linear=True, rngs=rngs)
        self.merge = ConvNorm(fine, outputs or fine, rngs=rngs)

    def __call__(self, coarse: jax.Array, fine: jax.Array) -> jax.Array:
        return self.merge(fine + jnp.repeat(jnp.repeat(self.project(coarse), 2, axis=1), 2, axis=2))


class NoRandomness(NamedTuple):
    """Stands for `nnx.Rngs` in a model whose weights will be replaced. Drawing them takes long, even in a trace."""

    key: jax.Array

    def params(self) -> jax.Array:
        return self.key


def random_kernel(rngs: nnx.Rngs | NoRandomness, shape: tuple[int, ...]) -> jax.Array:
    """Weights (..., outputs) that keep the variance of their input."""
    if isinstance(rngs, NoRandomness):
        return jnp.zeros(shape)
    return jax.random.normal(rngs.params(), shape) / math.prod(shape[:-1]) ** 0.5


def max_pool(x: jax.Array) -> jax.Array:
    """The largest of each 2x2 square; an odd last row or column is dropped. XLA's own has a slow gradient."""
    height, width = x.shape[1] // 2, x.shape[2] // 2
    squares = x[:, : 2 * height, : 2 * width].reshape(len(x), height, 2, width, 2, -1)
    return squares.max(axis=(2, 4))


def overlapping_max_pool(x: jax.Array) -> jax.Array:
    """The largest of each 3x3 square, at stride 2. On a CPU, XLA's own takes ten times as long."""
    x = jnp.maximum(jnp.maximum(x[:, :-2:2], x[:, 1:-1:2]), x[:, 2::2])
    return jnp.maximum(jnp.maximum(x[:, :, :-2:2], x[:, :, 1:-1:2]), x[:, :, 2::2])


def freeze(layers: object) -> None:
    """Turn parameters into plain variables, which are stored but not trained."""
    for module in [node for _, node in nnx.iter_graph(layers) if isinstance(node, nnx.Module)]:
        for name, value in list(vars(module).items()):
            if isinstance(value, nnx.Param):
                setattr(module, name, nnx.Variable(value.get_value()))
