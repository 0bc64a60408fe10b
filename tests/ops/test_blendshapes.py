import jax
import jax.numpy as jnp
import numpy as np
from checks import agrees, drawn_face, is_finite, turn
from scipy.optimize import minimize

from jaxface import ops


def reference(offsets, modes, costs):
    def loss(w):
        return np.sum((offsets - w @ modes) ** 2) / 2 + costs @ (w - 0.02 * np.log(w))

    return minimize(loss, np.full(len(modes), 0.5), bounds=[(1e-9, 1)] * len(modes), tol=1e-14).x


def test_it_finds_the_minimum_within_the_bounds(rng):
    truths = np.array([[0.6, 0, 0, 0.2, 0], [1.8, -0.5, 0, 0, 0.9], [0, 0, 0, 0, 0]])
    cases = [(truth @ modes, modes, rng.uniform(1, 4, 5)) for truth in truths for modes in [rng.normal(size=(5, 40))]]
    agrees(ops.fit_blendshapes, reference, cases, atol=2e-3)
    assert ops.fit_blendshapes(*cases[1])[0] == 1


def test_a_movement_inside_the_dead_zone_still_raises_its_weight():
    weight = jax.vmap(jax.value_and_grad(lambda x: ops.fit_blendshapes(x[None], jnp.ones((1, 1)), jnp.ones(1))[0]))
    weights, slopes = weight(jnp.linspace(-1, 0.5, 7))
    assert (weights < 0.05).all()
    assert (np.diff(weights) > 0).all()
    assert (slopes > 0).all()


def test_bfloat16_gives_about_the_same_weights(rng):
    modes = rng.normal(size=(5, 40))
    given = rng.uniform(size=5) @ modes, modes, np.ones(5)
    rough, exact = (ops.fit_blendshapes(*(jnp.asarray(x, dtype) for x in given)) for dtype in ("bfloat16", "float32"))
    np.testing.assert_allclose(rough, exact, atol=0.03)


def test_nothing_to_fit_is_finite():
    is_finite(ops.fit_blendshapes, np.zeros(6), np.zeros((3, 6)), np.zeros(3))
    is_finite(lambda points: ops.shape_offsets(points, points, np.arange(4)), np.zeros((8, 2)))


def test_offsets_do_not_depend_on_where_the_face_is():
    rest, moved = drawn_face(), np.zeros((68, 2))
    moved[54] = 3, -4
    cases = [(scale * (rest + moved) @ turn(degrees).T + 50,) for scale, degrees in ((1, 0), (0.3, 40), (4, 170))]
    agrees(lambda points: ops.shape_offsets(points, jnp.asarray(rest), np.arange(27, 48)), lambda _: moved, cases, 1e-3)
