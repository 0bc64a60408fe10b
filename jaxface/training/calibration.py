"""Making probabilities mean what they say (Guo et al., on the calibration of neural networks)."""

from pathlib import Path

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from jaxface.models.capsule_nets import CapsuleNet
from jaxface.models.expression import ExpressionNet
from jaxface.models.storage import load_model, save_model
from jaxface.training.predict import predict

_BINS = 15


def calibration_error(chances: np.ndarray, outcomes: np.ndarray) -> float:
    """The mean gap between a stated chance and how often it came true, over 15 equally wide bins."""
    bins = np.minimum(chances * _BINS, _BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins.ravel(), (chances - outcomes).ravel())).sum() / chances.size)


def best_factor(logits: np.ndarray, labels: np.ndarray) -> float:
    """The factor on the logits under which the labels are likeliest."""

    def loss(factor: float) -> float:
        return -log_softmax(factor * logits, axis=1)[np.arange(len(labels)), labels].mean()

    return float(minimize_scalar(loss, bounds=(0.1, 10)).x)  # pyright: ignore[reportAttributeAccessIssue]


def calibrate(weights: Path, crops: np.ndarray, labels: np.ndarray) -> None:
    """Scale an expression network's logits in its weights file, to suit these held-out crops."""
    network = load_model((ExpressionNet, CapsuleNet), weights)
    network.scale_logits(best_factor(predict(network, crops), labels))
    save_model(network, weights)
