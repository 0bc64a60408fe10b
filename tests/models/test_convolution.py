from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

from jaxface.models import fourier, winograd
from jaxface.models.convolution import convolve
from jaxface.models.layers import overlapping_max_pool
from jaxface.models.mixed_convolution import convolve_mixed


@pytest.mark.parametrize(
    ("shape", "size", "stride", "padding"),
    [
        ((2, 2), (3, 3), 1, None),
        ((4, 4), (3, 3), 2, None),
        ((3, 7), (3, 3), 2, (1, 1)),
        ((7, 8), (4, 4), 2, (0, 0)),
        ((2, 3), (1, 7), 1, (0, 3)),
    ],
)
def test_on_small_maps_a_product_gives_xlas_convolution(rng, shape, size, stride, padding):
    def xlas(x, kernel):
        pads = "SAME" if padding is None else [(side, side) for side in padding]
        return jax.lax.conv_general_dilated(x, kernel, (stride,) * 2, pads, dimension_numbers=("NHWC", "HWIO", "NHWC"))

    x, kernel = rng.normal(size=(2, *shape, 3)), rng.normal(size=(*size, 3, 5))
    expected, got = (
        jax.jit(jax.grad(lambda x, k, f=f: jnp.sin(f(x, k)).sum(), (0, 1))).trace(x, kernel)
        for f in (xlas, lambda x, k: convolve(x, k, stride, padding))
    )
    assert "conv_general" not in str(got.jaxpr)
    for ours, theirs in zip(*(f.lower().compile()(x, kernel) for f in (got, expected)), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-3)


@pytest.mark.parametrize(
    ("method", "shape", "size", "stride", "padding"),
    [
        (winograd, (2, 2), (3, 3), 1, None),
        (winograd, (3, 6), (3, 3), 1, None),
        (winograd, (7, 8), (3, 3), 1, None),
        (winograd, (6, 9), (3, 3), 1, (0, 0)),
        (fourier, (14, 15), (7, 8), 1, (0, 0)),
        (fourier, (23, 26), (9, 9), 2, (0, 0)),
    ],
)
def test_on_a_large_batch_a_transform_gives_xlas_convolution_and_gradients(
    rng, monkeypatch, method, shape, size, stride, padding
):
    def results(function, x, kernel, dy):
        y, backward = jax.vjp(function, x, kernel)
        return y, *backward(dy)

    def xlas(x, kernel):
        pads = "SAME" if padding is None else "VALID"
        return jax.lax.conv_general_dilated(x, kernel, (stride,) * 2, pads, dimension_numbers=("NHWC", "HWIO", "NHWC"))

    arrays = [np.float32(rng.normal(size=each)) for each in ((32, *shape, 96), (*size, 96, 64))]
    arrays.append(np.float32(rng.normal(size=jax.eval_shape(xlas, *arrays).shape)))
    calls, transformed = [], method.convolve
    monkeypatch.setattr(method, "convolve", lambda *given, **named: calls.append(named) or transformed(*given, **named))
    functions = partial(convolve, stride=stride, padding=padding), xlas
    ours, expected = (jax.jit(results, static_argnums=0)(function, *arrays) for function in functions)
    assert calls
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=2e-4 * b.std()), ours, expected)


@pytest.mark.parametrize("only_for_gradients", [False, True])
def test_newer_jax_takes_the_fourier_transform_only_for_gradients(rng, monkeypatch, only_for_gradients):
    def total(kernel):
        return (convolve(x, kernel, 2, (0, 0)) ** 2).mean()

    monkeypatch.setattr("jaxface.models.convolution._FOURIER_ONLY_FOR_GRADIENTS", only_for_gradients)
    x, kernel = (np.float32(rng.normal(size=shape)) for shape in ((32, 40, 40, 32), (9, 9, 32, 32)))
    forward, backward = (jax.jit(function).lower(kernel) for function in (total, jax.value_and_grad(total)))
    assert ("convolution" in forward.as_text()) == only_for_gradients
    assert "convolution" not in backward.as_text()
    value, gradient = backward.compile()(kernel)
    np.testing.assert_allclose([forward.compile()(kernel), np.vdot(gradient, kernel) / 2], value, rtol=1e-3)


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


def test_overlapping_pooling_and_its_gradient_are_flaxs(rng):
    def results(pool, x):
        return jax.value_and_grad(lambda x: jnp.sin(pool(jax.nn.standardize(x) * 1.3 + 0.7)).mean())(x)

    x = rng.normal(size=(2, 9, 12, 16))
    ours, flaxs = (
        jax.jit(results, static_argnums=0)(pool, x)
        for pool in (overlapping_max_pool, lambda x: nnx.max_pool(x, (3, 3), (2, 2)))
    )
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-6), ours, flaxs)


def test_a_large_batch_may_be_split_over_an_explicit_mesh():
    mesh = jax.sharding.AbstractMesh((2,), ("batch",), axis_types=(jax.sharding.AxisType.Explicit,))
    x = jax.ShapeDtypeStruct((32, 4, 4, 128), np.float32, sharding=jax.NamedSharding(mesh, jax.P("batch")))
    with jax.sharding.use_abstract_mesh(mesh):
        y = jax.eval_shape(partial(convolve, stride=1), x, np.zeros((3, 3, 128, 128), np.float32))
    assert y.sharding.spec[0] == "batch"
