"""Niu's head pose from a personal 3D shape: on ICT faces, AFLW2000, 300W-LP and MUCT.

OUT/best.safetensors is the regression that `--frontal` uses, shipped as personal-shape.safetensors.
"""

from jaxface.papers.pose_from_3d_model import run_experiment
from jaxface.training.script import base_parser

run_experiment(**vars(base_parser(__doc__).parse_args()))
