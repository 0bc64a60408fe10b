"""Peng Xianlin, Zhang Haixi and Hu Qiyao, on expression and identity by a tree softmax."""

from jaxface.models.backbone_net import BackboneConfig, BackboneNet
from jaxface.models.backbones import load_backbone
from jaxface.models.tree import TreeClassifier
from jaxface.ops import tree_log_probs
from jaxface.papers.tree_softmax.experiment import run_experiment

__all__ = ["BackboneConfig", "BackboneNet", "TreeClassifier", "load_backbone", "run_experiment", "tree_log_probs"]
