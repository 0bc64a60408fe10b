"""Chen Dongmin and Yao Jianmin, on five points by parallel AlexNets."""

from jaxface.models.parallel_alexnet import AlexNetConfig, ParallelAlexNet, load_parallel_alexnet, square_box
from jaxface.papers.parallel_alexnet.experiment import run_experiment

__all__ = ["AlexNetConfig", "ParallelAlexNet", "load_parallel_alexnet", "run_experiment", "square_box"]
