"""Shi et al.'s mouth-state classifier and constraint, with a cascade of ferns and with the default one, on 300-W.

The best.safetensors in OUT/ferns, OUT/classifier and OUT/judge are shipped as ferns, mouth-classifier and fern-judge.
"""

from jaxface.papers.mouth_constraint import run_experiment
from jaxface.training.script import base_parser

run_experiment(**vars(base_parser(__doc__).parse_args()))
