import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxface.models.convolution import convolve, convolve_for_training
from jaxface.models.mixed_convolution import convolve_mixed


@pytest.mark.parametrize(
    ("batch", "height", "size", "stride", "padding"),
    [
        (8, 6, (3, 3), 1, None),
        (8, 6, (3, 3), 2, None),
        (3, 7, (3, 3), 2, None),
        (6, 6, (4, 4), 2, None),
        (1, 6, (1, 1), 1, None),
        (4, 16, (7, 7), 2, (3, 3)),
        (4, 12, (9, 9), 2, (0, 0)),
        (4, 7, (3, 3), 2, (1, 1)),
        (4, 6, (1, 1), 2, (0, 0)),
        (4, 6, (1, 7), 1, (0, 3)),
    ],
)
def test_the_faster_gradient_is_xlas_own(rng, batch, height, size, stride, padding):
    x, kernel = rng.normal(size=(batch, height, 10, 3)), rng.normal(size=(*size, 3, 5))
    plain, faster = (
        jax.jit(jax.grad(lambda x, k, f=f: jnp.sin(f(x, k, stride, padding)).sum(), (0, 1)))(x, kernel)
        for f in (convolve, convolve_for_training)
    )
    for expected, got in zip(plain, faster, strict=True):
        np.testing.assert_allclose(got, expected, atol=1e-3)


@pytest.mark.parametrize(
    ("batch", "height", "stride", "devices"), [(6, 20, 1, 1), (1, 90, 1, 2), (8, 30, 1, 2), (4, 6, 2, 1)]
)
def test_mixed_precision_is_exact_on_small_integers(rng, monkeypatch, batch, height, stride, devices):
    monkeypatch.setattr(jax, "device_count", lambda: devices)
    x, kernel = (np.float32(rng.integers(-3, 4, shape)) for shape in ((batch, height, 10, 3), (3, 3, 3, 5)))
    dy = np.float32(rng.integers(-3, 4, (batch, height // stride, 10 // stride, 5)))

    def results(function):
        y, backward = jax.vjp(lambda x, k: function(x, k, stride), x, kernel)
        return y, *backward(dy)

    plain, mixed = (jax.jit(results, static_argnums=0)(function) for function in (convolve, convolve_mixed))
    jax.tree.map(np.testing.assert_array_equal, mixed, plain)
