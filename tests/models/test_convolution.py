import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxface.models.convolution import convolve, convolve_for_training


@pytest.mark.parametrize(
    ("batch", "height", "size", "stride"), [(8, 6, 3, 1), (8, 6, 3, 2), (3, 7, 3, 2), (6, 6, 4, 2), (1, 6, 1, 1)]
)
def test_the_faster_gradient_is_xlas_own(rng, batch, height, size, stride):
    x, kernel = rng.normal(size=(batch, height, 10, 3)), rng.normal(size=(size, size, 3, 5))
    plain, faster = (
        jax.jit(jax.grad(lambda x, k, f=f: jnp.sin(f(x, k, stride)).sum(), (0, 1)))(x, kernel)
        for f in (convolve, convolve_for_training)
    )
    for expected, got in zip(plain, faster, strict=True):
        np.testing.assert_allclose(got, expected, atol=1e-4)
