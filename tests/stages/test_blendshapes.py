"""Blendshapes, on faces that are made from the shipped model's own shapes and on warps of the bundled photo."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from face_warps import moved_photo
from scenes import head, scene

import jaxface
from jaxface import ops
from jaxface.models.blendshapes import POINTS
from jaxface.ops.blendshapes import project
from jaxface.stages.shipped.blendshapes import BROWS, MOUTH


@pytest.fixture(scope="module")
def shipped():
    return jaxface.load().heads["blendshapes"]


@jax.jit
def _read(shipped, weights, pose, openness):
    network = shipped.network
    solid = network.resting[2] + jnp.tensordot(weights, network.modes[...], 1)
    landmarks = jnp.zeros((68, 2)).at[POINTS].set(100 + 9 * project(solid, ops.pose_to_rotation(pose)))
    outputs = pose._asdict() | {"eye_left_open": openness[0], "eye_right_open": openness[1]}
    return shipped.against(network.own, landmarks, outputs)


def read(shipped, movements, pose=(0, 0, 0), openness=(1, 1)):
    weights = np.float32([movements.get(name, 0) for name in shipped.network.config.names])
    outputs = _read(shipped, weights, ops.Pose(*np.float32(pose)), np.float32(openness))
    return {name[3:]: value for c in shipped.columns for name, value in zip(c.names, outputs[c.output], strict=True)}


@pytest.mark.parametrize("pose", [(0, 0, 0), (20, 10, 0), (-15, -20, 160)])
def test_a_resting_face_reads_near_zero(shipped, pose):
    assert max(read(shipped, {}, pose).values()) < 0.15


@pytest.mark.parametrize("name", ["mouthSmile", "mouthFrown", "browDown", "browOuterUp"])
@pytest.mark.parametrize("pose", [(0, 0, 0), (15, 0, 90)])
def test_each_side_moves_alone(shipped, name, pose):
    rest = read(shipped, {}, pose)
    for moved, still in (("Left", "Right"), ("Right", "Left")):
        shapes = read(shipped, {f"{name}_{moved[0]}": 1}, pose)
        assert shapes[name + moved] == max(shapes.values()) > 0.4
        assert max(abs(shapes[other] - rest[other]) for other in shapes if other.endswith(still)) < 0.06


def test_the_lids_follow_each_eyes_openness(shipped):
    shapes = read(shipped, {}, openness=(0, 1.7))
    assert [shapes[f"eye{kind}{side}"] for kind in ("Blink", "Wide") for side in ("Left", "Right")] == [1, 0, 0, 1]


def test_the_bundled_face_smiles(clean):
    shapes = clean.blendshapes
    assert min(shapes["mouthSmileLeft"], shapes["mouthSmileRight"]) > 0.5
    assert max(shapes["mouthFrownLeft"], shapes["mouthPucker"], shapes["eyeBlinkLeft"]) < 0.3
    assert clean.records()[0].cells["bs_jawOpen"] == pytest.approx(shapes["jawOpen"][0], abs=1e-3)


def with_left_brow_raised(photo, clean):
    """Her left is the picture's right."""
    moves = np.zeros((68, 2))
    moves[22:27, 1] = -7
    return moved_photo(photo, clean.landmarks[0], moves)


def test_a_neutral_photo_is_the_zero_from_which_a_brow_rises(photo, clean):
    same, raised = (jaxface.analyze(p, neutral=photo).blendshapes for p in (photo, with_left_brow_raised(photo, clean)))
    assert max(same[name] for name in BROWS + MOUTH) < 0.05
    assert raised["browOuterUpLeft"] > 0.2
    assert max(raised["browOuterUpRight"], raised["browDownRight"]) < raised["browOuterUpLeft"] / 2
    assert jaxface.analyze(photo).blendshapes["mouthSmileLeft"] == clean.blendshapes["mouthSmileLeft"]


def test_a_saved_model_keeps_its_neutral_face(tmp_path, photo):
    jaxface.save(jaxface.load(neutral=photo).heads["blendshapes"], tmp_path)
    model = jaxface.load().with_head("blendshapes", jaxface.load_stage(tmp_path))
    assert jaxface.analyze(photo, model=model).blendshapes["mouthSmileLeft"] < 0.05


def test_what_cannot_be_a_neutral_face_is_refused(photo):
    with pytest.raises(ValueError, match="neutral photo must show exactly one face; it shows 2"):
        jaxface.analyze(photo, neutral=scene((head(photo), 0, 0), (head(photo), 250, 40)))
    masked = photo.copy()
    masked[128:170, 190:260] = 150, 195, 220
    with pytest.raises(ValueError, match="its mouth is covered"):
        jaxface.analyze(photo, neutral=masked)
    assert jaxface.analyze(masked).records()[0].cells["bs_mouthSmileLeft"] is None
    with pytest.raises(ValueError, match="needs the shipped head blendshapes; the model has pose"):
        jaxface.analyze(photo, neutral=photo, model=jaxface.load().only("pose"))
    for call in (jaxface.analyze, lambda p, **k: jaxface.analyze_many([p], **k), lambda _, **k: jaxface.load(**k)):
        with pytest.raises(ValueError, match="from a video's tracks"):
            call(photo, neutral="auto")


def test_auto_learns_the_brows_but_does_not_take_a_smile_for_rest(photo, clean):
    raised = with_left_brow_raised(photo, clean)
    results = {}
    for name, rest, then in (("up", photo, raised), ("down", raised, photo)):
        tracker = jaxface.Tracker(neutral="auto")
        frames = [head(rest)] * 18 + [head(then)] * 3
        results[name] = [tracker.update(frame, index / 10).faces.blendshapes for index, frame in enumerate(frames)]
    for shapes in results.values():
        assert max(shapes[17][name] for name in BROWS) < 0.08
        assert min(each["mouthSmileLeft"] for each in shapes) > 0.5
    assert results["down"][0]["browInnerUp"] > results["down"][17]["browInnerUp"] + 0.1
    assert results["up"][-1]["browOuterUpLeft"] > 0.2
    assert results["down"][-1]["browDownLeft"] > 0.2
