"""Huang et al.'s capsule networks and their controls, on FER+.

With `--protocol ck+` or `raf-db`, DIR is that data set's own folder, and the run has the paper's Haar crops,
split and 200 epochs, from random weights.
"""

from jaxface.papers.lbp_capsules import run_experiment
from jaxface.papers.lbp_capsules.variants import USUAL, VARIANTS
from jaxface.training.script import base_parser

parser = base_parser(__doc__)
parser.add_argument("--protocol", choices=["fer+", "ck+", "raf-db"], default="fer+", type=str.lower)
parser.add_argument("--networks", nargs="+", choices=VARIANTS, default=USUAL)
parser.add_argument("--backbone-weights", help="the ResNet-18 to start from: a .safetensors file, or timm/NAME")
parser.add_argument(
    "--epochs", type=int, help="default on FER+: 50, and for a ResNet 6, or 4 from random weights; otherwise 200"
)
parser.add_argument("--rate", type=float, help="the learning rate on FER+; by default each network has its own")
parser.add_argument("--seeds", type=int, default=1, help="how often each network is trained")
run_experiment(**vars(parser.parse_args()))
