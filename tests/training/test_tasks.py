"""Each task's labels follow its pixels through the augmentation, and its loss rewards the right answer."""

import jax
import numpy as np
import pytest
from checks import drawn_face
from flax import nnx
from scenes import EYES

import jaxface
from jaxface import ops
from jaxface.cli import SAMPLE_PHOTO
from jaxface.data.ict import MorphableShape
from jaxface.data.records import LabelledFace, LabelledPhoto
from jaxface.io.photos import read_photo
from jaxface.models.detector import DetectorConfig, DetectorNet, cell_grid
from jaxface.models.expression import ExpressionConfig
from jaxface.training import augment
from jaxface.training.tasks.detector.reframing import reframed
from jaxface.training.tasks.detector.samples import CROP_SIZE, draw_sample, on_one_sheet
from jaxface.training.tasks.detector.scenes import face_scene, photo_scene
from jaxface.training.tasks.detector.task import DetectorTask
from jaxface.training.tasks.expression.steady_task import SteadyExpressionTask, restage
from jaxface.training.tasks.expression.task import ExpressionTask
from jaxface.training.tasks.landmarks.hard_views import hard_views, judged_candidates
from jaxface.training.tasks.landmarks.samples import Example, Jitter, eye_examples, face_examples, guess_shapes
from jaxface.training.tasks.landmarks.shape_fitting import ShapeFitter
from jaxface.training.tasks.landmarks.task import LandmarkTask
from jaxface.training.tasks.pose.task import PoseTask
from jaxface.training.tasks.verifier.task import VerifierTask, plain_patch


@pytest.fixture(scope="module")
def networks():
    return jaxface.load().networks


@pytest.fixture
def face(clean):
    """The bundled photo, labelled by the shipped model."""
    return LabelledFace(SAMPLE_PHOTO, "astronaut", clean.landmarks[0])


def losses(task, model, size=16):
    return jax.jit(task.loss)(model, task.batch(np.random.default_rng(0), size))


@pytest.mark.parametrize(("side", "mirror"), [(40, False), (200, True)])
def test_points_move_with_their_pixels(side, mirror):
    image = np.zeros((120, 150), np.uint8)
    image[46:55, 66:75] = 255
    matrix = augment.view_matrix(np.array([66.0, 55.0]), side, 0.5, 48, mirror=mirror)
    crop = augment.warp(image, matrix, 48)
    centre = (np.mgrid[:48, :48][::-1] * crop).sum(axis=(1, 2)) / crop.sum()
    np.testing.assert_allclose(centre, augment.move_points(matrix, np.array([70.0, 50.0])), atol=0.1)


def test_the_shipped_detector_fits_the_detector_tasks_targets(face, clean, photo):
    scenes = [face_scene(face), photo_scene(LabelledPhoto(SAMPLE_PHOTO, "astronaut", clean.boxes), photo)]
    task, shipped = DetectorTask(DetectorConfig(), [(1, scenes)], scenes), jaxface.load().networks.detector
    untrained = DetectorNet(shipped.config, rngs=nnx.Rngs(0))
    untrained.eval()
    after, before = losses(task, shipped), losses(task, untrained)
    assert all(after[term] < 0.6 * before[term] for term in ("face", "box", "roll"))
    assert task.validate(shipped)["cell_ap"] > 0.75


def test_on_a_sheet_each_face_keeps_its_pixels_and_its_cells(face):
    rng, scene = np.random.default_rng(3), face_scene(face)
    crops = [draw_sample(rng, scene) for _ in range(4)]
    sheet = on_one_sheet(crops)
    np.testing.assert_array_equal(sheet["image"][:CROP_SIZE, CROP_SIZE:], crops[1]["image"])
    cells, marked = cell_grid(2 * CROP_SIZE, 2 * CROP_SIZE)[0], sheet["positive"] > 0
    assert marked.sum() == sum(crop["positive"].sum() for crop in crops) > 4
    assert np.linalg.norm(cells - sheet["centre"], axis=1)[marked].max() < 30


@pytest.mark.parametrize("name", ["coarse", "fine", "lips"])
def test_each_shipped_stage_fits_the_landmark_tasks_targets(face, networks, name):
    stage = getattr(networks, name)
    examples = face_examples([face] * 8, stage.config, np.stack([face.points] * 8), read_photo)
    task = LandmarkTask(stage.config, Jitter(0.02, 0.05, 0.1), [(1, examples)], {"own": examples})
    assert losses(task, stage)["points"] < 1.2
    assert task.validate(stage)["own_error"] < 2.5


def test_the_shipped_eye_stage_fits_the_targets_of_either_eye(face):
    stage = jaxface.load("accurate").networks.brows
    one, other = eye_examples([face], stage.config, face.points[None], read_photo)
    assert one.view.centre[0] < face.points[27, 0] < other.view.centre[0]
    task = LandmarkTask(stage.config, Jitter(0.02, 0.05, 0.1), [(1, [one, other])], {"one": [one], "other": [other]})
    terms, figures = losses(task, stage), task.validate(stage)
    assert terms.keys() == {"maps", "points"}
    assert terms["points"] < 1.2
    assert max(figures["one_error"], figures["other_error"]) < 2.5


