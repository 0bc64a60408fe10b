"""Five points from three small networks, each on its own region and colour (Chen and Yao, on parallel AlexNets)."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax.typing import ArrayLike

from jaxface import ops
from jaxface.models.layers import Conv, max_pool
from jaxface.models.storage import SHIPPED, load_model
from jaxface.ops.images import as_floats

BOX_PIXELS, BORDER = 40, 2
"""A crop shows the box at this size, with a border around it."""
CROP_SIZE, REGION_SIZE = BOX_PIXELS + 2 * BORDER, 30
_DROPOUT = 0.2
_SQUARE_SIDE = 0.83
"""A training box's side over the root of the area of `Faces.boxes`, in the median. Their centres agree."""


class Region(NamedTuple):
    top: int
    bottom: int
    """Rows of the crop."""
    points: slice


REGIONS = (Region(0, 44, slice(0, 5)), Region(0, 30, slice(0, 3)), Region(14, 44, slice(2, 5)))
"""The whole face, the face without the mouth, and the face without the eyes: red, green and blue."""


@dataclass(frozen=True)
class AlexNetConfig:
    """Chooses a `ParallelAlexNet`: by default the paper's full model."""

    parallel: bool = True
    """Use three networks. If false, only the whole face's is used."""
    colour_split: bool = True
    """Give each network one colour channel. If false, all see grey."""
    normalisation: Literal["batch", "response", "none"] = "batch"
    """`response` is the original AlexNet's: local response normalisation, and dropout."""
    widths: tuple[int, int, int, int] = (24, 48, 64, 128)
    dense: int = 128


class SmallAlexNet(nnx.Module):
    """Four convolutions and three dense layers. One channel (batch, 30, 30) in, points (batch, N, 2) out."""

    def __init__(self, config: AlexNetConfig, points: int, *, rngs: nnx.Rngs) -> None:
        widths, self.normalisation = config.widths, config.normalisation
        layers = zip((1, *widths[:-1]), widths, (3, 3, 3, 2), strict=True)
        self.convolutions = nnx.List([Conv(i, o, kernel=kernel, rngs=rngs) for i, o, kernel in layers])
        normalised = widths if self.normalisation == "batch" else ()
        self.norms = nnx.List([nnx.BatchNorm(width, momentum=0.95, rngs=rngs) for width in normalised])
        self.hidden = nnx.List([nnx.Linear(inputs, config.dense, rngs=rngs) for inputs in (widths[-1], config.dense)])
        self.output = nnx.Linear(config.dense, 2 * points, kernel_init=nnx.initializers.zeros, rngs=rngs)

    def __call__(self, regions: jax.Array, dropout_key: jax.Array | None = None) -> jax.Array:
        x = 4 * (regions[..., None] - 0.5)
        for index, convolution in enumerate(self.convolutions):
            x = convolution(x)
            x = jax.nn.relu(max_pool(x) if x.shape[1] > 1 else x)  # the last map is one pixel
            if self.normalisation == "batch":
                x = self.norms[index](x)
            elif self.normalisation == "response" and index < 2:
                x = local_response_norm(x)
        x = x.reshape(len(x), -1)
        for index, layer in enumerate(self.hidden):
            x = jax.nn.relu(layer(x))
            if self.normalisation == "response" and dropout_key is not None:
                x *= jax.random.bernoulli(jax.random.fold_in(dropout_key, index), 1 - _DROPOUT, x.shape) / (
                    1 - _DROPOUT
                )
        return 0.5 + 0.25 * self.output(x).reshape(len(x), -1, 2)


