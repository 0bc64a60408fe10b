"""Making probabilities mean what they say (Guo et al., on the calibration of neural networks)."""

from pathlib import Path

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from jaxface.models.capsule_nets import CapsuleNet
from jaxface.models.expression import ExpressionNet
from jaxface.models.storage import load_model, read_constants, save_model
from jaxface.runtime.batching import predict


def best_factor(logits: np.ndarray, labels: np.ndarray) -> float:
    """The factor on the logits under which the labels are likeliest."""

    def loss(factor: float) -> float:
        return -log_softmax(factor * logits, axis=1)[np.arange(len(labels)), labels].mean()

    return float(minimize_scalar(loss, bounds=(0.1, 10)).x)  # pyright: ignore[reportAttributeAccessIssue]


def calibrate(weights: Path, crops: np.ndarray, labels: np.ndarray) -> None:
    """Scale an expression network's logits in its weights file, to suit these held-out crops."""
    network = load_model((ExpressionNet, CapsuleNet), weights)
    network.scale_logits(best_factor(predict(network, crops), labels))
    save_model(network, weights, read_constants(weights))
