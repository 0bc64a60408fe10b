import jax
import numpy as np
import pytest
from checks import same_faces
from scenes import head, other_head, scene

import jaxface
from jaxface import ops
from jaxface.stages import Blended, Fit, Mirrored, Patch
from jaxface.stages.steps import refine


def test_both_models_see_the_same_face_with_other_networks(photo):
    fast, accurate = (jaxface.analyze(head(photo), model=name) for name in ("fast", "accurate"))
    assert accurate.expression_names == fast.expression_names == ["happiness"]
    assert 0.1 < np.linalg.norm(accurate.landmarks - fast.landmarks, axis=-1).mean() < 2
    assert not np.allclose(accurate.expression_probs, fast.expression_probs, atol=1e-5)
    np.testing.assert_allclose(accurate.pose, fast.pose, atol=3)


def test_the_expression_panel_averages_three_opinions_of_each_crop(photo):
    panel = jaxface.load("accurate").networks.expression
    crops = np.float32([photo[top : top + 144 : 3, 152:296:3, 1] for top in (50, 300)]) / 255
    opinions = [panel.large(crops), panel.large(crops[..., ::-1]), panel.small(crops)]
    np.testing.assert_allclose(panel(crops), np.mean(opinions, axis=0), atol=1e-3)


def test_the_pure_function_agrees_with_analyze_and_says_when_its_slots_run_out(photo):
    model, one = jaxface.load("accurate", max_faces=1), scene((head(photo), 20, 20))
    slots = model(one)
    same_faces(slots, jaxface.analyze(one, model="accurate"))
    assert (slots.valid.tolist(), bool(slots.overflow)) == ([True], False)
    assert model(scene((head(photo), 20, 20), (other_head(photo), 280, 40))).overflow
    assert not model(scene()).valid.any()


@pytest.mark.parametrize(("model", "fall"), [("fast", 0.2), ("accurate", 0.05)])
def test_confidence_falls_where_the_face_is_covered(photo, model, fall):
    """Confidence is the chance of lying near the true place, and `accurate` places a covered mouth better."""
    hidden = head(photo).copy()
    hidden[118:160, 58:122] = photo[300:342, 100:164]
    before, after = (jaxface.analyze(image, model=model).landmark_confidence[0] for image in (head(photo), hidden))
    assert before[36:].min() > 0.8
    assert after[48:].mean() < before[48:].mean() - fall
    assert 1 - after[48:].mean() > 3 * (1 - before[48:].mean())
    assert after[36:48].min() > 0.8


def test_a_second_opinion_on_the_mirrored_face_is_the_mirrored_shape(photo):
    refiners, patch = jaxface.load().refiners, photo[:256, 96:352] / np.float32(255)
    stages = [Mirrored(refiners[name]) for name in ("coarse", "lips")]
    view = ops.View(np.array([127.5, 140]), np.float32(100), np.array([0.0, 1]))
    fit = jax.jit(lambda pixels: refine(stages, Patch.of(pixels), view, ops.MouthConstraint(sure_from=2.0)).landmarks)
    plain, mirrored = fit(patch), fit(patch[:, ::-1])
    np.testing.assert_allclose(ops.shapes.mirror_shapes(np.asarray(mirrored), 256), plain, atol=0.01)


def test_the_eye_stage_puts_both_eyes_and_brows_back_and_moves_nothing_else(photo):
    patch = photo[:256, 96:352]
    true, eyes = jaxface.analyze(patch).landmarks[0], np.r_[17:27, 36:48]
    moved = true + np.float32([2, 3])
    fit = Fit.at(ops.face_view(moved))._replace(landmarks=moved)
    run = jax.jit(lambda stage, fit: stage(Patch.of(patch / np.float32(255)), fit).landmarks)
    refined = np.asarray(run(stage := jaxface.load("accurate").refiners["brows"].refiner, fit))
    np.testing.assert_allclose(run(Blended(stage, trust=0.25), fit), moved + 0.25 * (refined - moved), atol=1e-3)
    assert np.linalg.norm(refined - true, axis=1)[eyes].mean() < 1.5  # from 3.6
    np.testing.assert_array_equal(np.delete(refined, eyes, axis=0), np.delete(moved, eyes, axis=0))


def test_an_unknown_model_is_refused(photo):
    with pytest.raises(ValueError, match='"fast" or "accurate"'):
        jaxface.analyze(photo, model="best")
