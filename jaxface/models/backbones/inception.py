"""Inception V3 (Szegedy et al., on rethinking the Inception architecture), without its auxiliary classifier."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
from flax import nnx

from jaxface.models.backbones.base import Backbone, NamedConvNorm
from jaxface.models.layers import overlapping_max_pool

_Layer = Callable[[jax.Array], jax.Array]


class Branches(nnx.Module):
    """Every branch reads the input, and their outputs are joined along the channels."""

    def __init__(self, *branches: _Layer) -> None:
        self.branches = nnx.List(branches)

    def __call__(self, x: jax.Array) -> jax.Array:
        return jnp.concatenate([branch(x) for branch in self.branches], axis=-1)


def inception_v3(rngs: nnx.Rngs) -> Backbone:
    conv = partial(_conv, rngs, "")
    first = [conv("Conv2d_1a_3x3", 3, 32, stride=2), conv("Conv2d_2a_3x3", 32, 32, padded=False)]
    second = [conv("Conv2d_3b_1x1", 64, 80, (1, 1)), conv("Conv2d_4a_3x3", 80, 192, padded=False)]
    fine = [_fine(rngs, f"Mixed_5{name}.", *widths) for name, widths in _FINE.items()]
    middle = [_middle(rngs, f"Mixed_6{name}.", width) for name, width in _MIDDLE.items()]
    stages = [
        nnx.Sequential(*first, conv("Conv2d_2b_3x3", 32, 64), overlapping_max_pool),
        nnx.Sequential(*second, overlapping_max_pool),
        nnx.Sequential(*fine),
        nnx.Sequential(_first_reduction(rngs), *middle),
        nnx.Sequential(_second_reduction(rngs), _coarse(rngs, "Mixed_7b.", 1280), _coarse(rngs, "Mixed_7c.", 2048)),
    ]
    return Backbone(stages, 2048, ((0.5,) * 3, (0.5,) * 3))


_FINE = {"b": (192, 32), "c": (256, 64), "d": (288, 64)}
_MIDDLE = {"b": 128, "c": 160, "d": 160, "e": 192}
_ONE, _THREE, _WIDE, _TALL = (1, 1), (3, 3), (1, 7), (7, 1)


def _conv(
    rngs: nnx.Rngs,
    block: str,
    name: str,
    inputs: int,
    outputs: int,
    kernel: tuple[int, int] = _THREE,
    *,
    stride: int = 1,
    padded: bool = True,
) -> NamedConvNorm:
    padding = (kernel[0] // 2, kernel[1] // 2) if padded and stride == 1 else (0, 0)
    options = {"kernel": kernel, "stride": stride, "padding": padding, "epsilon": 1e-3}
    return NamedConvNorm(f"{block}{name}.conv", f"{block}{name}.bn", inputs, outputs, **options, rngs=rngs)


def _chain(
    rngs: nnx.Rngs, name: str, inputs: int, *layers: tuple[int, tuple[int, int]], stride: int = 1
) -> nnx.Sequential:
    """Convolutions `name_1`, `name_2` and so on, each given by its width and kernel. The last has the stride."""
    chain = []
    for number, (width, kernel) in enumerate(layers, 1):
        step = stride if number == len(layers) else 1
        chain.append(_conv(rngs, name, f"_{number}", inputs, width, kernel, stride=step))
        inputs = width
    return nnx.Sequential(*chain)


def _block(rngs: nnx.Rngs, name: str, inputs: int, direct: int, pooled: int, *branches: _Layer) -> Branches:
    averaged = nnx.Sequential(_average, _conv(rngs, name, "branch_pool", inputs, pooled, _ONE))
    return Branches(_conv(rngs, name, "branch1x1", inputs, direct, _ONE), *branches, averaged)


def _fine(rngs: nnx.Rngs, name: str, inputs: int, pooled: int) -> Branches:
    five = _chain(rngs, f"{name}branch5x5", inputs, (48, _ONE), (64, (5, 5)))
    double = _chain(rngs, f"{name}branch3x3dbl", inputs, (64, _ONE), (96, _THREE), (96, _THREE))
    return _block(rngs, name, inputs, 64, pooled, five, double)


def _first_reduction(rngs: nnx.Rngs) -> Branches:
    double = _chain(rngs, "Mixed_6a.branch3x3dbl", 288, (64, _ONE), (96, _THREE), (96, _THREE), stride=2)
    return Branches(_conv(rngs, "Mixed_6a.", "branch3x3", 288, 384, stride=2), double, overlapping_max_pool)


def _middle(rngs: nnx.Rngs, name: str, width: int) -> Branches:
    seven = _chain(rngs, f"{name}branch7x7", 768, (width, _ONE), (width, _WIDE), (192, _TALL))
    inner = [(width, kernel) for kernel in (_ONE, _TALL, _WIDE, _TALL)]
    return _block(rngs, name, 768, 192, 192, seven, _chain(rngs, f"{name}branch7x7dbl", 768, *inner, (192, _WIDE)))


def _second_reduction(rngs: nnx.Rngs) -> Branches:
    three = _chain(rngs, "Mixed_7a.branch3x3", 768, (192, _ONE), (320, _THREE), stride=2)
    seven = _chain(rngs, "Mixed_7a.branch7x7x3", 768, *((192, k) for k in (_ONE, _WIDE, _TALL, _THREE)), stride=2)
    return Branches(three, seven, overlapping_max_pool)


def _coarse(rngs: nnx.Rngs, name: str, inputs: int) -> Branches:
    def forked(branch: str, *layers: tuple[int, tuple[int, int]]) -> nnx.Sequential:
        last = f"{branch}_{len(layers) + 1}"
        fork = [_conv(rngs, name, last + side, 384, 384, kernel) for side, kernel in (("a", (1, 3)), ("b", (3, 1)))]
        return nnx.Sequential(_chain(rngs, name + branch, inputs, *layers), Branches(*fork))

    branches = forked("branch3x3", (384, _ONE)), forked("branch3x3dbl", (448, _ONE), (384, _THREE))
    return _block(rngs, name, inputs, 320, 192, *branches)


def _average(x: jax.Array) -> jax.Array:
    return nnx.avg_pool(x, (3, 3), padding="SAME")
