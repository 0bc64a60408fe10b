"""Train a shipped expression network on FER+, half of RAVDESS and model-labelled photos; then calibrate it."""

from pathlib import Path

import numpy as np

from jaxface.data.ferplus import CLASSES, read_ferplus
from jaxface.data.ibug import read_300w
from jaxface.data.sun5 import read_sun5
from jaxface.models.capsule_nets import CapsuleNet
from jaxface.models.expression import ExpressionConfig
from jaxface.models.storage import BEST, load_model
from jaxface.papers.lbp_capsules.experiment import compare_networks, schedule
from jaxface.papers.lbp_capsules.protocols import fer_plus
from jaxface.runtime.loading import load
from jaxface.training.loop import train
from jaxface.training.script import parse_arguments
from jaxface.training.task import TrainConfig
from jaxface.training.tasks.expression.calibration import calibrate
from jaxface.training.tasks.expression.model_labels import model_labelled, partly_labelled, ravdess_halves
from jaxface.training.tasks.expression.steady_task import SteadyExpressionTask

arguments = parse_arguments(__doc__, stages=["small", "large"], default="small")
data, out = arguments.data, arguments.out
validation = read_ferplus(data / "fer2013", "validation").majority()
if arguments.stage == "small":
    network, config = ExpressionConfig(CLASSES), TrainConfig(steps=15000, batch_size=32, weight_decay=0.1)
    labeller = load("accurate").networks.expression.large
else:  # it goes on from a ResNet that has learnt FER+ alone, and that labels the photos
    first = Path(arguments.start_from or out.with_name(f"{out.name}-first") / "resnet_softmax" / BEST)
    if not arguments.start_from:
        protocol = fer_plus(data / "fer2013")
        config = schedule(protocol, 6, 64, learning_rate=1.5e-3, weight_decay=0.1)
        compare_networks(
            protocol, config, ["resnet_softmax"], first.parents[1], resnet18="timm/resnet18.tv_in1k", mirror=True
        )
        calibrate(first, *validation)
    network = (labeller := load_model(CapsuleNet, first)).config
    config = TrainConfig(3000, 32, learning_rate=5e-4, weight_decay=0.1, checkpoint_every=250, start_from=str(first))

faces = read_300w(data / "300w", "train") + read_sun5(data / "sun5", "train")[::3]
sets = [
    (0.8, read_ferplus(data / "fer2013", "train").shares()),
    (0.11, model_labelled(sorted({face.path for face in faces}), labeller)[:2]),
    (0.09, partly_labelled(ravdess_halves(data / "ravdess")[0], labeller, trust=0.6)),
]
# Crops with votes for a rare class are drawn somewhat more often.
rarity = sets[0][1][1].mean(axis=0) ** (-0.65 if arguments.stage == "small" else -0.5)
chances = np.concatenate([share * (votes @ rarity) / (votes @ rarity).sum() for share, (_, votes) in sets], dtype=float)
task = SteadyExpressionTask(
    network,
    training=tuple(np.concatenate(parts) for parts in zip(*(pair for _, pair in sets), strict=True)),
    validation=validation,
    chances=chances / chances.sum(),
)
weights = train(task, arguments.change(config), out, arguments.placement)
calibrate(weights, *validation)
print(weights)