def test_boxes_follow_a_reframed_photo(rng):
    image = np.zeros((300, 500, 3), np.uint8)
    image[100:140, 60:90] = 255
    photo = LabelledPhoto(SAMPLE_PHOTO, "bright", np.array([[60.0, 100, 90, 140]]))
    framed = list(reframed(rng, photo, image, frames=6))
    assert len({pixels.tobytes() for _, pixels in framed}) == 8
    for moved, pixels in framed:
        bright = np.argwhere(pixels[..., 0] > 127)[:, ::-1]
        np.testing.assert_allclose(moved.boxes, [[*bright.min(axis=0), *bright.max(axis=0) + 1]], atol=1)


def test_five_points_frame_a_face_like_its_68(rng):
    known = drawn_face() + rng.normal(0, 1, (50, 68, 2))
    shape = 3 * drawn_face() @ [[0.8, 0.6], [-0.6, 0.8]] + 200
    np.testing.assert_allclose(guess_shapes(np.array(ops.five_points(shape))[None], known)[0], shape, atol=3)


def test_non_faces_keep_clear_of_the_face(photo, clean):
    examples, _ = hard_views(
        jaxface.load().networks.detector, [LabelledPhoto(SAMPLE_PHOTO, "astronaut", clean.boxes)] * 9, [photo] * 9
    )
    assert len(examples) > 9
    assert all(np.linalg.norm(e.view.centre - EYES) > 40 for e in examples if 50 < e.view.side < 200)


def test_the_shipped_verifier_fits_the_labels_of_plain_and_mirrored_candidates(photo, clean):
    labelled, verifier = (
        LabelledPhoto(SAMPLE_PHOTO, "astronaut", clean.boxes),
        jaxface.load("accurate").networks.verifier,
    )
    examples = [
        example
        for example, *_ in judged_candidates(jaxface.load().networks.detector, [labelled], [photo], sides=(512, 400))
    ]
    faces, others = ([e for e in examples if bool(e.face) == is_face] for is_face in (True, False))
    expected = plain_patch(Example(photo, ops.face_view(clean.landmarks[0]), None)).ravel()
    assert [np.corrcoef(plain_patch(e).ravel(), expected)[0, 1] > 0.75 for e in faces] == [True, True]
    task = VerifierTask(verifier.config, [(1, faces), (1, others)], examples)
    assert losses(task, verifier)["face"] < 0.4
    assert task.validate(verifier)["score"] == 1


def test_restaging_changes_the_corners_more_than_the_face(rng):
    crop = np.full((48, 48), 128, np.uint8)
    views = np.array([restage(rng, crop, 0 * crop) for _ in range(200)], float)
    changed = np.abs(views - views[:, 24:25, 24:25]) > 20
    assert changed[:, 14:38, 14:34].mean() < 0.01
    assert changed[:, [0, -1], [0, -1]].mean() > 0.3


@pytest.mark.parametrize("kind", [ExpressionTask, SteadyExpressionTask])
def test_the_expression_task_rewards_the_true_class(photo, networks, kind):
    smile = photo[60:180, 165:285].mean(axis=2)[::5, ::5].repeat(2, axis=0).repeat(2, axis=1).astype(np.uint8)[None]
    config = ExpressionConfig(networks.expression.config.classes)
    right, wrong = (kind(config, (smile, np.eye(8)[[i]]), (smile, np.array([i]))) for i in (1, 4))
    assert losses(right, networks.expression)["votes"] < 0.3 * losses(wrong, networks.expression)["votes"]
    assert [task.validate(networks.expression)["accuracy"] for task in (right, wrong)] == [1, 0]


def test_the_pose_task_recovers_the_poses_of_its_own_shape(rng, networks):
    mean, modes = np.asarray(networks.pose.mean[...]), np.asarray(networks.pose.modes[...])
    mean = (mean + mean[ops.MIRROR] * [-1, 1, 1]) / 2
    poses = rng.uniform(-40, 40, (10, 3))
    shapes = np.stack([(mean @ ops.pose_to_rotation(ops.Pose(*pose)).T)[:, :2] * np.array([[9, -9]]) for pose in poses])
    task = PoseTask(networks.pose.config, MorphableShape(mean, modes, 0 * modes), (shapes, poses), (shapes, poses), 0)
    model = task.build(nnx.Rngs(0))
    assert losses(task, model)["rotation"] < 0.01
    assert task.validate(model)["score"] > -0.05


def test_shapes_for_later_stages_are_the_pipelines(photo, face):
    assert ops.nme_outer_eyes(ShapeFitter(jaxface.load())([photo], face.points[None])[0], face.points) < 1
