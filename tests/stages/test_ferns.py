"""The shipped ferns and mouth classifier, alone and as a model's only refiner."""

from dataclasses import replace

import jax
import numpy as np
import pytest

import jaxface
from jaxface import ops
from jaxface.papers.mouth_constraint import load_fern_refiner
from jaxface.stages import Fit, Mirrored, Patch


@pytest.fixture(scope="module")
def refiner():
    return load_fern_refiner()


@jax.jit
def refine(refiner, pixels, view):
    return refiner(Patch.of(pixels), Fit.at(view))


@pytest.fixture(scope="module")
def face(photo, clean):
    """The pixels of a patch, and `fast`'s points in it."""
    return photo[:256, 96:352] / np.float32(255), clean.landmarks[0] - np.float32([[96, 0]])


def test_the_ferns_work_from_the_boxes_of_faces(refiner, photo, clean):
    shape = jax.jit(lambda ferns, *face: ferns(*face))(refiner.network, photo.mean(axis=2), clean.boxes[0])
    assert ops.nme_outer_eyes(shape, clean.landmarks[0]) < 5
    with pytest.raises(ValueError, match=r"got shape \(1, 4\)"):
        refiner.network(photo.mean(axis=2), clean.boxes)
    with pytest.raises(ValueError, match=r"got shape \(512, 512, 3\)"):
        refiner.network(photo, clean.boxes[0])


def test_the_refiner_finds_a_face_at_any_roll_from_a_view_that_is_off(refiner, face):
    pixels, shape = face
    for _ in range(4):
        view = ops.face_view(shape)
        fit = refine(refiner, pixels, ops.View(view.centre + 4, 1.1 * view.side, view.down))
        assert ops.nme_outer_eyes(fit.landmarks, shape) < 5
        pixels, shape = np.rot90(pixels), np.c_[shape[:, 1], 255 - shape[:, 0]]


def test_the_judge_believes_the_face_and_nothing_else(refiner, face, photo):
    (pixels, shape), confidence = face, jaxface.load().calibration.confidence
    fit = refine(refiner, pixels, view := ops.face_view(shape))
    assert fit.face_logits[0] > 0
    assert confidence(fit.variance)[36:].min() > 0.6
    for other in (0 * pixels, photo[256:, :256] / np.float32(255), photo[:256, 256:] / np.float32(255)):
        assert refine(refiner, other, view).face_logits[0] < 0


@pytest.mark.parametrize("state", range(3))
def test_the_lips_obey_the_classifier(face, state):
    refiner, (pixels, shape) = load_fern_refiner(), face
    refiner.classifier.output.bias[...] = 100.0 * jax.nn.one_hot(state, 3)
    assert ops.mouth_state(refine(refiner, pixels, ops.face_view(shape)).landmarks) == state


def test_the_refiner_sees_a_mirrored_patch(refiner, face):
    pixels, shape = np.roll(face[0], 40, axis=1), face[1] + np.float32([[40, 0]])
    assert ops.nme_outer_eyes(refine(Mirrored(refiner), pixels, ops.face_view(shape)).landmarks, shape) < 5


def test_a_model_of_ferns_is_saved_loaded_jitted_and_vmapped(refiner, face, tmp_path):
    model, (pixels, shape) = replace(jaxface.load(max_faces=1).only(), refiners={"ferns": refiner}), face
    jaxface.save(model, tmp_path)
    loaded = jaxface.load(tmp_path)
    assert jax.tree.structure(loaded) == jax.tree.structure(model)
    assert all(map(np.array_equal, jax.tree.leaves(loaded), jax.tree.leaves(model)))
    faces = jax.jit(lambda model, images: jax.vmap(model)(images))(loaded, np.stack([pixels, 0 * pixels]))
    assert faces.valid.tolist() == [[True], [False]]
    assert ops.nme_outer_eyes(faces.landmarks[0, 0], shape) < 5
