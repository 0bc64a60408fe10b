"""Shi et al.'s mouth-state classifier and constraint, with a cascade of ferns and with the default one, on 300-W."""

from dataclasses import replace

from jaxface.data.ibug import read_300w
from jaxface.models.ferns import FernConfig
from jaxface.training.ferns import Boosting
from jaxface.training.papers.mouth_constraint import Plan, run_experiment
from jaxface.training.run_folder import write_results
from jaxface.training.script import experiment_parser
from jaxface.training.task import TrainConfig

arguments = experiment_parser(__doc__).parse_args()
decay = tuple((step, 0.8) for step in range(1000, 20_000, 1000))
classifier = TrainConfig(
    steps=20_000, batch_size=64, learning_rate=0.01, weight_decay=5e-4, optimizer="sgd", rate_steps=decay, patience=6
)
plan, every = Plan(classifier, crops_per_face=8, ferns=FernConfig(), boosting=Boosting(), rounds=2), 1
if arguments.quick:
    plan, every = Plan(replace(classifier, steps=100), 1, FernConfig(stages=3, ferns=30), Boosting(starts=2), 1), 12
labelled, test = (read_300w(arguments.data / "300w", part)[::every] for part in ("train", "test"))
write_results(arguments.out, {"quick": arguments.quick, **run_experiment(labelled, test, plan, arguments.out)})
