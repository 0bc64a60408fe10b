"""Huang et al.'s capsule networks and two controls, on FER+.

With `--protocol ck+` or `raf-db`, DIR is that data set's own folder, and the run has the paper's Haar crops,
split and 200 epochs, from random weights.
"""

from jaxface.training.papers import capsule_protocols
from jaxface.training.papers.lbp_capsules import VARIANTS, compare_networks, paper_schedule, schedule
from jaxface.training.run_folder import claim, write_results
from jaxface.training.script import experiment_parser

parser = experiment_parser(__doc__)
parser.add_argument("--protocol", choices=["fer+", "ck+", "raf-db"], default="fer+", type=str.lower)
parser.add_argument("--networks", nargs="+", choices=VARIANTS, default=list(VARIANTS))
parser.add_argument("--backbone-weights", help="the ResNet-18 to start from: a .safetensors file, or timm/NAME")
arguments = parser.parse_args()

ours = arguments.protocol == "fer+"
if ours:
    protocol = capsule_protocols.fer_plus(arguments.data / "fer2013")
else:
    protocol = {"ck+": capsule_protocols.ck_plus, "raf-db": capsule_protocols.raf_db}[arguments.protocol](
        arguments.data
    )
if arguments.quick:
    protocol = protocol.thinned(32)
if ours:
    config = schedule(protocol, *((1, 16) if arguments.quick else (6, 64)), learning_rate=1.5e-3, weight_decay=0.1)
else:
    config = paper_schedule(protocol, 2 if arguments.quick else 200)
weights = arguments.backbone_weights
if ours and not weights:
    weights = "timm/resnet18.a1_in1k" if arguments.quick else "timm/resnet18.tv_in1k"
settings = {"protocol": arguments.protocol, "quick": arguments.quick}
claim(arguments.out, settings)
results = compare_networks(protocol, config, arguments.networks, arguments.out, resnet18=weights, mirror=ours)
write_results(arguments.out, settings | results)
