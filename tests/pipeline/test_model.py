import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scenes import head, other_head, scene

import jaxface


@pytest.fixture(scope="module")
def model():
    return jaxface.load(max_faces=3)


def test_jit_of_vmap_agrees_with_analyze(model, photo):
    two = scene((head(photo), 30, 20), (other_head(photo), 290, 200), size=(512, 512))
    images = np.stack([photo, two, np.zeros_like(photo)])
    slots = jax.jit(jax.vmap(model))(images)
    assert slots.valid.tolist() == [[True, False, False], [True, True, False], [False] * 3]
    for index, image in enumerate(images):
        expected, valid = jaxface.analyze(image), np.asarray(slots.valid[index])
        faces = jax.tree.map(lambda part, i=index: np.asarray(part[i]), slots)
        np.testing.assert_allclose(faces.landmarks[valid], expected.landmarks, atol=0.3)
        np.testing.assert_allclose(faces.boxes[valid], expected.boxes, atol=0.3)
        np.testing.assert_allclose(np.array(faces.pose)[:, valid], expected.pose, atol=0.5)
        np.testing.assert_allclose(faces.scores[valid], expected.scores, atol=0.01)
        np.testing.assert_allclose(faces.expression_probs[valid], expected.expression_probs, atol=0.03)
        assert faces.mouth_state_names == expected.mouth_state_names
        assert not faces.landmarks[~valid].any()


def test_gradients_reach_the_pixels_of_the_face(photo):
    model, image = jaxface.load(max_faces=2), head(photo) / np.float32(255)

    def outputs(image):
        faces = model(image)
        return jnp.stack([faces.landmarks[0, 30, 0], faces.pose.yaw_deg[0], faces.expression_probs[0, 1]])

    pull_back = jax.jit(lambda image, weights: jax.vjp(outputs, image)[1](weights)[0])
    for weights in np.eye(3, dtype=np.float32):
        gradient = np.abs(pull_back(image, weights))
        assert np.isfinite(gradient).all()
        assert gradient[60:170, 40:140].sum() > 0.5 * gradient.sum() > 0
    nobody = pull_back(0 * image, np.ones(3, np.float32))
    np.testing.assert_array_equal(nobody, 0)


def test_the_model_is_a_pytree_and_says_when_its_slots_run_out(photo):
    run, model = jax.jit(lambda model, image: model(image)), jaxface.load(max_faces=1)
    one, two = scene((head(photo), 20, 20)), scene((head(photo), 20, 20), (head(photo), 280, 40))
    assert [bool(run(model, image).overflow) for image in (one, two)] == [False, True]
    assert run(model, two).valid.tolist() == [True]


@pytest.mark.parametrize(
    ("image", "cause"),
    [(np.zeros((3, 64, 64)), "channels last"), (np.zeros((2, 9, 9, 3)), "vmap"), (np.zeros((9, 9, 3), int), "int")],
)
def test_wrong_images_name_the_cause(model, image, cause):
    with pytest.raises(ValueError, match=cause):
        model(image)
