"""Huang Xiaogang et al., on expression by LBP and capsule networks."""

from jaxface.models.capsule_nets import CapsuleConfig, CapsuleNet
from jaxface.ops import dynamic_routing, lbp, margin_loss, squash
from jaxface.papers.lbp_capsules.experiment import run_experiment
from jaxface.papers.lbp_capsules.haar import haar_crop

__all__ = [
    "CapsuleConfig",
    "CapsuleNet",
    "dynamic_routing",
    "haar_crop",
    "lbp",
    "margin_loss",
    "run_experiment",
    "squash",
]
