"""Train the shipped expression network on FER+."""

from jaxface.data.ferplus import CLASSES, read_ferplus
from jaxface.models.expression import ExpressionConfig
from jaxface.training.expression import ExpressionTask
from jaxface.training.loop import train
from jaxface.training.script import parse_arguments
from jaxface.training.task import TrainConfig

arguments = parse_arguments(__doc__)
data = arguments.data
task = ExpressionTask(
    ExpressionConfig(CLASSES),
    training=read_ferplus(data / "fer2013", "train").shares(),
    validation=read_ferplus(data / "fer2013", "validation").majority(),
)
config = TrainConfig(steps=9000, batch_size=64, weight_decay=0.1)
print(train(task, arguments.change(config), arguments.out))
