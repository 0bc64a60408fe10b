"""A convolution with a large kernel, as products of discrete Fourier transforms.

On a CPU, XLA's FFT of many small maps is slower than the plain convolution. So the transforms are real matrix products.
"""

import functools
import math

import jax
import jax.numpy as jnp
import numpy as np

from jaxface.models.axes import along, fold_pixels


def share_of_work(maps: tuple[int, ...], kernel: tuple[int, ...], stride: int) -> float:
    """Its products over those of the plain convolution, for maps (H, W) and a kernel (rows, columns, in, out)."""
    height, width = (math.ceil(side / stride) for side in maps)
    rows, columns, inputs, outputs = 1.5 * height, 1.5 * width, kernel[2] * stride**2, kernel[3]
    transforms = rows * width * (height + columns) * (inputs + outputs)
    places = math.prod((side - window) // stride + 1 for side, window in zip(maps, kernel, strict=False))
    return (rows * columns * inputs * outputs + transforms) / (places * math.prod(kernel))


def convolve(x: jax.Array, kernel: jax.Array, stride: int) -> jax.Array:
    """(batch, H, W, in) by (rows, columns, in, out), without padding."""
    sides = [(x.shape[1 + axis] - kernel.shape[axis]) // stride + 1 for axis in range(2)]
    x, kernel = _phases(x, stride), _phases(kernel.transpose(3, 0, 1, 2), stride)
    transforms = [_transforms(x.shape[1 + axis], kernel.shape[1 + axis], sides[axis]) for axis in range(2)]
    for axis, (of_maps, of_kernel, _) in enumerate(transforms, 1):
        x, kernel = along(x, of_maps, axis), along(kernel, of_kernel, axis)
    y = (x.transpose(1, 2, 0, 3) @ kernel.transpose(1, 2, 3, 0)).transpose(2, 0, 1, 3)
    return along(along(y, transforms[1][2], 2), transforms[0][2], 1)


def _phases(x: jax.Array, stride: int) -> jax.Array:
    """Move each square of `stride` pixels into the channels, which leaves a stride of 1."""
    x = jnp.pad(x, [(0, 0), *((0, -side % stride) for side in x.shape[1:3]), (0, 0)])
    return fold_pixels(x, stride)


@functools.cache
def _transforms(length: int, window: int, outputs: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For a line of pixels, for a line of the kernel, and from their products back to a line.

    A complex product takes three real ones (Gauss). The lowest frequency is real, as the highest of an even line is.
    """
    terms = []
    for frequency in range(length // 2 + 1):
        angles = 2 * np.pi * frequency * np.arange(length) / length
        cos, sin = np.cos(angles), np.sin(angles)
        if 2 * frequency % length:
            terms += [(cos + sin, cos, 2 * (cos + sin)), (sin, sin - cos, 2 * cos), (cos, sin + cos, -2 * sin)]
        else:
            terms += [(cos, cos, cos)]
    of_maps, of_kernel, back = np.swapaxes(terms, 0, 1)
    return of_maps, of_kernel[:, :window], back[:, :outputs].T / length
