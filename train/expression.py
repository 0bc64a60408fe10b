"""Train a shipped expression network on FER+, half of RAVDESS and model-labelled photos; then calibrate it.

`small` starts from random weights, and `large` from ImageNet's. A quick run of `large` starts from the shipped file.
"""

from pathlib import Path

import numpy as np

from jaxface.data.ferplus import CLASSES, read_ferplus
from jaxface.data.ibug import read_300w
from jaxface.data.sun5 import read_sun5
from jaxface.models.capsule_nets import CapsuleNet
from jaxface.models.expression import ExpressionConfig
from jaxface.models.storage import BEST, SHIPPED, load_model
from jaxface.papers.lbp_capsules.experiment import our_schedule, train_network
from jaxface.papers.lbp_capsules.protocols import fer_plus
from jaxface.runtime.loading import load
from jaxface.training.script import parse_arguments
from jaxface.training.task import TrainConfig
from jaxface.training.tasks.expression.calibration import calibrate
from jaxface.training.tasks.expression.model_labels import model_labelled, partly_labelled, ravdess_halves
from jaxface.training.tasks.expression.steady_task import SteadyExpressionTask

arguments = parse_arguments(__doc__, stages=["small", "large"], default="small")
data, out, few = arguments.data, arguments.out, arguments.few
held_images, held_labels = read_ferplus(data / "fer2013", "validation").majority()
validation = few(held_images), few(held_labels)
if arguments.stage == "small":
    network, earlier = ExpressionConfig(CLASSES), [(9000, 5e-3), (5000, 2.5e-3)]
    config = TrainConfig(4000, 32, learning_rate=1e-3, weight_decay=0.1)
    labeller = load("accurate").networks.expression.large
else:  # it goes on from a ResNet that has learnt FER+ alone, and that labels the photos
    given = arguments.start_from or (SHIPPED / "expression-large.safetensors" if arguments.quick else None)
    first = Path(given or out.with_name(f"{out.name}-first") / "resnet_softmax" / BEST)
    if not given:
        protocol = fer_plus(data / "fer2013")
        config = our_schedule(protocol, "resnet_softmax")
        train_network(protocol, "resnet_softmax", config, first.parent, resnet18="timm/resnet18.tv_in1k", mirror=True)
        calibrate(first, *validation)
    network, earlier = (labeller := load_model(CapsuleNet, first)).config, [(1750, 5e-4)]
    config = TrainConfig(1250, 32, learning_rate=2.5e-4, weight_decay=0.1, checkpoint_every=250, start_from=str(first))

faces = read_300w(data / "300w", "train") + read_sun5(data / "sun5", "train")[::3]
sets = [
    (0.8, read_ferplus(data / "fer2013", "train").shares()),
    (0.11, model_labelled(few(sorted({face.path for face in faces})), labeller)[:2]),
    (0.09, partly_labelled(few(ravdess_halves(data / "ravdess")[0]), labeller, trust=0.6)),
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
weights = arguments.train(task, config, earlier)
calibrate(weights, *validation)
print(weights)