class ParallelAlexNet(nnx.Module):
    """Locates five points: eye centres, nose tip and mouth corners, the image's left first."""

    def __init__(self, config: AlexNetConfig, *, rngs: nnx.Rngs) -> None:
        self.config = config
        counts = [len(range(5)[region.points]) for region in self.regions]
        self.networks = nnx.List([SmallAlexNet(config, count, rngs=rngs) for count in counts])
        self.log_weights = nnx.Param(jnp.zeros((len(counts), 5)))

    @property
    def regions(self) -> tuple[Region, ...]:
        return REGIONS if self.config.parallel else REGIONS[:1]

    def locate(self, image: ArrayLike, box: ArrayLike) -> jax.Array:
        """The five points (5, 2) in the pixels of an RGB image, from a face's box (x0, y0, x1, y1).

        The box is a square from the brows to the chin, as in the training set. `square_box` makes one
        from a box of `Faces.boxes`.
        """
        box = _one_box(box)
        return box[None, :2] + self(cut_crop(as_floats(image), box)[None])[0] * (box[2:] - box[:2])[None]

    def __call__(self, crops: jax.Array) -> jax.Array:
        """RGB crops (batch, 44, 44, 3) from 0 to 1 in; points (batch, 5, 2) out, from 0 to 1 across the box."""
        return self.join(self.opinions(crops))

    def opinions(self, crops: jax.Array, dropout_key: jax.Array | None = None) -> list[jax.Array]:
        """Each network's own points."""
        grey = jax.vmap(ops.to_grey)(crops)
        opinions = []
        for channel, (network, region) in enumerate(zip(self.networks, self.regions, strict=True)):
            pixels = (crops[..., channel] if self.config.colour_split else grey)[:, region.top : region.bottom]
            pixels = jax.image.resize(pixels, (len(crops), REGION_SIZE, REGION_SIZE), "linear", antialias=False)
            opinions.append(network(pixels, dropout_key))
        return opinions

    def join(self, opinions: list[jax.Array]) -> jax.Array:
        """For each point, the weighted mean over the networks that give it."""
        total, weight = jnp.zeros((len(opinions[0]), 5, 2)), jnp.zeros((1, 5, 1))
        for points, log_weights, region in zip(opinions, self.log_weights[...], self.regions, strict=True):
            weights = jnp.exp(log_weights[None, region.points, None])
            total, weight = total.at[:, region.points].add(weights * points), weight.at[:, region.points].add(weights)
        return total / weight


def load_parallel_alexnet() -> ParallelAlexNet:
    """The full model, with the shipped weights.

    >>> from jaxface.papers.parallel_alexnet import load_parallel_alexnet, square_box
    >>> jax.jit(load_parallel_alexnet().locate)(image, square_box(faces.boxes[0])).shape
    (5, 2)
    """
    return load_model(ParallelAlexNet, SHIPPED / "parallel-alexnet.safetensors")


def square_box(box: ArrayLike) -> jax.Array:
    """The box that `locate` expects, from one of `Faces.boxes`."""
    low, high = _one_box(box).reshape(2, 2)
    half = _SQUARE_SIDE / 2 * jnp.sqrt(jnp.prod(high - low))
    return jnp.concatenate([(low + high) / 2 - half, (low + high) / 2 + half])


def cut_crop(image: jax.Array, box: jax.Array, border: int = BORDER) -> jax.Array:
    """The box of a float image at `BOX_PIXELS`, with `border` more on each side."""
    size, step = BOX_PIXELS + 2 * border, (box[2:] - box[:2]) / BOX_PIXELS
    return ops.resize_window(image, box[:2] + 0.5 - border * step, size * step, (size, size))


def local_response_norm(x: jax.Array) -> jax.Array:
    """`x / (2 + 1e-4 * sum of x^2 over five neighbouring channels)^0.75` (Krizhevsky, Sutskever and Hinton)."""
    channels = np.arange(x.shape[-1])
    near = (np.abs(channels[:, None] - channels) <= 2).astype(np.float32)
    root = jax.lax.rsqrt(2 + 1e-4 * (x * x) @ near)
    return x * root * jnp.sqrt(root)


def _one_box(box: ArrayLike) -> jax.Array:
    box = jnp.asarray(box, jnp.float32)
    if box.shape != (4,):
        raise ValueError(f"a box is (x0, y0, x1, y1), got shape {box.shape}; use jax.vmap for several")
    return box
