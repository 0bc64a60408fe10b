import multiprocessing

import cv2
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from checks import same_faces
from scenes import head, other_head, scene

import jaxface
from jaxface import ops


@pytest.fixture(scope="module")
def model():
    return jaxface.load(max_faces=3)


def test_jit_of_vmap_agrees_with_analyze(model, photo):
    two = scene((head(photo), 30, 20), (other_head(photo), 290, 200), size=(512, 512))
    images = np.stack([photo, two, np.zeros_like(photo)])
    slots = jax.jit(jax.vmap(model))(images)
    assert slots.valid.tolist() == [[True, False, False], [True, True, False], [False] * 3]
    for index, image in enumerate(images):
        same_faces(slots[index], jaxface.analyze(image))
        same_faces(model(image), jaxface.analyze(image))
    assert not any(part.any() for part in jax.tree.leaves(slots[~slots.valid]))
    assert slots.to_pandas()[["image", "face"]].to_numpy().tolist() == [[0, 0], [1, 0], [1, 1]]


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
    [
        (np.zeros((3, 64, 64)), "channels last"),
        (np.zeros((2, 9, 9, 3)), "vmap"),
        (np.zeros((9, 9, 3), int), "int"),
        (np.full((9, 9, 3), 255.0), "divide by 255"),
        (np.full((9, 9, 3), 200, jnp.bfloat16), "divide by 255"),
        (np.full((9, 9, 3), np.nan), "NaN"),
    ],
)
def test_wrong_images_name_the_cause(model, image, cause):
    calls = (
        model,
        model.detect,
        lambda x: model.measure(x, [[0, 0, 8, 8]]),
        lambda x: jaxface.align(x, np.ones((68, 2))),
    )
    for call in calls:
        with pytest.raises(ValueError, match=cause):
            call(image)


@pytest.mark.parametrize(
    ("boxes", "cause"),
    [
        ([1, 2, 30, 40], r"\(N, 4\)"),
        ([[50, 50, 30, 40]], "x0 <= x1"),
        ([[0, 0, np.nan, 9]], "x0 <= x1"),
        ([[0, 0, 1e6, 1e6]], "far outside"),
    ],
)
def test_wrong_boxes_name_the_cause(model, photo, boxes, cause):
    for call in (model.measure, lambda image, boxes: jaxface.analyze(image, boxes=boxes)):
        with pytest.raises(ValueError, match=cause):
            call(photo, boxes)


def test_photos_of_many_sizes_compile_a_handful_of_times(photo, rng):
    compiled, model = [], jaxface.load(max_faces=5).only("mouth")
    jax.monitoring.register_event_duration_secs_listener(
        lambda event, seconds, **_: compiled.append(event) if event.endswith("jaxpr_to_mlir_module_duration") else None
    )
    for size in rng.integers(300, 640, (70, 2)).tolist():
        assert np.asarray(model(cv2.resize(photo, size)).valid).any()
    assert 0 < len(compiled) <= 8


def test_detect_gives_the_box_that_measure_turns_into_the_face(model, photo, clean):
    found = model.detect(photo)
    assert (found.boxes.shape, bool(found.valid[0]), bool(found.overflow)) == ((3, 4), True, False)
    assert ops.box_iou(found.boxes[0], clean.boxes[0]) > 0.75
    faces = model.measure(photo, found.boxes)
    assert faces.valid.all()
    assert all(np.isfinite(part).all() for part in jax.tree.leaves(faces))
    assert ops.nme_outer_eyes(faces.landmarks[0], clean.landmarks[0]) < 1
    assert model.measure(photo, []).landmarks.shape == (0, 68, 2)


def test_loose_boxes_give_the_same_face_in_their_own_order(model, photo, clean):
    boxes = [[300, 300, 400, 400], [178, 82, 268, 172], [130, 20, 320, 210], [195, 95, 265, 165]]
    faces = jaxface.analyze(photo, boxes=boxes)
    assert (faces.scores > 0.5).tolist() == [False, True, True, True]
    assert all(ops.nme_outer_eyes(face.landmarks, clean.landmarks[0]) < 1.5 for face in faces[1:])
    same_faces(model.measure(photo, boxes[1:]), faces[1:], slack=2)
    aligned = np.asarray(jaxface.align(photo, clean.landmarks[0], 128, margin=1.9))
    whole, own = jaxface.analyze(aligned, boxes=[[0, 0, 127, 127]]), jaxface.analyze(aligned)
    assert ops.nme_outer_eyes(whole.landmarks[0], own.landmarks[0]) < 1.5
    assert [len(f) for f in jaxface.analyze_many([photo] * 3, boxes=[boxes, [], boxes[:1]])] == [4, 0, 1]
    with pytest.raises(ValueError, match="after 1 only the images go on"):
        list(jaxface.analyze_many([photo] * 2, boxes=[boxes]))


def test_as_a_loss_measure_does_not_reward_a_broken_image(photo, rng):
    model, image, box = jaxface.load().only(), head(photo) / np.float32(255), np.float32([[40, 50, 140, 170]])
    target = jaxface.analyze(image).landmarks
    loss = jax.jit(jax.value_and_grad(lambda x: jnp.mean((model.measure(x, box).landmarks - target) ** 2)))
    (sound, _), (broken, gradient) = loss(image), loss(rng.random(image.shape, np.float32))
    assert broken > 20 * sound
    assert np.isfinite(gradient).all()
    assert np.abs(gradient).sum() > 0


def test_only_keeps_the_heads_named_and_their_cost(model, photo, clean):
    def cost(model):
        return jax.jit(model.measure).lower(photo[:200, :200], np.float32([[0, 0, 99, 99]])).cost_analysis()["flops"]

    faces = jaxface.analyze(photo, model=model.only("pose"))
    assert list(faces.outputs) == ["yaw_deg", "pitch_deg", "roll_deg"]
    np.testing.assert_allclose(faces.pose, clean.pose, atol=0.01)
    assert cost(model.only("pose")) < cost(model) - 5e7
    with pytest.raises(AttributeError, match="no 'expression' head"):
        _ = faces.expression_probs
    with pytest.raises(ValueError, match="no head 'gait'; it has pose, "):
        model.only("gait")


def test_align_levels_a_rolled_face_and_passes_gradients(photo, clean):
    turn = cv2.getRotationMatrix2D((224, 200), 40, 1)
    rolled, points = cv2.warpAffine(photo, turn, (512, 512)), np.float32(clean.landmarks @ turn[:, :2].T + turn[:, 2])
    level = np.asarray(jaxface.align(photo, clean.landmarks[0]))
    assert np.abs(np.asarray(jaxface.align(rolled, points)) - level).mean() < 0.02
    assert abs(jaxface.analyze(level).pose.roll_deg[0]) < 4
    brightness = jax.jit(jax.value_and_grad(lambda *both: jaxface.align(*both).mean(), (0, 1)))
    value, gradients = brightness(photo / np.float32(255), clean.landmarks[0])
    assert value == pytest.approx(level.mean(), abs=1e-4)
    assert all(np.abs(gradient).sum() > 0 for gradient in gradients)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_worker_gets_a_clear_error(photo, clean):
    with multiprocessing.get_context("fork").Pool(1) as pool, pytest.raises(RuntimeError, match="spawn"):
        pool.apply_async(jaxface.analyze, [photo]).get(60)
