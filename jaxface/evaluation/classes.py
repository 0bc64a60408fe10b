"""The standard measures of a classifier, and their spread over runs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import stdtrit

_BINS = 15


def class_figures(
    true: Sequence[int] | np.ndarray, found: Sequence[int] | np.ndarray, classes: Sequence[str]
) -> dict[str, Any]:
    """Accuracy, the recall of each class that occurs, and the confusion matrix with a row for each true class."""
    confusion = np.zeros((len(classes), len(classes)), int)
    np.add.at(confusion, (np.asarray(true), np.asarray(found)), 1)
    recalls = {classes[i]: float(100 * row[i] / row.sum()) for i, row in enumerate(confusion) if row.any()}
    return {
        "accuracy_percent": float(100 * confusion.trace() / confusion.sum()),
        "mean_recall_percent": float(np.mean(list(recalls.values()))),
        "recall_percent": recalls,
        "classes": list(classes),
        "confusion": confusion.tolist(),
    }


def calibration_error(chances: np.ndarray, outcomes: np.ndarray) -> float:
    """The mean gap between a stated chance and how often it came true, over 15 equally wide bins."""
    bins = np.minimum(chances * _BINS, _BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins.ravel(), (chances - outcomes).ravel())).sum() / chances.size)


def spread(values: Sequence[float] | np.ndarray) -> dict[str, Any]:
    """The mean and the sample standard deviation over seeds or folds, and the values themselves."""
    deviation = float(np.std(values, ddof=1)) if len(values) > 1 else None
    return {"mean": float(np.mean(values)), "deviation": deviation, "values": [float(value) for value in values]}


def paired_difference(
    first: Sequence[float] | np.ndarray, second: Sequence[float] | np.ndarray, test_share: float = 0
) -> dict[str, Any]:
    """The `spread` of `first` minus `second` over pairs of runs, and Student's 95% interval of its mean.

    Folds of one data set are not independent. For them, `test_share` is a run's test examples over its training
    examples, and widens the interval (Nadeau and Bengio, on inference for the generalisation error).
    """
    figures, count = spread(np.subtract(first, second)), len(first)
    if count < 2:
        return figures | {"interval": None}
    reach = float(stdtrit(count - 1, 0.975)) * figures["deviation"] * (1 / count + test_share) ** 0.5
    return figures | {"interval": [figures["mean"] - reach, figures["mean"] + reach]}
