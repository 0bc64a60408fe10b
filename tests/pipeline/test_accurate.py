import jax
import numpy as np
import pytest
from jaxface.pipeline.cascade import BothEyes, SecondOpinion, fit_shape
from jaxface.pipeline.networks import load_expression, load_eyes, load_stages
from scenes import head, other_head, scene

import jaxface
from jaxface import ops
from jaxface.stages.patch import Patch


def test_both_models_see_the_same_face_with_other_networks(photo):
    fast, accurate = (jaxface.analyze(head(photo), model=name) for name in ("fast", "accurate"))
    assert accurate.expression_names == fast.expression_names == ["happiness"]
    assert 0.1 < np.linalg.norm(accurate.landmarks - fast.landmarks, axis=-1).mean() < 2
    assert not np.allclose(accurate.expression_probs, fast.expression_probs, atol=1e-5)
    np.testing.assert_allclose(accurate.pose, fast.pose, atol=3)


def test_the_expression_panel_averages_three_opinions_of_each_crop(photo):
    panel = load_expression(model="accurate")
    crops = np.float32([photo[top : top + 144 : 3, 152:296:3, 1] for top in (50, 300)]) / 255
    opinions = [panel.large(crops), panel.large(crops[..., ::-1]), panel.small(crops)]
    np.testing.assert_allclose(panel(crops), np.mean(opinions, axis=0), atol=1e-3)


def test_the_pure_function_agrees_with_analyze_and_says_when_its_slots_run_out(photo):
    model, one = jaxface.load("accurate", max_faces=1), scene((head(photo), 20, 20))
    slots, expected = model(one), jaxface.analyze(one, model="accurate")
    np.testing.assert_allclose(slots.landmarks, expected.landmarks, atol=0.3)
    assert (slots.valid.tolist(), bool(slots.overflow)) == ([True], False)
    assert model(scene((head(photo), 20, 20), (other_head(photo), 280, 40))).overflow
    assert not model(scene()).valid.any()


@pytest.mark.parametrize("model", ["fast", "accurate"])
def test_confidence_falls_where_the_face_is_covered(photo, model):
    hidden = head(photo).copy()
    hidden[118:160, 58:122] = photo[300:342, 100:164]
    before, after = (jaxface.analyze(image, model=model).landmark_confidence[0] for image in (head(photo), hidden))
    assert before[36:].min() > 0.8
    assert after[48:].mean() < before[48:].mean() - 0.12
    assert 1 - after[48:].mean() > 3 * (1 - before[48:].mean())
    assert after[36:48].min() > 0.8


def test_a_second_opinion_on_the_mirrored_face_is_the_mirrored_shape(photo):
    stages, patch = (
        [SecondOpinion(stage, trust=1.0) for stage in load_stages()[::2]],
        photo[:256, 96:352] / np.float32(255),
    )
    view = ops.View(np.array([127.5, 140]), np.float32(100), np.array([0.0, 1]))
    fit = jax.jit(lambda pixels: fit_shape(stages, Patch(pixels), view, ops.MouthConstraint(sure_from=2)).shape)
    plain, mirrored = fit(patch), fit(patch[:, ::-1])
    np.testing.assert_allclose(ops.shapes.mirror_shapes(np.asarray(mirrored), 256), plain, atol=0.01)


def test_the_eye_stage_puts_both_eyes_and_brows_back_and_moves_nothing_else(photo):
    patch = photo[:256, 96:352]
    true, eyes = jaxface.analyze(patch).landmarks[0], np.r_[17:27, 36:48]
    moved = true + np.float32([2, 3])
    refined = jax.jit(lambda stage: stage(Patch(patch / np.float32(255)), jax.numpy.asarray(moved)))(
        BothEyes(load_eyes(), trust=1.0)
    )
    assert np.linalg.norm(refined - true, axis=1)[eyes].mean() < 1.5  # from 3.6
    np.testing.assert_array_equal(np.delete(refined, eyes, axis=0), np.delete(moved, eyes, axis=0))


def test_an_unknown_model_is_refused(photo):
    with pytest.raises(ValueError, match='"fast" or "accurate"'):
        jaxface.analyze(photo, model="best")
