import numpy as np
import pytest

from jaxface.data.expression_sets import read_labels


def test_lbp_capsules(quick, data, imagenet, tmp_path):
    imagenet("resnet18")
    results = quick("lbp_capsules", data)
    assert [network["start"].split()[0] for network in results["networks"].values()] == ["random"] * 2 + [
        "resnet18"
    ] * 3
    for network in results["networks"].values():
        assert np.sum(network["confusion"]) == results["test_crops"]
        assert len(network["curves"]["loss"]) == network["epochs"] == 1
    assert (tmp_path / "run/curves.png").exists()
    assert list(results["differences"]) == [
        "lbp_capsnet - capsnet",
        "resnet_capsnet - resnet_softmax",
        "resnet_capsnet - resnet_one_iteration",
    ]

    again = quick("lbp_capsules", data, "--networks", "lbp_softmax", "--seeds", "2", "--rate", "0.004")
    assert again["differences"].items() >= results["differences"].items()
    more = again["networks"]
    for move, difference in again["differences"]["lbp_capsnet - lbp_softmax"].items():
        capsules, dense = (more[name]["by_seed"][move]["values"][0] for name in ("lbp_capsnet", "lbp_softmax"))
        assert difference["values"] == pytest.approx([capsules - dense])
    assert more["capsnet"] == results["networks"]["capsnet"]
    added = more["lbp_softmax"]
    assert (added["start"], added["rate"]) == ("random weights", 0.004)
    assert np.sum(added["confusion"]) == 2 * results["test_crops"]
    assert added["by_seed"]["as they are"]["mean"] == pytest.approx(added["accuracy_percent"])
    assert len(added["by_seed"]["turned by 30 degrees"]["values"]) == 2


def test_tree_softmax(quick, data, imagenet, tmp_path):
    imagenet("resnet18")
    results = quick("tree_softmax", data)["backbones"]["resnet18"]
    for split, shared in (("unseen", False), ("seen", True)):
        for head in ("flat", "tree"):
            first, second = results[split][head]["fold_people"]
            assert set(first) & set(second) == set()
            assert (first == results["unseen"][head]["fold_people"][0]) != shared
        flat, tree = (results[split][head]["fold_accuracy_percent"]["values"] for head in ("flat", "tree"))
        assert results[split]["tree_minus_flat"]["values"] == pytest.approx(np.subtract(tree, flat))
    photos = read_labels(data / "ravdess/labels.csv")[:480:7]
    assert results["faces"] == len(photos)
    _, people = np.unique([photo.subject for photo in photos], return_inverse=True)
    for head in ("flat", "tree"):
        tested = np.concatenate(results["unseen"][head]["fold_people"])
        assert np.sum(results["unseen"][head]["confusion"]) == np.isin(people, tested).sum()
    for head, rate in results["rates"].items():
        tried = {
            r["rate"]: r["accuracy_percent"]
            for r in results["validation"]
            if (r["head"], r["steps"]) == (head, results["steps"]["flat"])
        }
        assert len(tried) >= 3
        assert tried[rate] > max(tried.values()) - 2
    assert (tmp_path / "run/gains.png").exists()
