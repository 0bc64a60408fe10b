"""Chen and Yao's parallel AlexNets on Sun's five-point faces: six variants, three seeds each.

The shipped weights are the run in OUT/both with the least validation error.
"""

from jaxface.data.sun5 import read_sun5
from jaxface.training.papers.parallel_alexnet import compare_variants
from jaxface.training.run_folder import write_results
from jaxface.training.script import experiment_parser
from jaxface.training.task import TrainConfig

arguments = experiment_parser(__doc__).parse_args()
every, steps, seeds = (20, 50, 1) if arguments.quick else (1, 3000, 3)
faces, test = (read_sun5(arguments.data / "sun5", part)[::every] for part in ("train", "test"))
config = TrainConfig(steps, batch_size=64, learning_rate=3e-3, weight_decay=0.01, optimizer="adam")
write_results(arguments.out, {"quick": arguments.quick, **compare_variants(faces, test, config, seeds, arguments.out)})
