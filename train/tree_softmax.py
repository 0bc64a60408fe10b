"""Peng, Zhang and Hu's tree softmax against a flat one, on RAVDESS.

With `--protocol ck+` or `palsy`, DIR is that data set's own folder, and the run has the paper's splits and
trains the whole of its three backbones. The paper gives no schedule.
"""

from jaxface.models.backbones import BACKBONES
from jaxface.papers.tree_softmax import run_experiment
from jaxface.training.script import base_parser

parser = base_parser(__doc__)
parser.add_argument("--protocol", choices=["ravdess", "ck+", "palsy"], default="ravdess", type=str.lower)
parser.add_argument("--backbones", nargs="+", choices=BACKBONES)
parser.add_argument("--backbone-weights", help="for one backbone: a .safetensors file, or timm/NAME")
parser.add_argument("--seeds", type=int, default=2, help="on RAVDESS; each gives three folds")
run_experiment(**vars(parser.parse_args()))
