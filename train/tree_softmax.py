"""Peng, Zhang and Hu's tree softmax against a flat one, on RAVDESS.

With `--protocol ck+` or `palsy`, DIR is that data set's own folder, and the run has the paper's splits and
trains the whole of its three backbones. The paper gives no schedule.
"""

from dataclasses import replace

from jaxface.data.expression_sets import read_ck_plus, read_labels
from jaxface.data.own import DataSet
from jaxface.data.patients import read_patients
from jaxface.models.backbones import BACKBONES
from jaxface.training.papers.tree_softmax import Plan, by_clip, by_frame, by_person, compare_heads, palsy_split
from jaxface.training.run_folder import claim, read_results, write_results
from jaxface.training.script import experiment_parser

parser = experiment_parser(__doc__)
parser.add_argument("--protocol", choices=["ravdess", "ck+", "palsy"], default="ravdess", type=str.lower)
parser.add_argument("--backbones", nargs="+", choices=BACKBONES)
parser.add_argument("--backbone-weights", help="for one backbone: a .safetensors file, or timm/NAME")
arguments = parser.parse_args()
root, quick, backbones = arguments.data, arguments.quick, ["vgg16", "inception_v3", "resnet34"]

if arguments.protocol == "ravdess":
    root, folds, backbones = root / "ravdess", 2 if quick else 4, ["resnet34"]
    photos = read_labels(root / "labels.csv")[: 480 if quick else None : 7 if quick else 1]
    plan = Plan({"unseen": by_person(folds), "seen": by_clip(folds)}, steps=300, frozen_stages=4)
elif arguments.protocol == "ck+":
    photos, folds = read_ck_plus(root), 2 if quick else 10
    plan = Plan({"unseen": by_person(folds), "seen": by_frame(folds)}, steps=1000, frozen_stages=0)
else:
    photos, plan = read_patients(root), Plan({"unseen": palsy_split}, steps=500, frozen_stages=0, mirror=False)
if quick:
    plan, backbones = replace(plan, steps=4, batch_size=8, frozen_stages=5, views=1), ["resnet18"]
backbones = arguments.backbones or backbones
if arguments.backbone_weights and len(backbones) > 1:
    parser.error("--backbone-weights fits one backbone; name it with --backbones")

data, out, settings = DataSet(root, photos), arguments.out, {"protocol": arguments.protocol, "quick": quick}
claim(out, settings)
results = read_results(out).get("backbones", {})
for name in backbones:
    a1 = name.startswith("resnet") and (quick or arguments.protocol == "ravdess")  # as for the manual's figures
    weights = arguments.backbone_weights or (f"timm/{name}.a1_in1k" if a1 else None)
    results[name] = compare_heads(data, name, weights, plan, out / name)
    write_results(out, {**settings, "backbones": results})
