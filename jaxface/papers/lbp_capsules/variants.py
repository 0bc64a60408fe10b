"""Huang et al.'s three networks, the controls that their paper lacks, and which are compared with which."""

from typing import NamedTuple

from jaxface.models.capsule_nets import CapsuleConfig, CapsuleNet
from jaxface.papers.lbp_capsules.control import DenseControl


class Variant(NamedTuple):
    config: CapsuleConfig
    epochs: int
    rate: float
    """Both on FER+. The small capsule networks need a high rate, since their votes are stored enlarged."""
    from_imagenet: bool = False
    kind: type[CapsuleNet] = CapsuleNet


_RESNET, _RESNET_SOFTMAX = CapsuleConfig((), resnet=True), CapsuleConfig((), resnet=True, softmax=True)
VARIANTS = {
    "capsnet": Variant(CapsuleConfig((), lbp=False), 50, 0.02),
    "lbp_capsnet": Variant(CapsuleConfig(()), 50, 0.02),
    "resnet_capsnet": Variant(_RESNET, 6, 1.5e-3, from_imagenet=True),
    "resnet_one_iteration": Variant(
        CapsuleConfig((), resnet=True, routing_iterations=1), 6, 1.5e-3, from_imagenet=True
    ),
    "resnet_softmax": Variant(_RESNET_SOFTMAX, 6, 1.5e-3, from_imagenet=True),
    "lbp_softmax": Variant(CapsuleConfig((), softmax=True), 50, 2e-3, kind=DenseControl),
    "resnet_capsnet_random": Variant(_RESNET, 4, 3e-3),
    "resnet_softmax_random": Variant(_RESNET_SOFTMAX, 4, 3e-3),
}
USUAL = "capsnet", "lbp_capsnet", "resnet_capsnet", "resnet_one_iteration", "resnet_softmax"
PAIRS = (
    ("lbp_capsnet", "capsnet"),
    ("lbp_capsnet", "lbp_softmax"),
    ("resnet_capsnet_random", "lbp_capsnet"),
    ("resnet_capsnet_random", "resnet_softmax_random"),
    ("resnet_capsnet", "resnet_softmax"),
    ("resnet_capsnet", "resnet_one_iteration"),
)
