"""Chen and Yao's parallel AlexNets on Sun's five-point faces: six variants, three seeds each.

The shipped weights are the run in OUT/both with the least validation error.
"""

from jaxface.papers.parallel_alexnet import run_experiment
from jaxface.training.script import base_parser

run_experiment(**vars(base_parser(__doc__).parse_args()))
