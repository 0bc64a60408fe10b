import jax
import numpy as np
from flax import nnx

from jaxface.models.folding import fold_norms
from jaxface.models.layers import Down
from jaxface.models.storage import SHIPPED, load_model
from jaxface.models.visibility import MouthVisibility


def test_a_folded_network_gives_the_same_with_fewer_arrays(rng):
    network = load_model(MouthVisibility, SHIPPED / "mouth-visibility.safetensors")
    folded, crops = fold_norms(network), rng.random((2, *[network.config.size] * 2, 3), np.float32)
    expected, got = jax.jit(lambda *networks: [each(crops) for each in networks])(network, folded)
    np.testing.assert_allclose(got, expected, atol=1e-3)
    assert len(jax.tree.leaves(folded)) < len(jax.tree.leaves(network)) / 2


def test_layers_that_use_the_batchs_statistics_stay_as_they_are():
    layers = nnx.eval_shape(lambda: Down(4, 4, 0, rngs=nnx.Rngs(0)))
    assert jax.tree.structure(fold_norms(layers)) == jax.tree.structure(layers)
