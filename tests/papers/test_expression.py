import numpy as np


def test_lbp_capsules(quick, data, imagenet, tmp_path):
    imagenet("resnet18")
    results = quick("lbp_capsules", data)
    assert [network["start"].split()[0] for network in results["networks"].values()] == ["random"] * 2 + [
        "resnet18"
    ] * 3
    for network in results["networks"].values():
        assert np.sum(network["confusion"]) == results["test_crops"]
        assert len(network["curves"]["loss"]) == results["epochs"]
    assert (tmp_path / "run/curves.png").exists()


def test_tree_softmax(quick, data, imagenet):
    imagenet("resnet18")
    results = quick("tree_softmax", data)["backbones"]["resnet18"]
    for split, shared in (("unseen", False), ("seen", True)):
        for head in ("flat", "tree"):
            first, second = results[split][head]["fold_people"]
            assert bool(set(first) & set(second)) == shared
            assert np.sum(results[split][head]["confusion"]) == results["faces"]
