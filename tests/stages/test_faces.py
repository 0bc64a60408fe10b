import inspect
import pickle

import jax
import numpy as np
import pytest
from scenes import head, other_head, scene

import jaxface


@pytest.fixture(scope="module")
def picture(photo):
    return scene((head(photo), 20, 20), (other_head(photo), 280, 40))


@pytest.fixture(scope="module")
def faces(picture):
    return jaxface.analyze(picture)


def test_faces_are_indexed_like_an_array(faces):
    assert [face.landmarks.shape for face in faces] == [(68, 2)] * 2
    assert faces[-1].pose.yaw_deg == faces.pose.yaw_deg[1]
    assert faces[0].expression_names == faces.expression_names[:1]
    assert [len(part) for part in (faces[faces.boxes[:, 0] < 200], faces[::-1], faces[[1, 1, 0]], faces[[]])] == [
        1,
        2,
        3,
        0,
    ]
    assert (bool(faces), bool(faces[0]), bool(faces[:0])) == (True, True, False)
    with pytest.raises(IndexError):
        jax.device_put(faces)[2]


def test_the_data_frame_has_the_values_and_the_repr_is_short(faces):
    table = faces.to_pandas()
    assert (table["face"].tolist(), table["mouth_state"].tolist()) == ([0, 1], faces.mouth_state_names)
    np.testing.assert_array_equal(table[["y_30", "yaw_deg"]], np.c_[faces.landmarks[:, 30, 1], faces.pose.yaw_deg])
    assert len(faces[1].to_pandas()) == 1
    assert repr(faces[[0, 1] * 20]).count("\n") == 4
    assert all(len(line) < 120 for line in repr(faces).splitlines())
    assert "happiness" in repr(faces)
    assert faces._repr_html_().count("<tr>") == 3
    assert "slots" in repr(jax.eval_shape(lambda: faces))


def test_drawing_marks_only_the_valid_faces_on_a_copy(faces, picture):
    before, left = picture.copy(), faces.boxes[:, 0] < 200
    changed = (faces[left].draw(picture / 255) != picture).any(axis=2)
    assert (changed[:, :200].any(), changed[:, 300:].any()) == (True, False)
    np.testing.assert_array_equal(picture, before)


def test_faces_can_come_back_from_a_worker(faces):
    assert pickle.loads(pickle.dumps(faces)).to_pandas().equals(faces.to_pandas())


@pytest.mark.parametrize("name", ["analyze", "analyze_many", "analyze_video", "Tracker", "load"])
def test_options_are_real_keywords(name):
    parameters = inspect.signature(getattr(jaxface, name)).parameters
    assert {"model", "detector", "landmarks", "expression", "frontal"} <= set(parameters)
    assert all(parameter.kind != parameter.VAR_KEYWORD for parameter in parameters.values())
