import cv2
import jax
import numpy as np
import pytest
from flax import nnx

from jaxface import ops
from jaxface.cli import SAMPLE_PHOTO
from jaxface.data.records import LabelledFace
from jaxface.models.backbone_net import BackboneConfig, BackboneNet
from jaxface.models.ferns import FernCascade, FernConfig, in_box
from jaxface.models.parallel_alexnet import BORDER, BOX_PIXELS, AlexNetConfig, square_box
from jaxface.models.storage import load_model, save_model
from jaxface.papers.lbp_capsules.experiment import paper_schedule
from jaxface.papers.lbp_capsules.protocols import Protocol
from jaxface.papers.mouth_constraint.classifier_fitting import fit_colour_rule
from jaxface.papers.mouth_constraint.fern_fitting import Boosting, fit_ferns
from jaxface.papers.parallel_alexnet.task import BoxedFaces, FivePointTask, cut_faces
from jaxface.training.optimizer import make_schedule
from jaxface.training.tasks.expression.cross_validation import assign_folds, require_classes_outside
from jaxface.training.tasks.expression.task import cache_views, class_logits, distort


def test_ferns_learn_to_find_a_face_and_obey_the_constraint(tmp_path, rng, photo, clean):
    grey, images, shapes = cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY), [], []
    for _ in range(44):
        matrix = np.c_[np.eye(2) + rng.normal(0, 0.12, (2, 2)), [0, 0]]
        matrix[:, 2] = 80 - matrix[:, :2] @ clean.landmarks[0].mean(axis=0)
        images.append(cv2.warpAffine(grey, matrix, (160, 160)))
        shapes.append(clean.landmarks[0] @ matrix[:, :2].T + matrix[:, 2])
    images, shapes = np.stack(images), np.stack(shapes)
    config = FernConfig(stages=4, ferns=40, pixels=136, directions=8)
    save_model(fit_ferns(images[4:], shapes[4:], config, Boosting(prior=10)), tmp_path / "ferns.safetensors")
    model, true = load_model(FernCascade, tmp_path / "ferns.safetensors"), shapes[:4]
    boxes = jax.vmap(ops.face_box)(true)
    start = jax.vmap(in_box, (None, 0))(model.mean[...], boxes)
    before, after = (jax.vmap(ops.nme_outer_eyes)(found, true) for found in (start, jax.vmap(model)(images[:4], boxes)))
    assert after.mean() < 0.5 * before.mean()
    constrained = jax.vmap(model, (None, None, 0))(images[0], boxes[0], np.eye(3))
    assert jax.vmap(ops.mouth_state)(constrained).tolist() == [0, 1, 2]


def test_five_points_follow_their_pixels_through_shift_and_mirror(rng, clean):
    face = LabelledFace(SAMPLE_PHOTO, "", np.array(ops.five_points(clean.landmarks[0])), box=square_box(clean.boxes[0]))
    images, points = cut_faces([face])
    pad = (len(images[0]) - BOX_PIXELS) / 2 - 0.5
    places = np.round(points[0] * BOX_PIXELS + pad).astype(int)
    images[:] = 0
    images[0, places[:, 1], places[:, 0]] = [[10], [10], [20], [30], [30]]
    faces = BoxedFaces(images, (places[None] - pad) / BOX_PIXELS)
    batch = FivePointTask(AlexNetConfig(), faces, faces).batch(rng, 30)
    x, y = np.round(batch["points"] * BOX_PIXELS + BORDER - 0.5).astype(int).transpose(2, 0, 1)
    assert (batch["crops"][np.arange(30)[:, None], y, x, 0] == [10, 10, 20, 30, 30]).all()
    assert (x[:, 0] < x[:, 1]).all()
    assert len({crop.tobytes() for crop in batch["crops"]}) > 20


def test_the_colour_rule_is_fitted_to_the_states():
    crops = np.tile(np.uint8([200, 120, 100]), (3, 16, 32, 1))
    crops[1, 7, 10:20] = crops[2, 6:9, 9:23] = 230
    assert jax.vmap(fit_colour_rule(crops, np.arange(3)))(crops / 255).tolist() == [0, 1, 2]


def test_the_papers_capsule_schedule():
    crops = np.zeros(300), np.zeros(300)
    config = paper_schedule(Protocol((), crops, crops, crops))
    assert (config.steps, config.batch_size) == (200 * 10, 30)
    rates = [make_schedule(config)(10 * epoch) for epoch in (0, 79, 80, 159, 160, 199)]
    np.testing.assert_allclose(rates, [0.01, 0.01, 0.005, 0.005, 0.001, 0.001], rtol=1e-5)


@pytest.mark.parametrize("mirror", [False, True])
def test_crops_are_mirrored_only_if_asked(rng, mirror):
    crop = np.zeros((64, 64, 3), np.uint8)
    crop[:, :32] = 255
    views = np.array([distort(rng, crop, mirror) for _ in range(60)], float)
    assert (views[:, :, :20].mean(axis=(1, 2, 3)) < views[:, :, 44:].mean(axis=(1, 2, 3))).any() == mirror


def test_cached_views_give_the_logits_of_their_crops(rng, tmp_path):
    model = BackboneNet(BackboneConfig(("a", "b"), "resnet18", 32), rngs=nnx.Rngs(0))
    model.eval()
    crops = rng.integers(256, size=(3, 32, 32, 3), dtype=np.uint8)
    cached = np.array(cache_views(model, crops, 2, tmp_path, mirror=False, seed=0))
    np.testing.assert_allclose(class_logits(model, cached[:, 0]), class_logits(model, crops), atol=0.01)
    assert not np.allclose(cached[:, 0], cached[:, 1], atol=0.01)


@pytest.mark.parametrize("seed", range(5))
def test_folds_keep_groups_whole_and_spread_each_kind(seed):
    groups = np.random.default_rng(seed).permutation(np.repeat(np.arange(24), 3))
    folds = assign_folds(groups.tolist(), 4, seed, kinds=(groups // 8).tolist())
    assert all(len(set(folds[groups == group])) == 1 for group in range(24))
    assert all(np.bincount(folds[groups // 8 == kind]).tolist() == [6] * 4 for kind in range(3))


def test_a_class_that_one_fold_would_take_whole_is_refused():
    with pytest.raises(ValueError, match="'wink' has too few subjects"):
        require_classes_outside(np.array([0, 0, 1]), ["wink", "grin", "grin"])
