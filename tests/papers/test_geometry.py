import numpy as np

import jaxface


def test_mouth_constraint(quick, data, tmp_path):
    results = quick("mouth_constraint", data)
    for classifier in results["classifiers"]["framed_by_true_points"].values():
        assert np.sum(classifier["confusion"]) == results["faces"]["test"]
    for rows in results["cascades"].values():
        assert rows["true_state"]["test_always_bound"]["mouth_state_percent"] == 100
        assert rows["none"]["test"]["mouth_state_percent"] < 100
        assert rows["classifier_state"]["test"]["nme"] < 9
    chosen = results["cascades"]["ferns"]["classifier_state"]["constraint"]
    assert vars(jaxface.load_stage(tmp_path / "run/refiner")).items() >= chosen.items()


def test_parallel_alexnet(quick, data, tmp_path):
    variants = quick("parallel_alexnet", data)["variants"]
    assert len(variants) == 6
    assert variants["both"]["test_error_percent"]["mean"] < 7  # the mean shape has 8
    assert list((tmp_path / "run/both/0/tensorboard").iterdir())


def test_pose_from_3d_model(quick, data):
    results = quick("pose_from_3d_model", data)
    personal, mean = (results["ict"]["paper_all_faces"][shape]["joined"] for shape in ("personal_shape", "mean_shape"))
    assert personal["alpha_deg"] < 0.3 * mean["alpha_deg"]
    assert all(row["mean_deg"] < 12 for row in results["aflw2000"]["true_points"].values())
    rows = results["frontal_photo"]["training"]["pitch_within_15"]
    assert rows["frontal"] != rows["average_face"]
    assert rows["frontal"]["mean_deg"] < min(5, 1.5 * rows["default"]["mean_deg"])
    assert ("muct" in results) == (data / "muct").exists()
    if "muct" in results:
        angles = results["muct"]["methods"]["all_68_points"]["personal"]["by_camera"]["angle_deg"]
        assert 5 < angles[0] < angles[1] < 60
