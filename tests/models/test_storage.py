import shutil

import numpy as np
import pytest
from flax import nnx

from jaxface.models import storage
from jaxface.models.detector import DetectorNet
from jaxface.models.expression import ExpressionConfig, ExpressionNet
from jaxface.models.pose import PoseModel
from jaxface.models.storage import SHIPPED, WeightsError, load_model, save_model


def test_a_saved_model_comes_back_with_its_config_and_statistics(tmp_path, rng):
    model = ExpressionNet(ExpressionConfig(("wink", "grin"), widths=(8, 8, 8)), rngs=nnx.Rngs(0))
    crops, forward = rng.random((4, 48, 48), np.float32), nnx.jit(lambda model, crops: model(crops))
    for _ in range(20):
        forward(model, crops)
    model.eval()
    save_model(model, tmp_path / "a.safetensors")
    loaded = load_model(ExpressionNet, tmp_path / "a.safetensors")
    assert loaded.config == model.config
    np.testing.assert_allclose(forward(loaded, crops), forward(model, crops), atol=0.02)


@pytest.mark.parametrize(
    "damage",
    [lambda b: b"", lambda b: b[: len(b) // 2], lambda b: b[:-99] + bytes([b[-99] ^ 1]) + b[-98:], lambda b: b[::-1]],
)
def test_a_damaged_file_is_named_as_such(tmp_path, damage):
    (path := tmp_path / "pose.safetensors").write_bytes(damage((SHIPPED / "pose.safetensors").read_bytes()))
    with pytest.raises(WeightsError, match=r"pose\.safetensors is damaged"):
        load_model(PoseModel, path)


def test_missing_files_other_kinds_and_other_versions_are_refused(tmp_path, monkeypatch):
    path = tmp_path / "a.safetensors"
    with pytest.raises(WeightsError, match="does not exist"):
        load_model(PoseModel, path)
    shutil.copy(SHIPPED / "pose.safetensors", path)
    with pytest.raises(WeightsError, match="holds a PoseModel"):
        load_model(DetectorNet, path)
    monkeypatch.setattr(storage, "FORMAT_VERSION", 0)
    with pytest.raises(WeightsError, match="format version 1"):
        load_model(PoseModel, path)


def test_the_shipped_weights_fit_in_forty_megabytes():
    assert 0 < sum(path.stat().st_size for path in SHIPPED.iterdir()) < 40e6
